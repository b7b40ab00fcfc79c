"""Weights in time that discount the frequencies where the noise is strong."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft
from scipy.linalg import toeplitz

from physrc.numerics.least_squares import inverse_root

# Steps are weighted against the others in their frame alone, so that gaps are exact and blocks independent.
FRAME_STEPS = 128
# Beyond this contrast a frame's covariance cannot be inverted accurately.
MAX_CONTRAST = 1e8


@dataclass(frozen=True)
class Weights:
    """For a group of directions in which the noise has much the same spectrum."""

    readouts: np.ndarray  # (mode, direction)
    shapes: np.ndarray  # (direction, mode)
    covariance: np.ndarray  # between the steps of a frame

    @classmethod
    def of(cls, readouts: np.ndarray, shapes: np.ndarray, spectrum: np.ndarray) -> "Weights":
        """`spectrum` is on an even grid from 0 to half a cycle a step, and 1 for the background."""
        spectrum = np.repeat(np.minimum(spectrum, MAX_CONTRAST), -(-FRAME_STEPS // len(spectrum)))
        autocovariance = fft.dct(spectrum)[:FRAME_STEPS] / (2 * len(spectrum))
        # So scaled, the weights leave a broadband signal its energy.
        return cls(readouts, shapes, toeplitz(autocovariance) * np.sqrt(np.mean(spectrum**-2.0)))

    @cached_property
    def _whole_frame(self) -> np.ndarray:
        return inverse_root(self.covariance)

    def whiteners(
        self, valid: np.ndarray, first_row: int, frame: int
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each frame's valid rows, and the matrix that makes the noise on them white."""
        rows = np.flatnonzero(valid)
        for part in np.split(rows, np.flatnonzero(np.diff((rows + first_row) // frame)) + 1):
            if len(part) and part[-1] - part[0] < len(part):
                yield part, self._whole_frame[: len(part), : len(part)]
            elif len(part):
                yield part, inverse_root(self.covariance[np.ix_(part - part[0], part - part[0])])

    def weigh(self, series: np.ndarray, valid: np.ndarray, first_row: int, frame: int) -> np.ndarray:
        """W·series, for (row, direction) series."""
        weighted = np.zeros_like(series)
        for rows, whitener in self.whiteners(valid, first_row, frame):
            weighted[rows] = whitener.T @ (whitener @ series[rows])
        return weighted

    def fill(self, series: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """The most likely noise in the gaps of (row, direction) series, and 0 elsewhere."""
        filled, margin = np.zeros_like(series), FRAME_STEPS // 4
        # Each stretch is judged with the steps on both sides of it.
        for stretch in np.unique(np.flatnonzero(~valid) // (2 * margin)) * 2 * margin:
            rows = np.arange(max(stretch - margin, 0), min(stretch + 3 * margin, len(valid)))
            known = np.flatnonzero(valid[rows])
            wanted = np.flatnonzero(~valid[rows] & (rows >= stretch) & (rows < stretch + 2 * margin))
            solved = np.linalg.solve(self.covariance[np.ix_(known, known)], series[rows[known]])
            filled[rows[wanted]] = self.covariance[np.ix_(wanted, known)] @ solved
        return filled
