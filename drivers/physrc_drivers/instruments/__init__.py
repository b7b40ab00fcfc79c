"""One module for each instrument. `physrc_drivers.catalogue` gives them their names in a rig file."""
