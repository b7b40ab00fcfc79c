"""The residuals of several repeats, laid one after another as a single series."""

import numpy as np

from physrc.analysis.noise.structure import Structure
from physrc.numerics.least_squares import Fit

# The noise does not carry on from one repeat to the next, so these many missing steps come before each.
GAP_STEPS = 64


def in_turn(series: np.ndarray, count: int) -> np.ndarray:
    """From (repeat, row, column) series, or one (row, column) series that holds for every repeat."""
    series = np.broadcast_to(series, (count, *series.shape[-2:]))
    return np.pad(series, [(0, 0), (GAP_STEPS, 0), (0, 0)]).reshape(-1, series.shape[-1])


def by_repeat(series: np.ndarray, fit: Fit) -> np.ndarray:
    """Back to (repeat, row, …). The series of a record without repeats has no gap."""
    rows = len(fit.valid)
    if len(series) == rows:
        return series[None]
    return series.reshape(-1, rows + GAP_STEPS, *series.shape[1:])[:, GAP_STEPS:]


def glitch_rows(structure: Structure, fit: Fit) -> np.ndarray:
    """The sample's rows that hold a glitch in any repeat."""
    return np.flatnonzero(by_repeat(structure.glitches, fit).any(axis=0))
