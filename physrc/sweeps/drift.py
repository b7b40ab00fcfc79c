"""What the visits to a sweep's reference point say about drift."""

import math

import numpy as np
from scipy import stats

# A steady device is called drifting by either test in this share of sweeps.
FALSE_ALARMS = 0.005
MOST_BETWEEN_VISITS = 10


def plan_visits(points: int, random: np.random.Generator) -> list[int | None]:
    """The points in random order, with None for the reference: first, last, and about every √n points."""
    between = min(math.isqrt(points), MOST_BETWEEN_VISITS)
    groups = np.array_split(random.permutation(points), math.ceil(points / between))
    return [None, *(index for group in groups for index in (*group.tolist(), None))]


def measure_drift(order: np.ndarray, scores: np.ndarray, errors: np.ndarray) -> float:
    """The standard deviation that drift adds to a score: 0 if none shows, and NaN with under two visits.

    All visits hear one input, so they can agree far better than their error bars. A steady trend is therefore
    also judged against their own scatter.
    """
    known = np.isfinite(scores)
    order, scores, errors = order[known], scores[known], errors[known]
    if len(scores) < 2:
        return math.nan
    variance, expected, freedom = scores.var(ddof=1), np.mean(errors**2), len(scores) - 1
    wander = trend = 0.0
    if freedom * variance > expected * stats.chi2.isf(FALSE_ALARMS, freedom):
        wander = math.sqrt(variance - expected)
    if len(scores) > 2 and variance and (line := stats.linregress(order, scores)).pvalue < FALSE_ALARMS:
        trend = abs(line.slope) * order.std(ddof=1)
    return max(wander, trend)
