"""Kernel and generalisation rank, from one recorded input."""

import math
from collections.abc import Iterator

import numpy as np

from physrc.diagnostics.diagnose import CheckedRecord
from physrc.numerics.least_squares import sum_grams
from physrc.numerics.products import Products
from physrc.numerics.targets import targets_of, window_runs
from physrc.tasks import thresholds
from physrc.tasks.components import Components
from physrc.tasks.ridge import centred

MAX_DEGREE = 7
MAX_TERMS = 120
BLOCK_STEPS = 8_192


def kernel_rank(energy: np.ndarray, threshold: float) -> int:
    """How many singular values of the centred states exceed `threshold` times the largest."""
    return int(np.sum(energy > threshold**2 * energy[0]))


def generalization_rank_upper(
    components: Components, checked: CheckedRecord, steps: np.ndarray, recent: int, threshold: float
) -> float:
    """The most directions in which states can differ after histories that share their `recent` last inputs.

    A recording holds no two such histories. But what is left of the states after any function of those inputs
    is taken away spreads at least as widely as they would, so the rank of that, at the kernel rank's cut, is
    an upper limit. The input must be independent, or its recent values would fix its earlier ones too.
    """
    steps = steps[checked.timeline.history[steps] >= recent - 1]
    variables = recent * len(checked.basis.channels)
    budget = min(MAX_TERMS, len(steps) / thresholds.STEPS_PER_TERM)
    degree = max(d for d in range(MAX_DEGREE + 1) if d == 0 or math.comb(variables + d, d) <= budget)
    if degree == 0:
        return math.nan
    rank = kernel_rank(components.energy, threshold)
    # Modes a tenth as strong as the cut cannot carry a direction across it.
    count = kernel_rank(components.energy, threshold / 10)
    strengths = np.sqrt(components.energy[:count] / components.energy[0])
    tables = _tables(components, count, checked, steps, recent, degree)
    _, covariance = centred(sum_grams(tables))
    cross = covariance[:-count, -count:]
    weights, _, terms, _ = np.linalg.lstsq(covariance[:-count, :-count], cross, rcond=1e-10)
    residual = (covariance[-count:, -count:] - cross.T @ weights) / (1 - terms / len(steps))
    variances = np.linalg.eigvalsh(strengths[:, None] * residual * strengths)
    return min(rank, int(np.sum(variances > threshold**2)))


def _tables(
    components: Components,
    count: int,
    checked: CheckedRecord,
    steps: np.ndarray,
    recent: int,
    degree: int,
) -> Iterator[np.ndarray]:
    """Blocks whose rows are (1, the polynomials of the recent inputs, the modes)."""
    windows = dict.fromkeys(range(1, degree + 1), recent)
    products = Products([(), *targets_of(window_runs(windows, checked.basis.max_powers, MAX_TERMS))])
    for part in np.split(steps, np.flatnonzero(np.diff(steps // BLOCK_STEPS)) + 1):
        first = part[0] - (recent - 1)
        factors = checked.basis.factors(checked.timeline.input[first : part[-1] + 1], np.float64, degree)
        values = products(factors, 0, factors.shape[2])
        for rows, modes in components.modes(count)(part):
            yield np.hstack([values[:, rows - first].T, modes])
