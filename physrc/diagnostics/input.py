"""What kind of input drove the device: one that loops, a few tones, or one whose steps are correlated."""

from dataclasses import dataclass, replace
from enum import Enum

import numpy as np
from scipy.special import ndtri

from physrc.diagnostics import thresholds
from physrc.numerics.correlation import run_sums
from physrc.numerics.record import Record
from physrc.numerics.targets import Run

LOOP_PROBES = 48
TONE_BINS = 8
MIN_CYCLES = 3
MAX_CORRELATION_LAG = 256


class InputKind(Enum):
    """Whether the input's steps are independent, depend on each other, trace out a wave, or are absent."""

    INDEPENDENT = "independent"
    CORRELATED = "correlated"
    PERIODIC = "periodic"
    NONE = "none"


@dataclass(frozen=True)
class Loop:
    """The rows in which the input comes round again, and its period in steps."""

    rows: slice
    period: int

    @property
    def starts(self) -> np.ndarray:
        """The first row of each whole pass. Of four or more, the first is left to the start-up."""
        passes = (self.rows.stop - self.rows.start) // self.period
        return self.rows.start + np.arange(passes >= 4, passes) * self.period


def standardize(input: np.ndarray) -> np.ndarray:
    """Each column with a mean of 0 and a variance of 1, apart from its missing values."""
    return (input - np.nanmean(input, axis=0)) / (np.nanstd(input, axis=0) + 1e-300)


def winsorize(values: np.ndarray, axis: int) -> np.ndarray:
    """Standardised values, bounded at 4 standard deviations so that no few samples decide a test."""
    values = values.clip(-4, 4)
    # Under a heavy tail a few samples held all the variance, and bounding them once is not enough.
    for _ in range(8):
        std = values.std(axis=axis, keepdims=True)
        if (std[std > 0] > 0.9).all():
            break
        values = ((values - values.mean(axis=axis, keepdims=True)) / np.where(std > 0, std, 1)).clip(-4, 4)
    return values


def tonal_channels(input: np.ndarray) -> np.ndarray:
    """Which channels are little more than a sine or two."""
    peaks = np.sort(_power_shares(input[: 2**16])[:, MIN_CYCLES:], axis=1)[:, -TONE_BINS:]
    return peaks.sum(axis=1) > thresholds.TONAL_SHARE


def barely_swings(input: np.ndarray) -> bool:
    """Whether the input is only a ramp or a few slow swings, which any drift would resemble."""
    coarse = input[:: -(-len(input) // 2**16)]
    return bool(np.all(_power_shares(coarse)[:, : 2 * MIN_CYCLES + 1].sum(axis=1) > thresholds.SLOW_SHARE))


def _power_shares(input: np.ndarray) -> np.ndarray:
    """(channel, cycles in the record)"""
    values = np.nan_to_num(standardize(input))
    power = np.abs(np.fft.rfft(values.T * np.hanning(len(values)))) ** 2
    return power / (power.sum(axis=1, keepdims=True) + 1e-300)


def find_loop(input: np.ndarray) -> Loop | None:
    """The rows between any opening and closing rest, and the shortest period with which they recur."""
    rests = 1 + np.flatnonzero((np.diff(input, axis=0) != 0).any(axis=1))[[0, -1]]
    for rows in (slice(0, len(input)), slice(int(rests[0]), int(rests[1]))):
        if rows.stop - rows.start > len(input) / 4 and (period := _period(input[rows])):
            return Loop(rows, period)
    return None


def _period(input: np.ndarray) -> int | None:
    """A period counts if it holds for at least a fifth of the steps."""
    values = standardize(input)
    overlap = len(values) // 5
    # The largest values rule out the most periods.
    probes = np.argsort(-np.nan_to_num(np.abs(values[: min(overlap, 4096), 0])), kind="stable")[:LOOP_PROBES]
    periods = np.arange(1, len(values) - overlap + 1)
    for probe in probes:
        periods = periods[~(np.abs(values[probe + periods] - values[probe]) > 1.2).any(axis=1)]
    # A smooth input nearly meets itself by accident, so the allowance shrinks with the size of its steps.
    allowed = np.clip(np.nanmean(np.diff(values, axis=0) ** 2) / 8, *thresholds.LOOP_MISMATCH)
    # It also resembles itself a step later without looping, so the first cluster does not count.
    for cluster in np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1)[:32]:
        if len(cluster) and cluster[0] > 1:
            tried = cluster[np.argsort(np.abs(cluster - np.median(cluster)))[:32]]
            mismatches = [np.nanmean((values[period:] - values[:-period]) ** 2) for period in tried]
            if np.nanmin(mismatches) < allowed:
                return int(tried[np.nanargmin(mismatches)])
    return None


def passes_as_repeats(record: Record, loop: Loop) -> Record:
    """The record with each pass of its loop as a repeat."""
    starts, period = loop.starts, loop.period

    def read(rows: slice) -> np.ndarray:
        return np.concatenate([record.read(slice(start + rows.start, start + rows.stop)) for start in starts])

    def periods(values: np.ndarray) -> np.ndarray:
        return values[starts[0] : starts[-1] + period].reshape(len(starts), period, *values.shape[1:])

    inputs = periods(record.input)
    known = np.isfinite(inputs).sum(axis=0)
    input = np.where(known, np.nansum(inputs, axis=0) / np.maximum(known, 1), np.nan)
    position = np.minimum(periods(record.position).min(axis=0), np.arange(period))
    return replace(record, read=read, repeats=record.repeats * len(starts), input=input, position=position)


def strongest_dependence(input: np.ndarray) -> tuple[float, int] | None:
    """The largest significant correlation between two steps or channels, and its lag.

    Magnitudes are compared too, since steps can be uncorrelated and still depend on each other.
    """
    steps, channels = input.shape
    values = winsorize(np.nan_to_num(standardize(input)), axis=0)
    magnitudes = np.abs(values) - np.abs(values).mean(axis=0)
    features = np.stack([values - values.mean(axis=0), magnitudes], axis=2)
    features /= np.maximum(features.std(axis=0), 1e-3)
    lags = min(MAX_CORRELATION_LAG, steps // 8)
    # The kernel takes the two features as a channel's first and second polynomials.
    table = np.insert(features.transpose(1, 2, 0), 0, 1, axis=1)
    runs: list[Run] = [(((0, channel, kind),), lags + 1) for channel in range(channels) for kind in (1, 2)]
    sums = run_sums(np.ascontiguousarray(table), runs, features.reshape(steps, -1))
    correlation = np.abs(sums / steps).reshape(channels, 2, lags + 1, channels, 2).max(axis=(1, 4))
    correlation[np.arange(channels), 0, np.arange(channels)] = 0
    by_lag = correlation.max(axis=(0, 2))
    levels = thresholds.FALSE_CORRELATION / (8 * channels**2 * np.maximum(np.arange(lags + 1), 1) ** 2)
    significant = by_lag * (by_lag * np.sqrt(steps) > -ndtri(levels))
    return (float(significant.max()), int(significant.argmax())) if significant.any() else None
