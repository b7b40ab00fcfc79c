"""Readers for camera frames."""
