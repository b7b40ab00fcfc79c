"""Sums over values of which some are missing, and outliers, which are treated as missing."""

import numpy as np

from physrc.preprocessing.folding import thresholds as tuned


def zero_missing(values: np.ndarray) -> np.ndarray:
    """Missing values as zeros, for sums to which they should add nothing."""
    return np.where(np.isfinite(values), values, 0.0).astype(np.float64, copy=False)


def centre(values: np.ndarray) -> np.ndarray:
    """Each column less its mean, with missing values as zeros."""
    known = np.isfinite(values)
    values = zero_missing(values)
    return (values - values.sum(0) / np.maximum(known.sum(0), 1)) * known


def find_outliers(values: np.ndarray, period: float = 1) -> np.ndarray:
    """The samples of a one-channel input that lie far outside its range, if only a few steps hold any."""
    picks = values[np.random.default_rng(0).integers(len(values), size=tuned.EXAMINED_ROWS)]
    picks = picks[np.isfinite(picks)].astype(np.float64)
    if not len(picks):
        return np.zeros(0, np.intp)
    low, high = np.quantile(picks, [tuned.OUTLIER_QUANTILE, 1 - tuned.OUTLIER_QUANTILE])
    reach = tuned.OUTLIER_RANGES * (high - low) or np.inf
    found = np.union1d(np.flatnonzero(values < low - reach), np.flatnonzero(values > high + reach))
    found = found[np.isfinite(values[found])]
    # More are the stimulus itself: sparse pulses, or a short burst in a long idle capture.
    most = tuned.MAX_OUTLIER_STEPS + tuned.MAX_OUTLIER_SHARE * len(values) / period
    return found if len(np.unique(found // period)) <= most else found[:0]


def mask_outliers(values: np.ndarray, period: float = 1) -> np.ndarray:
    """The values with their outliers missing. They are copied only if there are any."""
    if len(outliers := find_outliers(values, period)):
        values = values.astype(np.result_type(values, np.float32))
        values[outliers] = np.nan
    return values
