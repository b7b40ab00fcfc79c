"""A threshold from shuffled inputs, as is the field's habit."""

import numpy as np

from physrc.numerics.correlation import run_scores, run_sums
from physrc.numerics.record import Sample
from physrc.numerics.targets import patterns

MARGIN = 1.2  # the field's convention
PATTERNS = 16


def surrogate_threshold(
    sample: Sample,
    max_powers: tuple[int, ...],
    degrees: np.ndarray,
    count: int,
    generator: np.random.Generator,
) -> float:
    """1.2 times the best score among `count` targets of each degree, made from the shuffled input.

    Shifts of one shuffle are as unrelated to the states as fresh shuffles would be, and cost far less.
    """
    usable = (sample.history >= 0)[:, None].astype(sample.modes.dtype)
    rows, best = usable.sum(), 0.0
    groups = [patterns(int(degree), max_powers, PATTERNS, PATTERNS) for degree in degrees]
    shifts = min(count, len(usable) // 20)
    for _ in range(-(-count // shifts)):
        runs = [(pattern, -(-shifts // len(group))) for group in groups for pattern in group]
        shuffled = sample.factors[..., generator.permutation(len(usable))]
        norms = run_sums(shuffled**2, runs, usable)[:, 0]
        scores = run_scores(shuffled, runs, sample.modes) / (rows * norms)
        best = max(best, float(scores.max()))
    return MARGIN * best
