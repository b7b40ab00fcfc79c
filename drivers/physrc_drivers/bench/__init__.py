"""Simulated instruments: TCP servers on loopback that speak SCPI, all wired to one device.

Nothing here imports a driver, so that the two cannot share a mistake.
"""
