"""Stretches of an input that were played before: found by hashing, and believed if chance cannot be why."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from physrc.numerics import thresholds

# Only so many steps are searched, which bounds the memory that the search takes.
MAX_ROWS = 2**24
FITTED_ROWS = 2**14
PAST_STEPS = 4
# Chance may offer about so many places to examine, and one more for every thousand steps.
CHANCE_PLACES = 200
PROBED_ROWS = 8


@dataclass(frozen=True)
class Stretch:
    """The `length` steps from row `start` repeat those from row `source`."""

    source: int
    start: int
    length: int
    is_exact: bool = True  # and not only to within the noise of a measured drive

    @property
    def rows(self) -> slice:
        """Those of the later copy."""
        return slice(self.start, self.start + self.length)


def find_stretches(input: np.ndarray) -> list[Stretch]:
    """The stretches of a (row, channel) input that repeat earlier rows, in order and without overlap.

    A missing value matches any other. The time taken grows as n log n.
    """
    values = input[:MAX_ROWS]
    sample = values[:: -(-len(values) // FITTED_ROWS)]
    sample = sample[np.isfinite(sample).all(axis=1)]
    if len(sample) < 10 * PAST_STEPS or not sample.std(axis=0).any():
        return []
    values = (values - sample.mean(axis=0)) / (sample.std(axis=0) + 1e-300)
    # Weights that are no simple multiples of each other keep channels of a few levels from cancelling.
    blend = np.nan_to_num(values) @ np.sqrt(np.arange(1, values.shape[1] + 1))
    blend /= blend.std() + 1e-300
    innovations, size = _innovations(blend)
    # A smooth input nearly meets itself by accident, so agreement is judged by what is new in each step.
    values /= size
    bits = _information(blend / size, innovations)
    needed = 2 * np.log2(len(values)) - np.log2(thresholds.FALSE_STRETCH)
    taken, found = np.zeros(len(values), bool), []
    for row, distance in _candidates(values, innovations > _sparsest_cut(innovations)):
        if taken[row] or (stretch := _stretch_around(values, taken, row, distance)) is None:
            continue
        known = np.isfinite(values[stretch.rows] + values[stretch.source :][: stretch.length]).all(axis=1)
        if bits[stretch.rows][1:] @ (known[1:] & known[:-1]) > needed:
            taken[stretch.rows] = True
            found.append(stretch)
    return sorted(found, key=lambda stretch: stretch.start)


def first_rows(stretches: Sequence[Stretch], rows: int) -> np.ndarray:
    """For each row, the one at which its input was first played."""
    first = np.arange(rows)
    for stretch in stretches:
        first[stretch.rows] -= stretch.start - stretch.source
    while stretches and not np.array_equal(earlier := first[first], first):
        first = earlier
    return first


def shift_stretches(stretches: Sequence[Stretch], lag: int, rows: int) -> list[Stretch]:
    """The stretches once the input is moved `lag` rows later, less what that moves out of the record."""
    moved = []
    for stretch in stretches:
        lost = max(-lag - stretch.source, 0)
        source, start = stretch.source + lag + lost, stretch.start + lag + lost
        if (length := min(stretch.length - lost, rows - start)) > 0:
            moved.append(replace(stretch, source=source, start=start, length=length))
    return moved


def _innovations(blend: np.ndarray) -> tuple[np.ndarray, float]:
    """What the past does not foretell, at unit variance, and its size before that."""
    windows = np.lib.stride_tricks.sliding_window_view(blend, PAST_STEPS + 1)
    windows = windows[:: -(-len(windows) // FITTED_ROWS)]
    weights = np.linalg.lstsq(windows[:, :-1], windows[:, -1])[0]
    # Weights that chance could give would only blur an independent input's levels.
    weights *= np.abs(weights).max() > 4 / np.sqrt(len(windows))
    innovations = np.convolve(blend, np.append(1, -weights[::-1]))[: len(blend)]
    innovations[:PAST_STEPS] *= not weights.any()
    size = float(innovations.std()) + 1e-300
    return innovations / size, size


def _sparsest_cut(values: np.ndarray) -> float:
    """A level near the middle that noise seldom carries a value across."""
    usual = np.sort(values[:: -(-len(values) // FITTED_ROWS)])
    cuts = np.array([0, 0.15, -0.15, 0.3, -0.3, 0.45, -0.45])
    below = np.searchsorted(usual, cuts)
    near = np.searchsorted(usual, cuts + 0.1) - np.searchsorted(usual, cuts - 0.1)
    return float(cuts[np.argmin((near + 0.01 * len(usual)) / (below * (len(usual) - below) + 1e-9))])


def _candidates(values: np.ndarray, high: np.ndarray) -> list[tuple[int, int]]:
    """(row, distance) where the input crosses its middle in an earlier rhythm; the longest matches first."""
    crossings = np.flatnonzero(np.diff(high)) + 1
    budget = CHANCE_PLACES + len(values) // 1000
    # Two runs of random signs are equally long one time in three.
    width = int(np.ceil(np.log(max(len(crossings) ** 2 / (2 * budget), 81)) / np.log(3)))
    if len(crossings) <= width + 1:
        return []
    runs = (2 * np.diff(crossings) + high[crossings[:-1]]).astype(np.uint64)
    keys = np.zeros(len(runs) - width + 1, np.uint64)
    for offset in range(width):
        keys = keys * np.uint64(0x9E3779B97F4A7C15) + runs[offset : offset + len(keys)]
    order = np.argsort(keys, kind="stable")
    same = np.flatnonzero(np.diff(keys[order]) == 0)
    later, earlier = order[same + 1], order[same]
    rows, distances = crossings[later + width // 2], crossings[later] - crossings[earlier]
    for offset in np.linspace(-(width // 2), width // 2, PROBED_ROWS).astype(int):
        close = ~(_gaps(values, rows + offset, distances) > thresholds.STRETCH_STEP_MISMATCH)
        rows, distances = rows[close], distances[close]
    _, which, counts = np.unique(distances, return_inverse=True, return_counts=True)
    order = np.lexsort((rows, distances, -counts[which]))
    # Of the places along one stretch a few are enough, and a chaotic input would offer no end of them.
    order = order[
        np.append(True, np.diff(distances[order]) | np.diff(rows[order] // width) != 0)[: len(order)]
    ]
    return list(
        zip(rows[order[: 50 * budget]].tolist(), distances[order[: 50 * budget]].tolist(), strict=True)
    )


def _gaps(values: np.ndarray, rows: np.ndarray, distances: np.ndarray | int) -> np.ndarray:
    return np.abs(values[rows] - values[rows - distances]).max(axis=1)


def _stretch_around(values: np.ndarray, taken: np.ndarray, row: int, distance: int) -> Stretch | None:
    """The rows around this one that agree with earlier ones as closely as most of them do."""
    reach = 64
    while True:
        rows = np.arange(max(row - reach, distance), min(row + reach, len(values)))
        gaps = _gaps(values, rows, distance)
        inside = _run_around((gaps > thresholds.STRETCH_STEP_MISMATCH) | taken[rows], row - rows[0])
        if (inside.start > 0 or rows[0] == distance) and (
            inside.stop < len(rows) or rows[-1] == len(values) - 1
        ):
            break
        reach *= 4
    rows, gaps = rows[inside], gaps[inside]
    # The ends of that run may agree by chance.
    middle = gaps[len(gaps) // 4 : len(gaps) - len(gaps) // 4]
    if len(middle := middle[np.isfinite(middle)]) < PAST_STEPS:
        return None
    mismatch = np.mean(middle**2)
    inside = _run_around(gaps > max(thresholds.STRETCH_SIGMAS * np.sqrt(mismatch), 1e-6), row - rows[0])
    if not len(known := rows[inside][np.isfinite(gaps[inside])]):
        return None
    if np.nanmean(gaps[inside] ** 2) > thresholds.STRETCH_MISMATCH:
        return None
    first, length = int(known[0]), int(known[-1] - known[0]) + 1
    return Stretch(first - distance, first, length, bool(np.nanmax(gaps[inside]) <= 1e-6))


def _run_around(differs: np.ndarray, index: int) -> slice:
    before, after = np.flatnonzero(differs[:index]), np.flatnonzero(differs[index:])
    return slice(before[-1] + 1 if len(before) else 0, index + after[0] if len(after) else len(differs))


def _information(blend: np.ndarray, innovations: np.ndarray) -> np.ndarray:
    """The bits in each step: how unlikely another is to come as close to it as a measured copy may.

    An input that holds its value has none until it changes. They then lie in the hold's length, and in the
    new value.
    """
    reach, moves = thresholds.STRETCH_REACH, np.diff(blend)
    changes, bits = np.flatnonzero(np.abs(moves) > reach), np.zeros(len(blend))
    if len(changes) < 2:
        return bits
    holds, new = 2 * np.diff(changes) + (moves[changes[1:]] > 0), innovations[changes[1:] + 1]
    usual = np.sort(new[:: -(-len(new) // FITTED_ROWS)])
    near = np.maximum(np.searchsorted(usual, new + reach) - np.searchsorted(usual, new - reach), 1)
    # Up or down is counted in both, and is no news at all where there are two levels.
    bits[changes[1:] + 1] = -np.log2(np.bincount(holds)[holds] / len(holds) * near / len(usual)) - 2
    return bits.clip(0)
