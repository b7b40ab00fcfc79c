"""Readers for the binary files of oscilloscopes."""
