"""What is new in each step of the input: the only part whose timing a device cannot anticipate."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.diagnostics import thresholds
from physrc.numerics.offsets import past_values

MAX_ORDER = 24
# Pasts are compared over each of these lengths: a map needs the shortest, a shift register the longest.
PAST_LENGTHS = (1, 2, 4, 8, 16, 32)
MAP_BINS = 32
LIBRARY_ROWS = 2048
QUERY_ROWS = 1024


def linear_innovations(values: np.ndarray, history: np.ndarray) -> np.ndarray:
    """(channel, row): what no linear filter of the past foretells, at unit variance; 0 where unknown."""
    order = min(MAX_ORDER, int(np.quantile(history[history >= 0], 0.5)), len(history) // (10 * len(values)))
    order = max(order, 1)
    # Rows whose past crosses a gap or the start of a segment would be false innovations.
    rows = order + np.flatnonzero(history[order:] >= order)
    past = past_values(values.T, order)[rows - order]
    innovations = np.zeros_like(values)
    innovations[:, rows] = values[:, rows] - (past @ np.linalg.lstsq(past, values[:, rows].T)[0]).T
    return innovations / (innovations.std(axis=1, keepdims=True) + 1e-30)


def is_predictable(values: np.ndarray, innovations: np.ndarray) -> bool:
    """Whether like pasts are followed by like innovations, as under chaos, a cycle or a shift register."""
    longest = PAST_LENGTHS[-1]
    steps = min(values.shape[1] - longest, LIBRARY_ROWS + QUERY_ROWS)
    if steps < 2:
        return True
    library = max(steps - QUERY_ROWS, steps // 2)
    pasts = sliding_window_view(values.astype(np.float32), longest, axis=1)[:, :steps].transpose(1, 0, 2)
    following = innovations[:, longest : longest + steps].clip(-4, 4)
    following = following - following.mean(axis=1, keepdims=True)
    truth = following[:, library:]
    for guess in _guesses(pasts, following[:, :library]):
        terms, norms = guess * truth, np.linalg.norm(guess, axis=1) * np.linalg.norm(truth, axis=1)
        # A few coincidences, in a short record or of rare pulses, are no rule.
        by_accident = 4 * np.maximum(np.linalg.norm(terms, axis=1), norms / np.sqrt(truth.shape[1]))
        if (terms.sum(axis=1) > np.maximum(thresholds.PREDICTABLE_CORRELATION * norms, by_accident)).any():
            return True
    return False


def _guesses(pasts: np.ndarray, following: np.ndarray) -> Iterator[np.ndarray]:
    """What follows each later (row, channel, step) past, going by the first ones, for which that is given."""
    library = following.shape[1]
    # An average over like values of the last step sees a map through much noise.
    for last in pasts[..., -1].T:
        bins = np.digitize(last, np.quantile(last, np.linspace(0, 1, MAP_BINS + 1)[1:-1]), right=True)
        counts = np.maximum(np.bincount(bins[:library], minlength=MAP_BINS), 1)
        means = np.array([np.bincount(bins[:library], each, MAP_BINS) for each in following]) / counts
        yield means[:, bins[library:]]
    # Among equally near pasts the choice must vary, or a few rows would answer for all.
    pasts = pasts + 1e-3 * np.random.default_rng(0).random(pasts.shape, np.float32)
    for length in PAST_LENGTHS:
        known, asked = np.split(pasts[..., -length:].reshape(len(pasts), -1), [library])
        distances = asked @ (-2 * known.T)
        distances += np.sum(known**2, axis=1)
        yield following[:, distances.argmin(axis=1)]
