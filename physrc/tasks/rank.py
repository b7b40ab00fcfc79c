"""Kernel and generalisation rank, from one recorded input."""

import math
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement

import numpy as np
from numpy.polynomial.legendre import legvander

from physrc.numerics.least_squares import sum_grams
from physrc.tasks.components import Components
from physrc.tasks.input_channel import InputChannel
from physrc.tasks.ridge import centred

MAX_DEGREE = 7
MAX_TERMS = 120
STEPS_PER_TERM = 10
BLOCK_STEPS = 8_192


def kernel_rank(energy: np.ndarray, threshold: float) -> int:
    """How many singular values of the centred states exceed `threshold` times the largest."""
    return int(np.sum(energy > threshold**2 * energy[0]))


def generalization_rank_upper(
    components: Components, drives: Sequence[InputChannel], steps: np.ndarray, recent: int, threshold: float
) -> float:
    """The most directions in which states can differ after histories that share their `recent` last inputs.

    A recording holds no two such histories. But what is left of the states after any function of those inputs
    is taken away spreads at least as widely as they would, so the rank of that, at the kernel rank's cut, is
    an upper limit. The input must be independent, or its recent values would fix its earlier ones too.
    """
    for drive in drives:
        steps = steps[np.isfinite(sum(drive.shifted(drive.values, delay)[steps] for delay in range(recent)))]
    variables = recent * len(drives)
    budget = min(MAX_TERMS, len(steps) / STEPS_PER_TERM)
    degree = max(d for d in range(MAX_DEGREE + 1) if d == 0 or math.comb(variables + d, d) <= budget)
    if degree == 0:
        return math.nan
    rank = kernel_rank(components.energy, threshold)
    # Modes a tenth as strong as the cut cannot carry a direction across it.
    count = kernel_rank(components.energy, threshold / 10)
    strengths = np.sqrt(components.energy[:count] / components.energy[0])
    tables = _tables(components, count, drives, steps, recent, degree)
    _, covariance = centred(sum_grams(tables))
    cross = covariance[:-count, -count:]
    weights, _, terms, _ = np.linalg.lstsq(covariance[:-count, :-count], cross, rcond=1e-10)
    residual = (covariance[-count:, -count:] - cross.T @ weights) / (1 - terms / len(steps))
    spread = np.linalg.eigvalsh(strengths[:, None] * residual * strengths)
    return min(rank, int(np.sum(spread > threshold**2)))


def _tables(
    components: Components,
    count: int,
    drives: Sequence[InputChannel],
    steps: np.ndarray,
    recent: int,
    degree: int,
) -> Iterator[np.ndarray]:
    """Blocks whose rows are (1, the polynomials of the recent inputs, the modes)."""
    variables = recent * len(drives)
    # Choosing the extra variable leaves a term short of the full degree. The constant comes first.
    choices = combinations_with_replacement(range(variables + 1), degree)
    powers = np.array([np.bincount(choice, minlength=variables + 1)[1:] for choice in choices])
    for part in np.array_split(steps, 1 + len(steps) // BLOCK_STEPS):
        for rows, modes in components.modes(count)(part):
            inputs = [drive.unit[rows - delay] for drive in drives for delay in range(recent)]
            factors = (legvander(values, degree).T[own] for values, own in zip(inputs, powers.T, strict=True))
            yield np.vstack([math.prod(factors), modes.T]).T
