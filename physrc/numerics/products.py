"""Building targets over a block of rows.

`factors` is the table of (channel, power, time) that `Basis.factors` makes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.numerics.targets import Target, newest, oldest, pattern_of

BLOCK_VALUES = 2**22


class Products:
    """A fixed list of targets, planned once as multiplications that share their leading factors."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._count = len(targets)
        self._ahead, self._back = -min(0, *map(newest, targets)), max(0, *map(oldest, targets))
        # The constant is P_0, and a lone factor is multiplied by it. Operands are numbered: the factors, then
        # a buffer for each length of partial product, then the targets.
        targets = [(*target, *[(0, 0, 0)] * (2 - len(target))) for target in targets]
        self._factors = list({factor for target in targets for factor in target})
        numbers = {factor: number for number, factor in enumerate(self._factors)}
        self._buffers = max(map(len, targets))
        self._steps: list[tuple[int, int, int]] = []
        held: dict[int, Target] = {}
        for index in sorted(range(len(targets)), key=targets.__getitem__):
            target = targets[index]
            left = numbers[target[0]]
            for length in range(2, len(target)):
                if held.get(length) != target[:length]:
                    held[length] = target[:length]
                    self._steps.append((left, numbers[target[length - 1]], len(numbers) + length))
                left = len(numbers) + length
            self._steps.append((left, numbers[target[-1]], len(numbers) + self._buffers + index))

    def __call__(self, factors: np.ndarray, start: int, stop: int) -> np.ndarray:
        """(target, time), from row `start` to `stop`. The input is 0 outside the table."""
        back, rows = self._back, stop - start
        table = padded(factors, start - back, stop + self._ahead, axis=2)
        values = np.empty((self._buffers + self._count, rows), factors.dtype)
        ones = np.ones(rows, factors.dtype)
        operands = [
            table[channel, power, back - delay : back - delay + rows] if power else ones
            for delay, channel, power in self._factors
        ]
        operands += list(values)
        for left, right, out in self._steps:
            np.multiply(operands[left], operands[right], operands[out])
        return values[self._buffers :]


class TargetRows:
    """Targets for a fit, where many are shifts of one pattern and share its product."""

    def __init__(self, targets: Sequence[Target]) -> None:
        numbers: dict[Target, int] = {}
        self._pattern_numbers = np.array(
            [numbers.setdefault(pattern_of(each), len(numbers)) for each in targets]
        )
        self._patterns = Products(list(numbers))
        self._shifts = np.array([newest(target) for target in targets])
        self.block_rows = int(np.clip(BLOCK_VALUES // len(targets), 1024, 16_384))

    def blocks(self, start: int, stop: int) -> list[slice]:
        """The rows from `start` to `stop`, in parts that are small enough to build at once."""
        return [slice(row, min(row + self.block_rows, stop)) for row in range(start, stop, self.block_rows)]

    def __call__(self, factors: np.ndarray, rows: slice, valid: np.ndarray) -> np.ndarray:
        """(target, time), with zeros on the rows that are not valid."""
        reach = self._shifts.max()
        values = self._patterns(factors, rows.start - reach, rows.stop)
        block = sliding_window_view(values, rows.stop - rows.start, axis=1)[
            self._pattern_numbers, reach - self._shifts
        ]
        block[:, np.flatnonzero(~valid[rows])] = 0
        return block


def padded(array: np.ndarray, start: int, stop: int, axis: int) -> np.ndarray:
    """array[start:stop] along an axis, with zeros where that lies outside it."""
    before = (slice(None),) * axis
    inside = array[(*before, slice(max(start, 0), max(stop, 0)))]
    if inside.shape[axis] == stop - start:
        return inside
    whole = np.zeros((*array.shape[:axis], stop - start, *array.shape[axis + 1 :]), array.dtype)
    first = max(-start, 0)
    whole[(*before, slice(first, first + inside.shape[axis]))] = inside
    return whole
