"""Other waveforms with the phase of a periodic input."""

from collections.abc import Callable

import numpy as np

from physrc.tasks.input_channel import InputChannel

# Functions of the phase in cycles, which is 0 where the input rises through its middle.
WAVEFORMS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "square": lambda phase: 1 - 2 * np.floor(2 * phase),
    "triangle": lambda phase: 1 - 4 * np.abs((phase + 0.25) % 1 - 0.5),
    "sawtooth": lambda phase: 2 * phase - 1,
    "cosine": lambda phase: np.cos(2 * np.pi * phase),
    "double": lambda phase: np.sin(4 * np.pi * phase),
}
# Of the amplitude: how far the input must swing for a crossing to count, so that noise makes none.
HYSTERESIS = 0.4
# Of the input's variance: how much its phase must explain for it to be a periodic wave.
PERIODIC_SHARE = 0.95
PHASE_BINS = 50


def phase_of(drive: InputChannel) -> np.ndarray | None:
    """Each step's phase, from 0 to 1, or None if the input is not a periodic wave."""
    low, high = np.nanquantile(drive.unit, [0.01, 0.99], method="nearest")
    if low == high:
        return None
    wave = (2 * drive.unit - low - high) / (high - low)
    phase = np.full(len(wave), np.nan)
    for segment in drive.segments:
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
    swings = np.flatnonzero(np.abs(wave) > HYSTERESIS)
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
    return bool(np.var(wave - shape[bins]) <= (1 - PERIODIC_SHARE) * np.var(wave))
