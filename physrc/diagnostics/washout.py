"""How long the states take to settle at the start of each segment."""

from collections.abc import Sequence

import numpy as np

from physrc.diagnostics.alignment import PROBE_MODES, PROBE_ROWS
from physrc.numerics.least_squares import Fit, gram_matrix, independent, inverse_root
from physrc.numerics.record import Sample
from physrc.numerics.significance import ARITHMETIC_FLOOR
from physrc.numerics.targets import Target

# A transient's residual has this many times the power of any later stretch. Anything less is drift.
TOWERING = 7


def settling_steps(sample: Sample, position: np.ndarray, depth: int, targets: Sequence[Target] = ()) -> int:
    """How many steps at the start of each segment are unlike the rest, or 0 if no more than `depth` are.

    The yardstick is a fit of the later steps to the targets, or by default a linear one.
    """
    head, position = sample.head(PROBE_ROWS), position[:PROBE_ROWS]
    usable, most = head.history >= depth, int(np.quantile(position, 0.25))
    width, later = max(4, most // 25), usable & (position >= most)
    linear = [((delay, channel, 1),) for delay in range(depth + 1) for channel in range(len(head.factors))]
    targets = targets[: later.sum() // 8] or linear
    if most < depth + 2 * width or later.sum() < 8 * len(targets):
        return 0
    modes = head.modes[:, : min(PROBE_MODES, later.sum() // 8)]
    pilot = Fit.of(Sample(head.factors, modes, np.where(later, depth, -1)), depth, targets)
    pilot = pilot.kept(independent(pilot.gram, 1e4 * np.finfo(modes.dtype).eps))
    everywhere = Sample(head.factors, modes, head.history)
    residual = Fit(everywhere, depth, pilot.targets, pilot.gram, pilot.cross).residual
    covariance = gram_matrix(residual[later]) / later.sum() + ARITHMETIC_FLOOR * np.eye(modes.shape[1])
    power = np.mean((residual @ inverse_root(covariance).T) ** 2, axis=1)

    def moving_sum(weights: np.ndarray) -> np.ndarray:
        return np.convolve(np.bincount(position, weights), np.ones(width), "valid")

    smoothed = moving_sum(power) / np.maximum(moving_sum(usable.astype(float)), 1)
    early, steady = smoothed[depth:most], smoothed[most:]
    if not len(steady) or early[:width].max() < TOWERING * max(steady.max(), early[-2 * width :].max(), 1):
        return 0
    peak = int(np.argmax(early[:width]))
    settled = early[peak:] <= max(np.quantile(steady, 0.9), 1)
    return depth + peak + int(np.argmax(settled)) if settled.any() else most


def starts_badly(fit: Fit, position: np.ndarray) -> bool:
    """A cheap sign that a fit's residual holds a transient."""
    power = np.einsum("ti,ti->t", fit.residual, fit.residual)[fit.valid]
    position = position[fit.valid]
    first = position <= position.min() + 16
    return bool(power[first].mean() > 4 * power.mean() + ARITHMETIC_FLOOR)
