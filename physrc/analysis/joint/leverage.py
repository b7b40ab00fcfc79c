"""What a fit of many targets gets wrong at rare inputs, where it follows a few rows and extrapolates."""

from itertools import pairwise

import numpy as np

from physrc.analysis.joint.block_sums import BlockSums
from physrc.analysis.joint.terms import Terms
from physrc.analysis.joint.thresholds import (
    HEAVY_KURTOSIS,
    LEVERAGE_ERROR,
    MAX_KURTOSIS_SUM,
    MAX_LEVERAGE,
    ORDINARY_ODDS,
)
from physrc.numerics.least_squares import Fit, gram_matrix, lower_product
from physrc.numerics.targets import degree_of

# With fewer targets, the exact leverages cost little.
MANY_TARGETS = 400
TRIAL_ROWS = 768


class Leverage:
    """zᵀ·G⁻¹·z for each row z of targets.

    For nearly orthogonal targets, the odds h / (1 − h) of an ordinary row are in proportion to Σ g_k·z_k²,
    which costs K operations in place of K². That serves wherever a trial on some rows bears it out.
    """

    def __init__(self, fit: Fit) -> None:
        self._root = fit.inverse_root.astype(fit.residual.dtype)
        self._weights, self._ordinary = fit.variances.astype(self._root.dtype), -1.0
        if len(fit.targets) < MANY_TARGETS or fit.rows < 4 * TRIAL_ROWS:
            return
        first = int(np.flatnonzero(fit.valid)[fit.rows // 2])
        values = fit.build(fit.sample.factors, slice(first, first + TRIAL_ROWS), fit.valid)
        exact, norms = self._exact(values), self._weights @ np.square(values)
        ordinary = (norms > 0) & (norms <= ORDINARY_ODDS)
        exact, norms = exact[ordinary], norms[ordinary]
        if len(exact) > TRIAL_ROWS / 2:
            scale = np.sum(exact / np.maximum(1 - exact, 1e-6)) / norms.sum()
            if np.sqrt(np.mean((1 - 1 / (1 + scale * norms) - exact) ** 2)) < LEVERAGE_ERROR:
                self._weights, self._ordinary = scale * self._weights, scale * ORDINARY_ODDS

    def __call__(self, values: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """From (target, row) values and their squares."""
        odds = self._weights @ squares
        leverage, rare = odds / (1 + odds), np.flatnonzero(odds > self._ordinary)
        leverage[rare] = self._exact(values.take(rare, axis=1))
        return leverage

    def _exact(self, values: np.ndarray) -> np.ndarray:
        orthonormal = lower_product(self._root, values)
        return np.einsum("kt,kt->t", orthonormal, orthonormal)


def leave_rows_out(fit: Fit, fitted: Terms) -> tuple[Terms, np.ndarray]:
    """The terms and R without their bias, from each row's residual under a fit to all the others.

    Least squares is biased by about K/T where the targets miss part of the response. The deviations are
    scaled in place.
    """
    scaled, odds, leverage = np.zeros_like(fit.residual), np.zeros(len(fit.valid)), Leverage(fit)

    def sums(values: np.ndarray, rows: slice) -> list[np.ndarray]:
        squares = np.square(values)
        left = 1 - np.minimum(leverage(values, squares), MAX_LEVERAGE)
        scaled[rows] = fit.residual[rows] / np.sqrt(left)[:, None]
        odds[rows] = 1 / left - 1
        shift = values @ (fit.residual[rows] * (1 / left - 1)[:, None]) / fit.rows
        return [shift, squares @ np.column_stack([np.ones_like(left), left])]

    shift, squares = fit.summed(fit.targets, sums)
    # The fit shrinks the residual most at the rows on which a target rests, and its errors with it.
    deviations = fitted.deviations
    deviations *= np.sqrt(squares[:, :1] / squares[:, 1:]).astype(deviations.dtype)
    # Their sum is at least that of independent rows, weighted as the fit leans on each, and that of the
    # shift.
    leaned_on = np.average(np.einsum("ti,ti->t", scaled, scaled), weights=odds)
    null_bias = fit.variances.sum() * leaned_on + np.sum(shift**2)
    deviations *= np.sqrt(max(null_bias / (fitted.null_bias.sum() + 1e-300), 1))
    return Terms(fitted.targets, fitted.values + shift, deviations), gram_matrix(scaled) / fit.rows


def first_unsampled_degree(fit: Fit) -> int | None:
    """The lowest degree whose targets have much of their variance at inputs that the record never met.

    A target's norm over T rows is off by √(kurtosis / T). None where the input has no long tails.
    """
    kurtosis = np.mean(np.square(np.square(fit.sample.factors, dtype=float)), axis=2)
    if kurtosis[:, 1].max() < HEAVY_KURTOSIS:
        return None
    own = [np.prod([kurtosis[channel, power] for _, channel, power in target]) for target in fit.targets]
    summed = np.bincount(list(map(degree_of, fit.targets)), own).cumsum()
    beyond = 2 + np.flatnonzero(summed[2:] > MAX_KURTOSIS_SUM * fit.rows)
    return int(beyond[0]) if len(beyond) else None


def orthonormalise_on_record(
    fit: Fit, fitted: Terms, first: int, sums: BlockSums
) -> tuple[Terms, Terms, Terms]:
    """The terms, once each degree from `first` up is orthonormal on the record and to the degrees below it.

    Nothing is then inferred about inputs that did not occur. The other two results hold the errors that this
    brings: those of a degree's own norms, and what the higher degrees lend to a target. The latter adds null
    bias as the residual does, so it is in the terms' own deviations too.
    """
    levels = np.maximum([degree_of(target) for target in fit.targets], first - 1)
    order = np.argsort(levels, kind="stable")
    ordered, back = fit.kept(order.tolist()), np.argsort(order)
    starts = np.flatnonzero(np.diff(levels[order], prepend=-1))
    parts = list(map(slice, starts, [*starts[1:], len(order)]))
    root, low = ordered.inverse_root, parts[0]
    transform = root @ ordered.gram
    on_record = (transform @ fitted.values[order]).astype(fit.residual.dtype)

    downward, within = np.zeros((2, *fitted.deviations.shape), on_record.dtype)
    taken, rounded_root = np.zeros(len(order)), root.astype(on_record.dtype)
    for block, (start, stop) in enumerate(pairwise(sums.edges)):
        for rows in ordered.build.blocks(start, stop):
            values = lower_product(rounded_root, ordered.build(fit.sample.factors, rows, fit.valid))
            higher = np.zeros((values.shape[1], on_record.shape[1]), values.dtype)
            leverage = np.add.reduceat(np.square(values), starts).cumsum(axis=0)
            for level in range(len(parts) - 1, 0, -1):
                part = parts[level]
                response = values[part].T @ on_record[part]
                downward[block, part] += values[part] @ higher
                within[block, part] += values[part] @ response / 2
                taken[part] += leverage[level - 1] @ np.einsum("ti,ti->t", response, response)
                higher += response
            downward[block, low] += values[low] @ higher

    # The low degrees stay orthonormal under the distribution. Each higher one gets back the share that the
    # targets below took from it, and that they lose again as null bias.
    held = np.concatenate([np.full(len(on_record[part]), np.sum(on_record[part] ** 2)) for part in parts])
    scaling = np.diag(np.sqrt((1 + taken / (held + 1e-30)) / fit.rows))
    scaling[low, low] = root[low, low].T
    transform, scaling = (scaling @ transform)[np.ix_(back, back)], scaling.astype(on_record.dtype)[back]
    values = transform @ fitted.values
    own, lent = (Terms(fit.targets, values, sums.deviations(scaling @ each)) for each in (within, downward))
    deviations = transform.astype(on_record.dtype) @ fitted.deviations + lent.deviations
    return Terms(fit.targets, values, deviations), own, lent
