"""The scoring kernel: sums of targets × columns over time, a block of targets at a time.

`factors` is the table of (channel, power, time) that `Basis.factors` makes. Rows that must not count
are zero in the columns.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.analysis.numerics.targets import Run, Target, newest, oldest, pattern_of, shifted
from physrc.analysis.numerics.threads import in_parallel

BLOCK_VALUES = 2**22
# Runs are scored in classes of up to this many shifts.
SHIFT_CLASSES = (4, 16, 32, 128)


def products(factors: np.ndarray, targets: Sequence[Target], start: int, stop: int) -> np.ndarray:
    """The targets from row `start` to `stop`, as (target, time). The input is 0 outside the table."""
    ahead, back = -min(0, *map(newest, targets)), max(0, *map(oldest, targets))
    table = _padded(factors, start - back, stop + ahead, axis=2)
    rows = stop - start
    values = np.empty((len(targets), rows), factors.dtype)
    # Sorted targets share their first factors, whose products are kept on this stack.
    stack: list[tuple[tuple[int, int, int], np.ndarray]] = []
    for index in sorted(range(len(targets)), key=targets.__getitem__):
        target = targets[index]
        shared = 0
        while shared < min(len(stack), len(target) - 1) and stack[shared][0] == target[shared]:
            shared += 1
        del stack[shared:]
        for factor in target[shared:]:
            delay, channel, power = factor
            series = table[channel, power, back - delay : back - delay + rows]
            if stack:
                series = np.multiply(
                    stack[-1][1], series, out=values[index] if factor is target[-1] else None
                )
            stack.append((factor, series))
        if len(target) < 2:
            values[index] = stack[0][1] if target else 1
    return values


class TargetRows:
    """Builds a fixed list of targets over any rows. Shifts of one pattern share their product."""

    def __init__(self, targets: Sequence[Target]) -> None:
        numbers: dict[Target, int] = {}
        self._pattern_numbers = [numbers.setdefault(pattern_of(target), len(numbers)) for target in targets]
        self._patterns = list(numbers)
        self._shifts = np.array([newest(target) for target in targets])
        self.block_rows = int(np.clip(BLOCK_VALUES // len(targets), 1024, 32768))

    def blocks(self, start: int, stop: int) -> list[slice]:
        return [slice(row, min(row + self.block_rows, stop)) for row in range(start, stop, self.block_rows)]

    def __call__(self, factors: np.ndarray, rows: slice, valid: np.ndarray) -> np.ndarray:
        """(target, time), with zeros on the rows that are not valid."""
        reach = self._shifts.max()
        values = products(factors, self._patterns, rows.start - reach, rows.stop)
        windows = sliding_window_view(values, rows.stop - rows.start, axis=1)
        block = windows[self._pattern_numbers, reach - self._shifts]
        block[:, np.flatnonzero(~valid[rows])] = 0
        return block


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
        (shifted(target, first) if first else target, min(count - first, longest))
        for target, count in runs
        for first in range(0, count, longest)
    ]
    counts = np.array([count for _, count in parts])
    starts = np.cumsum(counts) - counts
    sums = np.empty((counts.sum(), reduce(columns[:1]).shape[1]), columns.dtype)
    classes = np.searchsorted(SHIFT_CLASSES, counts)
    for shift_class in np.unique(classes):
        members = sorted(np.flatnonzero(classes == shift_class), key=parts.__getitem__)
        correlator = _Correlator(columns, int(counts[members].max()))

        def score(batch: np.ndarray, correlator: _Correlator = correlator) -> None:
            lagged = correlator(factors, [parts[member][0] for member in batch])
            shift, slot = np.nonzero(np.arange(len(lagged))[:, None] < counts[batch])
            sums[starts[batch][slot] + shift] = reduce(lagged[shift, slot])

        in_parallel(score, np.array_split(members, -(-len(members) // correlator.batch_size)))
    return sums


class _Correlator:
    """Cross-correlates targets with fixed columns: short transforms, then one product for each frequency."""

    def __init__(self, columns: np.ndarray, shifts: int) -> None:
        rows, width = columns.shape
        # A longer transform costs more in itself and wastes less on the overlap between pieces.
        lengths = np.arange(16 * (shifts // 16 + 1), 513, 16)
        length = int(lengths[np.argmin(lengths + 2 * width * lengths / (lengths - shifts + 1))])
        self._shifts, self._hop = shifts, length - shifts + 1
        self._pieces = -(-(rows + shifts - 1) // self._hop)
        self._transform = _transform(length).astype(columns.dtype)
        self.batch_size = int(np.clip(BLOCK_VALUES // max(rows, 4 * length * width), 32, 128))
        padded = _padded(columns, 1 - shifts, self._pieces * self._hop, axis=0)
        pieces = sliding_window_view(padded, length, axis=0)[:: self._hop].transpose(0, 2, 1)
        spectra = np.matmul(self._transform, pieces).reshape(self._pieces, length // 2, 2 * width)
        self._spectra = spectra.transpose(1, 0, 2)

    def __call__(self, factors: np.ndarray, targets: Sequence[Target]) -> np.ndarray:
        """(shift, target, column)"""
        start, count, frequencies = 1 - self._shifts, len(targets), len(self._spectra)
        values = products(factors, targets, start, start + self._pieces * self._hop)
        spectra = self._transform[:, : self._hop] @ values.reshape(-1, self._hop).T
        cross = spectra.reshape(frequencies, 2 * count, self._pieces) @ self._spectra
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


def _padded(array: np.ndarray, start: int, stop: int, axis: int) -> np.ndarray:
    """array[start:stop] along an axis, with zeros where that lies outside it."""
    moved = np.moveaxis(array, axis, 0)
    if start >= 0 and stop <= len(moved):
        return np.moveaxis(moved[start:stop], 0, axis)
    padded = np.zeros((*array.shape[:axis], stop - start, *array.shape[axis + 1 :]), array.dtype)
    inside = moved[max(start, 0) : max(stop, 0)]
    np.moveaxis(padded, axis, 0)[max(-start, 0) :][: len(inside)] = inside
    return padded
