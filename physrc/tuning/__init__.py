"""Finding the best operating point of a device within a budget of steps."""
