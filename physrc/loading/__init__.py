"""`load`: files are read, their channels chosen and assembled, and the recording prepared."""
