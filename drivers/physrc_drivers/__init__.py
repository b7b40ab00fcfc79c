"""Instrument drivers for physrc, and a simulated bench to run them against."""
