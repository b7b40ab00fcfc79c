"""Where one signal lies within another, and what a signal's own past does not predict."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft


class Match(NamedTuple):
    """The best offset, the correlation coefficient over the rows that overlap there, and their number."""

    offset: int
    correlation: float
    overlap: int


def cross_correlate(reference: np.ndarray, signal: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sum of reference[i] × signal[i + offset] over i, as (offset, ...).

    Time is the first axis, the lengths may differ, and other axes broadcast. Nothing wraps round, and
    the values must be finite. A positive offset means that the signal is late.
    """
    reach = max(len(reference) + max(int(offsets.max()), 0), len(signal) - min(int(offsets.min()), 0))
    length = fft.next_fast_len(reach, real=True)
    products = fft.rfft(reference, length, axis=0).conj() * fft.rfft(signal, length, axis=0)
    return fft.irfft(products, length, axis=0)[offsets % length]


def find_offset(
    reference: np.ndarray, signal: np.ndarray, offsets: np.ndarray, *, either_sign: bool = False
) -> Match:
    """The one of `offsets` at which two (time[, column]) signals of zero mean agree best, over all columns.

    The caller judges the match: by chance it is about 1 / √(independent rows in the overlap).
    """
    sums = cross_correlate(reference, signal, offsets).reshape(len(offsets), -1).sum(1)
    best = int((np.abs(sums) if either_sign else sums).argmax())
    offset = int(offsets[best])
    first, second = reference[max(-offset, 0) :], signal[max(offset, 0) :]
    overlap = min(len(first), len(second))
    scale = np.linalg.norm(first[:overlap]) * np.linalg.norm(second[:overlap])
    return Match(offset, float(sums[best] / scale) if scale else 0.0, overlap)


def past_values(values: np.ndarray, order: int) -> np.ndarray:
    """For each row of (time, column) values from row `order` on, the `order` rows before it, newest first."""
    windows = sliding_window_view(values[:-1], order, axis=0)[..., ::-1]
    return windows.transpose(0, 2, 1).reshape(len(windows), -1)


def prewhiten(values: np.ndarray, order: int, *, ridge: float = 0.0) -> np.ndarray:
    """The innovations of finite (time[, column]) values of zero mean: what an autoregression leaves.

    Each column is predicted from the last `order` rows of all columns. The first `order` rows are zero.
    The innovations keep the values' scale, so their size says how predictable the values are. `ridge` is
    the variance of an imagined white noise, below which the spectrum is not lifted.
    """
    columns = values.reshape(len(values), -1).astype(np.float64, copy=False)
    innovations = np.zeros_like(columns)
    if len(columns) > order:
        past, present = past_values(columns, order), columns[order:]
        penalty = np.sqrt(ridge * len(past)) * np.eye(past.shape[1])
        weights = np.linalg.lstsq(np.vstack([past, penalty]), np.pad(present, ((0, len(penalty)), (0, 0))))[0]
        innovations[order:] = present - past @ weights
    return innovations.reshape(values.shape)
