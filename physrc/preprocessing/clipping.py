"""Samples that sit at the limit of a digitiser's range."""

import numpy as np

MIN_SHARE = 0.005
# A signal with fewer levels, as a binary input gives, rests on its extremes by nature.
MIN_LEVELS = 20
_EXAMINED = 2**17


def clipped_share(values: np.ndarray) -> float:
    """The share of the values that are piled on the highest or lowest level, unlike on those beside it."""
    if len(values) > _EXAMINED:
        values = values[np.random.default_rng(0).integers(len(values), size=_EXAMINED)]
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    if len(counts) < MIN_LEVELS:
        return 0.0
    least = max(10, MIN_SHARE * counts.sum())
    ends = ((counts[0], counts[1:4]), (counts[-1], counts[-4:-1]))
    return float(sum(end for end, beside in ends if end >= max(least, 4 * beside.mean())) / counts.sum())
