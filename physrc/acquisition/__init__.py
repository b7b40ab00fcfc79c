"""From a rig file to a growing recording: drive the device, store each block, and follow the answer."""
