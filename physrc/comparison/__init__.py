"""A device beside simulated networks, or beside other devices."""
