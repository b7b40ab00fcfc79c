"""From files to channels, and from channels to a recording."""
