"""The field's benchmark tasks: an input to play, and the target that goes with it."""
