"""Generalised least squares: a fit that discounts the frequencies where the noise is strong."""

from functools import cached_property

import numpy as np

from physrc.numerics.least_squares import Fit, gram_matrix, inverse_root
from physrc.numerics.record import Sample
from physrc.numerics.weights import FRAME_STEPS, Weights

# Shorter frames resolve a line too poorly, so a short record has fewer blocks for its error bars.
MIN_FRAME_STEPS = 64
MIN_BLOCKS = 12


class WeightedFit(Fit):
    """The same targets on the same rows, with coefficients that solve Zᵀ·W·(X − Z·A) = 0."""

    def __init__(self, fit: Fit, weights: list[Weights], blocks: int) -> None:
        super().__init__(fit.sample, fit.depth, fit.targets, fit.gram, fit.cross)
        self.weights = weights
        fewest = int(np.clip(self.rows // 6, 4, MIN_BLOCKS))
        self.blocks = int(np.clip(self.rows // MIN_FRAME_STEPS, fewest, blocks))
        # Each block of the jackknife is a whole number of frames.
        frames = self.blocks * -(-self.rows // (self.blocks * FRAME_STEPS))
        self.frame = max(self.rows // frames, 1)

    @cached_property
    def _solutions(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each group of directions, the inverse root of ZᵀWZ and the coefficients."""
        build, count = self.build, len(self.targets)
        start = self.inverse_root.T @ (self.inverse_root @ self.cross)
        grams = np.zeros((len(self.weights), count, count))
        crosses = [np.zeros((count, len(group.shapes))) for group in self.weights]
        size = build.block_rows // self.frame * self.frame
        for first in range(0, len(self.valid), size):
            rows = slice(first, min(first + size, len(self.valid)))
            targets = build(self.sample.factors, rows, self.valid).T
            residual = self.sample.modes[rows] - targets @ start.astype(targets.dtype)
            for group, gram, cross in zip(self.weights, grams, crosses, strict=True):
                joined = np.hstack([targets, residual @ group.readouts.astype(targets.dtype)])
                white = np.zeros_like(joined)
                for part, whitener in group.whiteners(self.valid[rows], first, self.frame):
                    white[part] = whitener.astype(joined.dtype) @ joined[part]
                own = white[:, :count]
                gram += own.T @ own
                cross += own.T @ white[:, count:]
        roots = [inverse_root(gram) for gram in grams]
        return [(root, root.T @ (root @ cross)) for root, cross in zip(roots, crosses, strict=True)]

    @cached_property
    def coefficients(self) -> np.ndarray:
        """A, as (target, mode)."""
        plain = self.inverse_root.T @ (self.inverse_root @ self.cross)
        pairs = zip(self.weights, self._solutions, strict=True)
        return plain + sum(step @ group.shapes for group, (_, step) in pairs)

    def weigh(self, residual: np.ndarray, valid: np.ndarray, first_row: int) -> np.ndarray:
        """W·E for some consecutive rows."""
        weighted = residual.copy()
        for group in self.weights:
            series = residual @ group.readouts
            weighted += (group.weigh(series, valid, first_row, self.frame) - series) @ group.shapes
        return weighted

    def as_unweighted(self, cross: np.ndarray) -> np.ndarray:
        """The sums ZᵀE that would move a plain fit as far as the sums ZᵀWE move this one."""
        equivalent = cross.copy()
        for group, (root, _) in zip(self.weights, self._solutions, strict=True):
            sums = cross @ group.readouts
            equivalent += (self.gram @ (root.T @ (root @ sums)) - sums) @ group.shapes
        return equivalent

    def block_edges(self, rows: np.ndarray, stop: int) -> list[int]:
        """Where the blocks of these valid rows begin, each between two frames, and then `stop`."""
        starts = (
            np.round([part[0] / self.frame for part in np.array_split(rows, self.blocks)[1:]]) * self.frame
        )
        return [
            int(rows[0]),
            *np.unique(starts[(starts > rows[0]) & (starts <= rows[-1])]).astype(int).tolist(),
            stop,
        ]

    @cached_property
    def cleaned(self) -> Fit:
        """The same fit as a plain one, to the states less the noise that the weights take out."""
        modes = (self.sample.modes - self.residual + self.weigh(self.residual, self.valid, 0)) * self.valid[
            :, None
        ]
        sample = Sample(self.sample.factors, modes, np.where(self.valid, self.sample.history, -1))
        return Fit(sample, self.depth, self.targets, self.gram, self.gram @ self.coefficients)

    @cached_property
    def discounted(self) -> np.ndarray:
        """The covariance of the noise that the weights take out. The fit absorbs none of it."""
        return (gram_matrix(self.residual) - gram_matrix(self.cleaned.residual)) / self.rows

    @cached_property
    def residual_covariance(self) -> np.ndarray:
        """R, as (mode, mode)."""
        return self.cleaned.residual_covariance + self.discounted
