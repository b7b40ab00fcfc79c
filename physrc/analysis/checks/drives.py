"""What kind of input drove the device: one that loops, a few tones, or one whose steps are correlated."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from physrc.analysis.numerics.kernel import run_sums
from physrc.analysis.numerics.records import Record

# Two passes of a measured drive count as the same if they differ by less than this share of its variance.
LOOP_MISMATCH = 0.02
LOOP_PROBES = 48
TONE_BINS = 8
FALSE_CORRELATION = 1e-4
MAX_CORRELATION_LAG = 256


def standardized(input: np.ndarray) -> np.ndarray:
    return (input - np.nanmean(input, axis=0)) / np.nanstd(input, axis=0)


def is_tonal(input: np.ndarray) -> bool:
    """Whether some channel is little more than a sine or two."""
    values = np.nan_to_num(standardized(input[: 2**16]))
    power = np.sort(np.abs(np.fft.rfft(values.T * np.hanning(len(values)))) ** 2, axis=1)
    return bool((power[:, -TONE_BINS:].sum(axis=1) > 0.99 * power.sum(axis=1)).any())


def loop_period(input: np.ndarray) -> int | None:
    """The shortest period after which the input comes round again, for at least a fifth of the record."""
    values = standardized(input)
    overlap = len(values) // 5
    # The largest values rule out the most periods. The opening may be a rest, so it comes last.
    probes = np.argsort(-np.nan_to_num(np.abs(values[: min(overlap, 4096), 0])), kind="stable")[:LOOP_PROBES]
    periods = np.arange(1, len(values) - overlap + 1)
    for probe in probes:
        periods = periods[~(np.abs(values[probe + periods] - values[probe]) > 0.7).any(axis=1)]
    # A smooth input resembles itself a step later without looping, so the first cluster does not count.
    for cluster in np.split(periods, np.flatnonzero(np.diff(periods) > 1) + 1)[:32]:
        if len(cluster) and cluster[0] > 1:
            tried = cluster[np.argsort(np.abs(cluster - np.median(cluster)))[:32]]
            mismatches = [np.nanmean((values[period:] - values[:-period]) ** 2) for period in tried]
            if np.nanmin(mismatches) < LOOP_MISMATCH:
                return int(tried[np.nanargmin(mismatches)])
    return None


def unlooped(record: Record, period: int) -> Record:
    """The record with its whole periods as plays. Of four or more, the first is left to the start-up."""
    whole = record.steps // period
    starts = np.arange(whole >= 4, whole) * period

    def read(rows: slice) -> np.ndarray:
        return np.concatenate([record.read(slice(start + rows.start, start + rows.stop)) for start in starts])

    def periods(values: np.ndarray) -> np.ndarray:
        return values[starts[0] : whole * period].reshape(len(starts), period, *values.shape[1:])

    inputs = periods(record.input)
    known = np.isfinite(inputs).sum(axis=0)
    input = np.where(known, np.nansum(inputs, axis=0) / np.maximum(known, 1), np.nan)
    position = np.minimum(periods(record.position).min(axis=0), np.arange(period))
    return replace(record, read=read, plays=record.plays * len(starts), input=input, position=position)


def strongest_dependence(input: np.ndarray) -> tuple[float, int] | None:
    """The largest significant correlation between two steps or channels, and its lag.

    Magnitudes are compared too, since steps can be uncorrelated and still depend on each other.
    """
    steps, channels = input.shape
    values = np.nan_to_num(standardized(input)).clip(-4, 4)
    magnitudes = np.abs(values) - np.abs(values).mean(axis=0)
    features = np.stack([values - values.mean(axis=0), magnitudes], axis=2)
    features /= np.maximum(features.std(axis=0), 1e-3)
    lags = min(MAX_CORRELATION_LAG, steps // 8)
    runs = [(((0, channel, kind),), lags + 1) for channel in range(channels) for kind in (0, 1)]
    sums = run_sums(features.transpose(1, 2, 0), list(runs), features.reshape(steps, -1))
    correlation = np.abs(sums / steps).reshape(channels, 2, lags + 1, channels, 2).max(axis=(1, 4))
    correlation[np.arange(channels), 0, np.arange(channels)] = 0
    by_lag = correlation.max(axis=(0, 2))
    levels = FALSE_CORRELATION / (8 * channels**2 * np.maximum(np.arange(lags + 1), 1) ** 2)
    significant = by_lag * (by_lag * np.sqrt(steps) > -ndtri(levels))
    return (float(significant.max()), int(significant.argmax())) if significant.any() else None
