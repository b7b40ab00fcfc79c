"""From a scope's trace to one reading for each level that was played."""

from dataclasses import dataclass

import numpy as np
from physrc_drivers.interfaces import Glitch, InstrumentError, Trace

from physrc.numerics.offsets import find_offset
from physrc.preprocessing.folding.averaging import Slots, nearest_means
from physrc.preprocessing.folding.clock import lock_clock
from physrc.preprocessing.folding.missing import zero_missing
from physrc.preprocessing.folding.thresholds import CLOCK_TOLERANCE

MIN_SAMPLES = 3
MIN_GAIN, MAX_GAIN = 0.8, 1.1
MIN_AGREEMENT = 0.9
# So many jumps find the waveform in a capture: enough to be sure, and too few for a clock's error to blur.
_SOUGHT_JUMPS = 500


@dataclass(frozen=True)
class Levels:
    """Each node's reading for each level, and whether any of its samples was clipped."""

    values: np.ndarray  # (level, node)
    clipped: np.ndarray  # (level, node)


def fold_levels(trace: Trace, sent: np.ndarray, rate: float) -> Levels:
    """Average the settled part of each level. A measured drive gives the timing, and is checked too."""
    period = 1 / (rate * trace.interval)
    if period < MIN_SAMPLES:
        raise InstrumentError(
            f"The scope took {period:.2g} samples of each level, and {MIN_SAMPLES} are needed. "
            "Shorten stimulus.block, or lower stimulus.rate."
        )
    # The end of a level is left out too, so that a small error of timing lets in nothing of the next.
    slots = Slots(0.95 * period - 0.5, 1, trace.guard)
    starts = _measure_period(trace, period, len(sent)) * np.arange(len(sent))
    if trace.drive is None:
        # Sample i covers i to i + 1.
        starts += 0.5 - trace.start / trace.interval
    else:
        starts = _find_in_drive(trace.drive, sent, starts)
        _check_drive(nearest_means(trace.drive[:, None], starts, slots).ravel(), sent)
    starts += trace.delay / trace.interval
    if not slots.fit_in(starts, len(trace.values) - 1).all():
        raise Glitch("The scope's capture does not span the whole waveform. Check the trigger's cable.")
    values = _means(trace.values, starts, slots)
    clipped = _means(trace.clipped.astype(np.float32), starts, slots) if trace.clipped.any() else 0 * values
    return Levels(values, clipped > 0)


def _means(signal: np.ndarray, starts: np.ndarray, slots: Slots) -> np.ndarray:
    """Blends the two nearest windows. Unlike a choice made from the data, that is the same in every block."""
    share = (starts + slots.lead) % 1
    early, late = (nearest_means(signal, starts - share + shift, slots)[..., 0] for shift in (0, 1))
    return early + share[:, None] * (late - early)


def _measure_period(trace: Trace, period: float, count: int) -> float:
    worst_drift = count * CLOCK_TOLERANCE
    if trace.shares_clock or worst_drift < 0.05:
        return period
    if clock := lock_clock(trace.values if trace.drive is None else trace.drive[:, None], period, 1):
        return clock.period
    if trace.drive is None and worst_drift > 0.1:
        raise InstrumentError(
            "The nodes show no steps from which to measure the generator's clock. Record the drive too "
            "(digitiser.drive), or join the 10 MHz references and set digitiser.shares_clock = true."
        )
    return period


def _find_in_drive(drive: np.ndarray, sent: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The levels are known exactly, so their jumps are simply looked for."""
    # changes[i] is the jump at position i, between samples i - 1 and i.
    changes, jumps = zero_missing(np.diff(drive, prepend=drive[0])), np.diff(sent, prepend=sent[0])
    sought = np.flatnonzero(jumps)[:_SOUGHT_JUMPS]
    # Each jump is spread over its neighbours, since it may fall on either side of a sample.
    first = np.convolve(np.bincount(np.rint(starts[sought]).astype(int), jumps[sought]), [1, 2, 1])[1:]
    room = max(1, len(drive) - int(starts[-1]))
    starts = starts + find_offset(first, changes, np.arange(room), either_sign=True).offset
    starts = _align_whole_levels(drive, sent, starts)
    # The centre of all the edges gives the last fraction of a sample.
    reach = max(1, min(int((starts[1] - starts[0]) / 4), 8))
    near = np.rint(starts).astype(int)[:, None] + np.arange(-reach, reach + 1)
    weights = changes.take(near, mode="clip") * jumps[:, None]
    return starts + np.clip(np.sum(weights * (near - starts[:, None])) / (weights.sum() or 1), -reach, reach)


def _align_whole_levels(drive: np.ndarray, sent: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Under a mask, an input of one sign makes all steps look alike. Only the whole play tells them apart."""
    period = starts[1] - starts[0]
    before = int(starts[0] / period)
    middles = np.arange(starts[0] + (0.5 - before) * period, len(drive), period)
    jumps, changes = np.diff(sent), zero_missing(np.diff(drive[middles.astype(int)]))
    shifts = np.arange(max(len(changes) - len(jumps), before) + 1)
    return starts + (find_offset(jumps, changes, shifts, either_sign=True).offset - before) * period


def _check_drive(measured: np.ndarray, sent: np.ndarray) -> None:
    """Stop where the device gets much more or much less than was sent, as it does with the wrong load."""
    (sent_power, shared), (_, measured_power) = np.cov(sent, np.where(np.isfinite(measured), measured, sent))
    if not shared**2 > MIN_AGREEMENT * sent_power * measured_power:
        raise Glitch(
            "The scope's drive channel does not show what was played. "
            "Check digitiser.drive, its cable, and the trigger."
        )
    gain = shared / sent_power
    if not MIN_GAIN <= gain <= MAX_GAIN:
        raise InstrumentError(
            f"The drive measures {gain:.2f} times what was sent. Set source.load to the resistance that the "
            "generator really drives, and check the scope's probe factor and termination."
        )
