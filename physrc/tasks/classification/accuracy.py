"""An accuracy, and a range for it that holds where neighbouring samples are alike."""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from physrc.tasks.classification.folds import assign_batches, count_units, measure_persistence

CONFIDENCE = 0.95


class Accuracy(NamedTuple):
    """The share of right decisions, its standard error and its range."""

    value: float
    stderr: float
    lower: float
    upper: float


def measure_accuracy(hits: np.ndarray, codes: np.ndarray, unit: np.ndarray) -> Accuracy:
    """`hits` is the share of each sample's repeats that were classified rightly.

    The range is Clopper and Pearson's, for as many independent samples as would scatter like the batches do.
    """
    value, count, tail = float(hits.mean()), float(len(hits)), (1 - CONFIDENCE) / 2
    batch = assign_batches(unit, codes)
    excess = np.bincount(batch, hits - value)
    batches, binomial = len(excess), value * (1 - value)
    variance = max(float(excess @ excess) * batches / max(batches - 1, 1) / count**2, binomial / count)
    if binomial:
        count = binomial / variance * (ndtri(tail) / stdtrit(max(batches - 1, 1), tail)) ** 2
    right = value * count
    lower = betaincinv(right, count - right + 1, tail) if value > 0 else 0
    upper = betaincinv(right + 1, count - right, 1 - tail) if value < 1 else 1
    # Where nothing failed there is no scatter to see, and still a whole trial might fail next time.
    trials = float(unit.max() + 1)
    if count_units(unit, codes, codes.max() + 1).sum() > trials:  # The label changes within them.
        trials = min(max(len(hits) / measure_persistence(codes), trials), len(hits))
    return Accuracy(value, float(np.sqrt(variance)), float(min(lower, tail ** (1 / trials))), float(upper))
