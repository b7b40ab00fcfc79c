"""Glitches: rare steps whose residual lies far outside all the others."""

import numpy as np

from physrc.analysis.noise import thresholds as tuned
from physrc.numerics.least_squares import gram_matrix, inverse_root
from physrc.numerics.thresholds import ARITHMETIC_FLOOR


def find_glitches(residual: np.ndarray, response: np.ndarray, whitened: np.ndarray) -> np.ndarray:
    """Which rows are glitches. All three are (valid row, mode), and `whitened` has the covariance I."""
    rows, power = len(residual), _power(whitened)
    trimmed = np.quantile(power, 1 - tuned.TRIMMED_SHARE)
    covariance = gram_matrix(residual[power <= trimmed]) / rows + ARITHMETIC_FLOOR * np.eye(residual.shape[1])
    power = _power(residual @ inverse_root(covariance).T.astype(residual.dtype))
    usual = np.quantile(power, 0.9)
    wild = power > max(usual + tuned.GLITCH_EXCESS, tuned.GLITCH_RATIO * usual)
    if not wild.any():
        return wild
    # Polynomials fit worst where the response is largest.
    level = _power(response)
    if np.mean(np.searchsorted(np.sort(level), level[wild])) > tuned.EXTREME_RANK * rows:
        wild &= _power(residual) > tuned.GIANT_SHARE * rows
    return wild


def _power(values: np.ndarray) -> np.ndarray:
    return np.einsum("ti,ti->t", values, values)
