"""Readers for files that hold arrays of numbers."""
