"""Clocks and row counters, known by how they run and not by what they are called."""

import numpy as np

# Noise runs one way this many times in a row about once in twenty million tries.
MIN_TICKS = 10
# Late stamps and fresh starts take a clock back at no more than this share of its ticks; a node, at half.
MAX_BACKWARD = 0.02
# A neuron that integrates and fires also climbs and starts again, but not at one pace. So where a column
# starts again, this share of its ticks must lie within PACE_TOLERANCE of the usual one.
MIN_STEADY = 0.75
PACE_TOLERANCE = 0.25
# The first rows rule out nearly every node, so that long records are not read through.
SCREENED_ROWS = 200


def behaves_as_clock(values: np.ndarray) -> bool:
    """Whether a column keeps time or counts rows.

    It may run either way, jitter, skip, stand still, start again, have missing values or end in zeros.

    >>> behaves_as_clock(np.arange(50) ** 1.1), behaves_as_clock(np.sin(np.arange(50)))
    (True, False)
    """
    known = np.trim_zeros(values[np.isfinite(values)].astype(float), "b")
    changes = np.diff(known)
    ticks = changes[changes != 0]
    if len(ticks) < MIN_TICKS:
        # The number of a trial, or the counter of a short table.
        return len(ticks) > 0 and bool((ticks == 1).all()) and known[0].is_integer()
    ticks = ticks if 2 * np.count_nonzero(ticks > 0) > len(ticks) else -ticks
    usual = np.median(ticks[ticks > 0])
    restarts = ticks < -2 * usual
    # The slot within a step counts exactly, and starts again far more often than a clock.
    if restarts.any() and (ticks[~restarts] == 1).all() and np.ptp(ticks[restarts]) == 0:
        return True
    if np.count_nonzero(ticks < 0) > max(MAX_BACKWARD * len(ticks), min(1, restarts.sum())):
        return False
    return not restarts.any() or bool(np.mean(np.abs(ticks / usual - 1) <= PACE_TOLERANCE) >= MIN_STEADY)


def may_be_clocks(start: np.ndarray) -> np.ndarray:
    """For each column of a record's first rows, False if it turns too often to be a clock or a counter."""
    with np.errstate(invalid="ignore"):
        changes = np.diff(start[:SCREENED_ROWS], axis=0)
    rises, falls = (changes > 0).sum(axis=0), (changes < 0).sum(axis=0)
    return 3 * np.minimum(rises, falls) <= np.maximum(rises, falls)
