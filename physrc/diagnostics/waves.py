"""The phase of a periodic input: a sine, a square wave or any other shape."""

import numpy as np

from physrc.diagnostics import thresholds
from physrc.numerics.record import segment_slices

PHASE_BINS = 50


def find_phase(values: np.ndarray, position: np.ndarray) -> np.ndarray | None:
    """Each step's phase, from 0 to 1, or None if the input is not a periodic wave."""
    low, high = np.nanquantile(values, [0.01, 0.99], method="nearest")
    if low == high:
        return None
    wave = (2 * values - low - high) / (high - low)
    phase = np.full(len(wave), np.nan)
    for segment in segment_slices(position):
        crossings = _rising_crossings(wave[segment])
        periods = np.diff(crossings)
        if len(periods) == 0:
            continue
        if periods.std() > 0.1 * periods.mean():
            return None
        ends = np.concatenate([[crossings[0] - periods[0]], crossings, [crossings[-1] + periods[-1]]])
        cycles = np.interp(np.arange(len(wave[segment])), ends, np.arange(len(ends)), np.nan, np.nan)
        # Rounding puts a step that lies on an edge of the square wave on the same side in every cycle.
        phase[segment] = np.round(cycles, 6) % 1
    return phase if _follows(wave, phase) else None


def _rising_crossings(wave: np.ndarray) -> np.ndarray:
    steps = np.flatnonzero(np.isfinite(wave))
    wave = wave[steps]
    swings = np.flatnonzero(np.abs(wave) > thresholds.HYSTERESIS)
    risen = swings[1:][np.diff(np.sign(wave[swings])) > 0]
    ups = np.flatnonzero((wave[:-1] < 0) & (wave[1:] >= 0))
    before = ups[np.searchsorted(ups, risen) - 1]
    return steps[before] + np.diff(steps)[before] * wave[before] / (wave[before] - wave[before + 1])


def _follows(wave: np.ndarray, phase: np.ndarray) -> bool:
    known = np.isfinite(wave + phase)
    if known.mean() < 0.5:
        return False
    wave, bins = wave[known], (phase[known] * min(PHASE_BINS, known.sum() // 4)).astype(int)
    shape = np.bincount(bins, wave) / np.maximum(np.bincount(bins), 1)
    return bool(np.var(wave - shape[bins]) <= (1 - thresholds.PERIODIC_SHARE) * np.var(wave))
