"""The scoring kernel: sums of targets × columns over time, a block of targets at a time.

`factors` is the table of (channel, power, time) that `Basis.factors` makes. Rows that must not count
are zero in the columns.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.analysis.numerics.products import BLOCK_VALUES, Products, padded
from physrc.analysis.numerics.targets import Run, Target, shifted
from physrc.analysis.numerics.threads import in_parallel, shared_out

# Runs are scored in classes of up to this many shifts. A class with few members joins the next.
SHIFT_CLASSES = (4, 12, 32)
SMALLEST_CLASS = 100
# A batch of targets over a chunk of rows should stay in the processor's cache.
BATCH = 96
CHUNK_ROWS = 12_288


def run_sums(
    factors: np.ndarray,
    runs: Sequence[Run],
    columns: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """Σ_t target(t) · column(t) for every target of every run, in order, as (target, column).

    All shifts of a target are one cross-correlation, so a run costs about as much as three targets.
    `reduce` shortens each row of sums as it is made, for callers who need only a statistic of it.
    """
    longest = SHIFT_CLASSES[-1]
    parts = [
        (shifted(target, first), min(count - first, longest))
        for target, count in runs
        for first in range(0, count, longest)
    ]
    counts = np.array([count for _, count in parts])
    starts = np.cumsum(counts) - counts
    sums = np.empty((counts.sum(), reduce(columns[:1]).shape[1]), columns.dtype)
    classes = np.searchsorted(SHIFT_CLASSES, counts)
    for shift_class in range(len(SHIFT_CLASSES)):
        members = sorted(np.flatnonzero(classes == shift_class).tolist(), key=parts.__getitem__)
        if len(members) < SMALLEST_CLASS and (classes > shift_class).any():
            classes[members] += 1
        elif members:
            correlator = _Correlator(columns, int(counts[members].max()), len(members))

            def score(batch: np.ndarray, correlator: _Correlator = correlator) -> None:
                lagged = correlator(factors, [parts[member][0] for member in batch])
                shift, slot = np.nonzero(np.arange(len(lagged))[:, None] < counts[batch])
                sums[starts[batch][slot] + shift] = reduce(lagged[shift, slot])

            in_parallel(score, shared_out(members, correlator.batch_size))
    return sums


class _Correlator:
    """Cross-correlates targets with fixed columns: short transforms, then one product for each frequency."""

    def __init__(self, columns: np.ndarray, shifts: int, count: int) -> None:
        rows, width = columns.shape
        # A longer transform costs more in itself and wastes less on the overlap between pieces.
        lengths = np.arange(8 * (shifts // 8 + 1), 257, 8)
        overlap = lengths / (lengths - shifts + 1)
        length = int(lengths[np.argmin(lengths + overlap * width * (2 + lengths / count))])
        self._shifts, self._hop = shifts, length - shifts + 1
        self._transform = _transform(length).astype(columns.dtype)
        self.batch_size = int(np.clip(BLOCK_VALUES // (4 * length * width), 32, BATCH))
        pieces = shared_out(range(-(-(rows + shifts - 1) // self._hop)), max(CHUNK_ROWS // self._hop, 256))
        self._chunks = [
            (part[0] * self._hop + 1 - shifts, (part[-1] + 1) * self._hop + 1 - shifts) for part in pieces
        ]

        def spectra(chunk: tuple[int, int]) -> np.ndarray:
            """(frequency, piece, real then imaginary columns)"""
            chunk_rows = padded(columns, chunk[0], chunk[1] + shifts - 1, axis=0)
            windows = sliding_window_view(chunk_rows, length, axis=0)[:: self._hop].transpose(0, 2, 1)
            by_piece = np.matmul(self._transform, windows).reshape(len(windows), length // 2, 2 * width)
            return np.ascontiguousarray(by_piece.transpose(1, 0, 2))

        self._spectra = in_parallel(spectra, self._chunks)

    def __call__(self, factors: np.ndarray, targets: Sequence[Target]) -> np.ndarray:
        """(shift, target, column)"""
        count, (frequencies, _, width) = len(targets), self._spectra[0].shape
        build = Products(targets)
        cross = np.zeros((frequencies, 2 * count, width), self._transform.dtype)
        for (start, stop), column_spectra in zip(self._chunks, self._spectra, strict=True):
            values = build(factors, start, stop)
            spectra = self._transform[:, : self._hop] @ values.reshape(-1, self._hop).T
            for total, left, right in zip(
                cross, spectra.reshape(frequencies, 2 * count, -1), column_spectra, strict=True
            ):
                total += left @ right
        cross = cross.reshape(frequencies, 2, count, 2, -1)
        real, imaginary = cross[:, 0, :, 0] + cross[:, 1, :, 1], cross[:, 0, :, 1] - cross[:, 1, :, 0]
        spectrum = np.stack([real, imaginary], axis=1).reshape(2 * frequencies, -1)
        inverse = self._transform[:, : self._shifts].T / frequencies
        return (inverse @ spectrum).reshape(self._shifts, count, -1)


@cache
def _transform(length: int) -> np.ndarray:
    """Cosine and sine rows in turn. Half-integer frequencies pair up with none left over at either end."""
    phases = 2 * np.pi * np.outer(np.arange(length // 2) + 0.5, np.arange(length)) / length
    return np.stack([np.cos(phases), np.sin(phases)], axis=1).reshape(length, length)
