"""Which of several columns is the drive, where no name says so. A resemblance is not enough."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from physrc.preprocessing.held_input import find_hold

MIN_ROWS = 50
# Chance correlations, over the square root of the rows. Thousands of pairs are tried, so this is far out.
SIGNIFICANT = 5.0
# The Kolmogorov-Smirnov distance, over the same root, that one uniform sample in a hundred exceeds.
UNIFORM_DISTANCE = 1.63
# A random drive is foretold by chance within this many standard deviations, all but once in a hundred times.
UNFORESEEN = 3.0
# The last few values of a computed waveform foretell the next this many times better than a measured one's.
CLEANER = 5
# A slow temperature is smooth too, but a drive accounts for this share of the usual column's variance.
MIN_EXPLAINED = 0.2
# A mask multiplies one value over many slots, which correlates their sizes by 0.4 or more.
MASKED = 0.25
MAX_SLOTS = 1000


class Evidence(NamedTuple):
    """The drive's place among the columns, and what shows it."""

    column: int
    reason: str


def find_drive(columns: np.ndarray) -> Evidence | None:
    """From (time, column). None unless one column was evidently generated and the others answer it."""
    rows = np.isfinite(columns).all(axis=1)
    if rows.sum() < MIN_ROWS or len(varying := np.flatnonzero(np.ptp(columns[rows], axis=0))) < 2:
        return None
    values = columns[rows][:, varying].astype(float)
    tests: dict[str, Callable[[np.ndarray], int | None]] = {
        "it moves in regular steps, and the others answer them": _held,
        "its values are independent and uniform, and the others remember them": _random,
        "it alone is free of noise, and the others follow it": _noiseless,
    }
    for reason, test in tests.items():
        if (column := test(values)) is not None:
            return Evidence(int(varying[column]), reason)
    return None


def holds_independent_values(drive: np.ndarray, hold: float) -> bool:
    """False where the held values hang together, as the slots of a masked step do."""
    levels = drive[np.arange(0, len(drive), hold).astype(int)]
    levels = levels[np.isfinite(levels)]
    limit = max(MASKED, SIGNIFICANT / np.sqrt(len(levels)))
    for series in (levels, np.abs(levels - np.median(levels))):
        centred = _standardize(series)
        # Samples that fall on an edge tie neighbours together, so the first lag says nothing.
        lags = range(2, min(MAX_SLOTS, len(series) // 4))
        if any(abs(centred[lag:] @ centred[:-lag]) > limit * len(series) for lag in lags):
            return False
    return True


def _standardize(values: np.ndarray) -> np.ndarray:
    std = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(std > 0, std, 1)


def _held(values: np.ndarray) -> int | None:
    holds = np.array([find_hold(column) or 0 for column in values.T])
    longest = np.flatnonzero(holds > holds.max() / 2)
    if len(longest) > 1:  # A fast device holds its answer for as long.
        steps = values[np.arange(0, len(values), holds.max()).astype(int)]
        return _random(steps) if len(steps) >= MIN_ROWS else None
    return int(longest[0]) if len(longest) else None


def _random(values: np.ndarray) -> int | None:
    scaled, chance = _standardize(values), SIGNIFICANT * np.sqrt(len(values))
    drawn = [place for place, column in enumerate(values.T) if _is_uniform(column)]
    drawn = [place for place in drawn if np.abs(scaled[:-1, place] @ scaled[1:]).max() > chance]
    if drawn:
        # However uniform a node is, the row before tells a little of it, and nothing of a random drive.
        past = np.linalg.svd(scaled[:-1], full_matrices=False)[0][:, : len(values) // 10]
        foretold = ((past.T @ scaled[1:, drawn]) ** 2).sum(axis=0)
        drawn = list(np.array(drawn)[foretold < past.shape[1] + UNFORESEEN * np.sqrt(2 * past.shape[1])])
    if not drawn:
        return None
    # A node next to the source follows it at once, with a smaller swing. Two unrelated drives are unclear.
    widest = max(drawn, key=lambda place: values[:, place].std())
    return int(widest) if np.abs(scaled[:, widest] @ scaled[:, drawn]).min() > chance else None


def _is_uniform(values: np.ndarray) -> bool:
    """Uniform over a range, or over a few levels."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return False
    reached = np.cumsum(counts) / len(values)
    over_range = (levels - levels[0]) / np.ptp(levels)
    over_levels = np.arange(1, len(levels) + 1) / len(levels)
    expected = over_levels if len(levels) ** 2 < len(values) else over_range
    return bool(np.abs(reached - expected).max() * np.sqrt(len(values)) < UNIFORM_DISTANCE)


def _unforeseen_variance(series: np.ndarray) -> float:
    """What four earlier values leave open, which for a sine or a polynomial is nothing."""
    windows = np.lib.stride_tricks.sliding_window_view(series, 5)
    design = np.column_stack([windows[:, :-1], np.ones(len(windows))])
    return float(np.var(windows[:, -1] - design @ np.linalg.lstsq(design, windows[:, -1])[0]))


def _noiseless(values: np.ndarray) -> int | None:
    scaled = _standardize(values)
    roughness = np.array([_unforeseen_variance(column) for column in scaled.T])
    best, next_best = np.argsort(roughness)[:2]
    if CLEANER**2 * roughness[best] > roughness[next_best]:
        return None
    drive, others = scaled[:, best], np.delete(scaled, best, axis=1)
    # A smooth drive's recent past is told by its slope.
    design = np.column_stack([np.vander(drive, 5), np.gradient(drive)])
    unexplained = (others - design @ np.linalg.lstsq(design, others)[0]).var(axis=0)
    return int(best) if np.median(1 - unexplained) > MIN_EXPLAINED + design.shape[1] / len(drive) else None
