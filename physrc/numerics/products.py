"""Building targets over a block of rows.

`factors` is the table of (channel, power, time) that `Basis.factors` makes.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.numerics.targets import Target, newest, oldest, pattern_of

# Larger blocks leave the cache, and the allocator returns each to the system only to ask for it again.
BLOCK_VALUES = 2**18


class Products:
    """A fixed list of targets. Each is its oldest factor times a shorter product, which several share."""

    def __init__(self, targets: Sequence[Target]) -> None:
        self._ahead, self._back = -min(0, *map(newest, targets)), max(0, *map(oldest, targets))
        # For each length of product, the shortest first: its last factor, and which shorter one it extends.
        self._levels: list[tuple[tuple[np.ndarray, ...], np.ndarray]] = []
        while any(targets) or not self._levels:
            shorter: dict[Target, int] = {}
            extends = np.array([shorter.setdefault(target[:-1], len(shorter)) for target in targets])
            # The constant is P_0.
            delay, channel, power = np.array([target[-1] if target else (0, 0, 0) for target in targets]).T
            self._levels.insert(0, ((channel, power, self._back - delay), extends))
            targets = list(shorter)

    def __call__(self, factors: np.ndarray, start: int, stop: int) -> np.ndarray:
        """(target, time), from row `start` to `stop`. The input is 0 outside the table."""
        table = padded(factors, start - self._back, stop + self._ahead, axis=2)
        if not np.may_share_memory(table, factors):
            table[:, 0] = 1
        delayed = sliding_window_view(table, stop - start, axis=2)
        values = delayed[self._levels[0][0]]
        for last, extends in self._levels[1:]:
            values = values[extends]
            values *= delayed[last]
        return values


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
