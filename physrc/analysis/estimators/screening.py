"""Ruling targets out on part of a long record, before the rest are scored exactly on all of it."""

import numpy as np
from scipy.special import chdtrc, chndtrix

from physrc.analysis.estimators.scans import Candidates
from physrc.analysis.numerics.kernel import run_scores
from physrc.analysis.numerics.records import Stretch

# The chance of losing a target that scores exactly the threshold. It falls steeply above that.
LOST_AT_THRESHOLD = 1e-4
SHARES = np.array([0.05, 0.1, 0.2, 0.3, 0.4, 0.5])
# A target that passes by chance costs this many times its share of a full sweep.
COST_OF_PASSING = 8
PIECES = 8


def may_pass(stretch: Stretch, candidates: Candidates, threshold: float, rows: int) -> np.ndarray:
    """Which candidates could reach the threshold over all rows: every one, if screening would not pay."""
    rank, depth = stretch.modes.shape[1], int(candidates.oldest.max())
    # Given a whole record's sum, that of a part follows a noncentral χ² law.
    bars = (1 - SHARES) * chndtrix(LOST_AT_THRESHOLD, rank, threshold * rows * SHARES / (1 - SHARES))
    lengths = (SHARES * rows / PIECES).astype(int) + depth
    costs = np.where(lengths * PIECES < len(stretch.history), lengths * PIECES / rows, np.inf)
    costs += COST_OF_PASSING * chdtrc(rank, np.nan_to_num(bars))
    best = int(np.argmin(costs))
    if costs[best] > 0.7:
        return np.ones(len(candidates.run), bool)

    starts = np.linspace(0, len(stretch.history) - lengths[best], PIECES).astype(int)
    part = (starts[:, None] + np.arange(lengths[best])).ravel()
    valid = (stretch.history[part] >= depth) & (np.arange(len(part)) % lengths[best] >= depth)
    if valid.sum() < 0.9 * SHARES[best] * rows:
        return np.ones(len(candidates.run), bool)
    columns = stretch.modes[part]
    columns = (columns - columns[valid].mean(axis=0)) * valid[:, None]
    factors = stretch.factors.take(part, axis=2)
    return run_scores(factors, candidates.runs, columns) / valid.sum() > bars[best]
