"""Labelled steps or segments, classified by a linear readout and judged on held-out ones."""
