"""The Gram matrix of targets of which many are shifts of others.

Two targets that are both moved one step into the past keep their sum of products, but for the first and last
row of each stretch of valid rows. So only the pairs with a *leader*, a target whose predecessor is not in the
list, are summed over the record.
"""

from collections.abc import Sequence

import numpy as np

from physrc.numerics.targets import Target, newest, shifted

# With more stretches than this, or fewer rows × new targets, it is cheaper to sum every pair.
MAX_STRETCHES = 64
MIN_VALUES = 2**20


class ShiftedGram:
    """Plans the sums that extend the Gram matrix of the first `old` targets to all of them."""

    def __init__(self, targets: Sequence[Target], old: int, valid: np.ndarray) -> None:
        changes = np.flatnonzero(np.diff(valid, prepend=False, append=False))
        self._edges = np.append(changes[::2], changes[1::2] - 1)
        self._predecessors = np.full(len(targets), -1)
        if len(changes) <= 2 * MAX_STRETCHES and len(valid) * (len(targets) - old) >= MIN_VALUES:
            numbers = {target: number for number, target in enumerate(targets) if target}
            self._predecessors[:] = [numbers.get(shifted(target, -1), -1) for target in targets]
        else:
            self._edges = self._edges[:0]
        self._shifts = np.array([newest(target) for target in targets])
        # Old followers, old leaders, new followers and new leaders, so that each kind is a slice.
        kinds = 2 * (np.arange(len(targets)) >= old) + (self._predecessors < 0)
        self.order = np.argsort(kinds, kind="stable")
        first, second, third = np.bincount(kinds, minlength=4).cumsum()[:3]
        self._pairs = [
            (slice(third, None), slice(third)),
            (slice(third, None), slice(third, None)),
            (slice(second, third), slice(first, second)),
        ]

    def of_block(self, block: np.ndarray, rows: slice) -> list[np.ndarray]:
        """What is to be summed over the blocks, from (target, row) values with the targets in `order`."""
        inside = (self._edges >= rows.start) & (self._edges < rows.stop)
        at_edges = np.zeros((len(block), len(self._edges)), block.dtype)
        at_edges[:, inside] = block[:, self._edges[inside] - rows.start]
        return [at_edges, *(block[one] @ block[other].T for one, other in self._pairs)]

    def assembled(self, known: np.ndarray, sums: Sequence[np.ndarray]) -> np.ndarray:
        """The whole matrix, in the targets' own order, from the old targets' and those sums."""
        old, order, before, shifts = len(known), self.order, self._predecessors, self._shifts
        gram = np.empty((len(order), len(order)))
        gram[:old, :old] = known

        def put(rows: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
            gram[rows[:, None], columns], gram[columns[:, None], rows] = values, values.T

        for (one, other), values in zip(self._pairs, sums[1:], strict=True):
            put(order[one], order[other], values)
        firsts, lasts = np.hsplit(sums[0][np.argsort(order)], 2)
        ends = np.hstack([firsts, lasts[before]])
        signed = np.hstack([firsts, -lasts[before]])
        followers = np.flatnonzero(before >= 0)
        olds, news = followers[followers < old], followers[followers >= old]
        # A pair follows from one whose lesser shift is a step shorter.
        for shift in np.unique(shifts[followers]):
            for rows, columns in (
                (news[shifts[news] == shift], followers[shifts[followers] >= shift]),
                (news[shifts[news] > shift], olds[shifts[olds] == shift]),
            ):
                earlier = gram[before[rows, None], before[columns]]
                put(rows, columns, earlier + signed[rows] @ ends[columns].T)
        return gram
