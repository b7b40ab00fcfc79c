"""Many analyses side by side: devices against each other and against ESNs, and sweeps."""
