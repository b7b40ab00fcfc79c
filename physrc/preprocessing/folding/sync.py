"""Which samples belong to which step: from the recorded drive, or from the response to a known input."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.preprocessing.folding.averaging import Slots, nearest_means
from physrc.preprocessing.folding.clock import RATE_RANGE, Clock, busiest, lock_clock
from physrc.preprocessing.folding.onset import find_edge, find_onset, find_plays
from physrc.preprocessing.folding.recorded_drive import (
    RecordedDrive,
    driven_steps,
    find_boundary,
    read_drive,
    snapped_to_levels,
)

MIN_STEPS = 4
CLOCK_TOLERANCE = 1e-4
_BY_HAND = "or give `start`, the sample at which the first step begins"


@dataclass(frozen=True)
class Known:
    """An input that was played once or in a loop, which begins again every `cycle` steps."""

    input: np.ndarray
    cycle: int


@dataclass(frozen=True)
class Lock:
    """Row r of play p is the clock's step `steps[p, r]`. `rows` skips where a capture misses some input."""

    clock: Clock
    steps: np.ndarray
    rows: np.ndarray
    input: np.ndarray
    measured: bool
    notes: list[str] = field(default_factory=list)
    mask: np.ndarray | None = None


def lock_on_drive(
    drive: np.ndarray, slots: Slots, mask: np.ndarray | None, start: float | None, known: Known | None
) -> Lock:
    """Find the steps in a one-channel drive, and read the input from it or find a known one in it."""
    count = slots.count if mask is None else len(mask)
    found = lock_clock(drive[:, None], slots.period, count, is_drive=True)
    if found is None and start is None:
        raise PhysrcError(
            f"Cannot lock: the drive shows no steps within {RATE_RANGE:.1%} of {slots.period:g} samples. "
            f"Check samples_per_step and the input's channel, {_BY_HAND}."
        )
    clock = found or Clock(0.0, slots.period)
    clock = find_boundary(drive, clock, count, mask) if start is None else clock.starting_at(start)
    steps = _whole_steps(clock, len(drive), start)
    means, fine_mask = _drive_means(drive, clock, steps, count, mask)
    reading = read_drive(means, fine_mask)
    notes = []
    if known is not None:
        lock = _place(clock, steps, known, _known_shifts(reading, known, start))
        _check_fit(read_drive(means[lock.steps[0] - steps[0]], fine_mask).misfits, slots)
        return replace(lock, measured=found is not None, mask=mask)

    driven = driven_steps(reading)
    if driven.stop - driven.start < MIN_STEPS:
        raise PhysrcError("Cannot lock: the drive is idle nearly throughout. Capture more of the stimulus.")
    if idle := len(steps) - (driven.stop - driven.start):
        steps, reading = steps[driven], read_drive(means[driven], fine_mask)
        notes.append(f"{idle:,} idle steps at the ends were left out")
    values = reading.input
    if start is None:
        _check_fit(reading.misfits, slots)
        _check_holds(values, reading.noise, slots)
        if reading.misfits.any():
            values = np.where(reading.misfits, np.nan, values)
            notes.append(f"{reading.misfits.sum():,} steps where the drive is disturbed are holes")
    values, levels = snapped_to_levels(values, reading.noise)
    if levels:
        notes.append(f"the input has {levels} levels")
    masked = bool(np.ptp(reading.mask))
    if masked:
        notes.append(f"the input was recovered with the {'estimated' if mask is None else 'given'} mask")
    if masked and mask is None:
        mask = reading.mask.reshape(count, -1).mean(1)
    return Lock(clock, steps[None], np.arange(len(steps)), values, found is not None, notes, mask)


def lock_on_response(response: np.ndarray, slots: Slots, start: float | None, known: Known) -> Lock:
    """Find a known input's steps in a (sample, channel) response."""
    found = lock_clock(response, slots.period, slots.count)
    clock = found or Clock(0.0, slots.period)
    slots = replace(slots, period=clock.period)
    if start is not None:
        clock = clock.starting_at(start)
        return replace(
            _place(clock, _whole_steps(clock, len(response), start), known, [0]), measured=bool(found)
        )
    if found is None and CLOCK_TOLERANCE * len(response) > 0.25 * slots.period:
        raise PhysrcError(
            f"Cannot lock: the response shows no steps of {slots.period:g} samples from which to measure the "
            f"clock. Check samples_per_step and record the drive too, {_BY_HAND}."
        )
    clock = clock.starting_at(0)
    edge = find_edge(response, clock.starts(clock.steps_in(busiest(response, clock.period))), slots)
    clock = clock.shifted(edge or 0)
    steps = _whole_steps(clock, len(response), None)
    columns = nearest_means(response, clock.starts(steps), slots).reshape(len(steps), -1)
    shifts = find_plays(columns[:, :: math.ceil(columns.shape[1] / 25)], known.input, known.cycle)
    onset = None
    if shifts:
        lock = _place(clock, steps, known, shifts)
        starts, values = unbroken(lock)
        onset = find_onset(response, starts, values, slots, range(-8, 2))

    # A trace exactly as long as its input was cut to it, and a late answer is then the device's own.
    is_cut = abs(len(response) - len(known.input) * slots.period) < 1
    first = math.inf if onset is None else steps[0] + min(shifts, key=abs) + onset.slot / slots.count
    if is_cut and (onset is None or -0.02 <= first < 8):
        lock = lock_on_response(response, slots, 0.0, known)
        return replace(
            lock, notes=["the trace is as long as the input, so both were taken to begin together"]
        )
    if onset is None:
        raise PhysrcError(
            "Cannot lock: the response does not follow the given input at any shift. "
            f"Check samples_per_step and that this is the input that was played, {_BY_HAND}."
        )
    clock = clock.shifted(onset.slot * slots.length)
    shifts = [steps[0] + shift for shift in shifts]
    steps = _whole_steps(clock, len(response), None)
    lock = _place(clock, steps, known, [shift - steps[0] for shift in shifts])
    note = "each step begins where the response first answers its input"
    if not onset.is_sharp:
        note += ", which an input this smooth leaves uncertain by a step or so"
    return replace(lock, measured=found is not None, notes=[note, *lock.notes])


def drive_misfit(signal: np.ndarray, period: float, mask: np.ndarray, known: Known) -> float:
    """The share of a one-channel signal that is not the masked input: near 0 for the drive itself."""
    try:
        lock = lock_on_drive(signal, Slots(period, len(mask), 0.25), mask, None, known)
    except PhysrcError:
        return 1.0
    starts, values = (part[:4000] for part in unbroken(lock))
    means = nearest_means(signal[:, None], starts, Slots(lock.clock.period, len(mask), 0.25))
    return 1 - _agreement(means.ravel(), np.outer(values, mask).ravel(), 0) ** 2


def find_lag(response: np.ndarray, lock: Lock, slots: Slots) -> float:
    """The samples by which a response trails the steps. Whole steps of delay are left to the device.

    Only a response with edges of its own is moved later. In a smooth one a late answer may be physics.
    """
    starts, values = unbroken(lock)
    if slots.length < 1.9:
        return 0.0
    edge = find_edge(response, starts, slots)
    onset = find_onset(response, starts + (edge or 0), values, slots, range(-1, 4))
    if onset is None or not onset.is_sharp:
        return edge or 0.0
    if onset.slot >= 0:
        if edge is None:
            return 0.0
        # A deaf first node is likelier than a cable of exactly one slot.
        is_deaf = onset.slot == 1 and abs(edge) < 0.15 * slots.length
        return edge + (0 if is_deaf else onset.slot % slots.count) * slots.length
    if edge and edge > 0.5 and onset.early > 0.05:
        # Those edges may be the device's own, inside slots that were right as they stood.
        unmoved = find_onset(response, starts, values, slots, range(-1, 4))
        if unmoved is not None and unmoved.slot == 0:
            return 0.0
    if onset.early > 0.3:
        return (edge or 0) + onset.slot * slots.length
    # Only the foot of a soft edge. Of two samples that would serve alike, take the one further from it.
    return 0.0 if edge is None else edge - 0.2


def unbroken(lock: Lock) -> tuple[np.ndarray, np.ndarray]:
    """The starts and the input of the first play's longest run of consecutive steps."""
    runs = np.split(np.arange(len(lock.rows)), np.flatnonzero(np.diff(lock.steps[0]) != 1) + 1)
    run = max(runs, key=len)
    return lock.clock.starts(lock.steps[0, run]), lock.input[run]


def _whole_steps(clock: Clock, samples: int, start: float | None) -> np.ndarray:
    steps = clock.steps_in(slice(0, samples))
    steps = steps if start is None else steps[steps >= 0]
    if len(steps) < MIN_STEPS:
        raise PhysrcError(f"The trace holds only {len(steps)} whole steps. Check samples_per_step and start.")
    return steps


def _drive_means(
    drive: np.ndarray, clock: Clock, steps: np.ndarray, count: int, mask: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The drive's averages, in enough slots to tell its noise from its input, and the mask in those slots."""
    parts = max(1, min(math.ceil(8 / count), int(clock.period / count / 1.99)))
    slots = Slots(clock.period, count * parts, 0.25)
    means = nearest_means(drive[:, None], clock.starts(steps), slots)[:, 0]
    return means, None if mask is None else np.repeat(mask, parts)


def _check_fit(misfits: np.ndarray, slots: Slots) -> None:
    if misfits.mean() > 0.1:
        raise PhysrcError(
            f"Cannot lock: in {misfits.mean():.0%} of the steps of {slots.period:g} samples the drive is "
            "not one value times one mask. Check samples_per_step, and crop the trace to one unbroken play."
        )


def _check_holds(values: np.ndarray, noise: float, slots: Slots) -> None:
    """A whole fraction of the true step locks as well, and would show as an input that changes in turns."""
    changes = np.flatnonzero(np.abs(np.diff(values)) > 8 * noise + 0.1 * np.nanstd(values))
    if len(changes) >= 20 and (factor := int(np.gcd.reduce(np.diff(changes)))) > 1:
        raise PhysrcError(
            f"The drive changes only every {factor} steps of {slots.period:g} samples. "
            f"Give samples_per_step={factor * slots.period:g}, or start=0 if that is meant."
        )


def _known_shifts(reading: RecordedDrive, known: Known, start: float | None) -> list[int]:
    if start is not None:
        return [0]
    shifts = find_plays(reading.input[:, None], known.input, known.cycle)
    fullest = min(shifts, key=lambda shift: abs(2 * shift + len(known.input) - len(reading.input)), default=0)
    # The plays were found by the input's changes, whose echo may be the stronger a few steps on.
    fits = {back: _agreement(reading.input, known.input, fullest - back) for back in range(-2, 24)}
    back = max(fits, key=fits.__getitem__)
    if fits[back] < 0.9:
        raise PhysrcError(
            "Cannot lock: the recorded drive does not carry the given input. "
            "Check that the trace and the stimulus belong together, and which channel is the drive."
        )
    return [shift - back for shift in shifts or [0]]


def _agreement(read: np.ndarray, played: np.ndarray, shift: int) -> float:
    """The size of the correlation between the two, where the played input begins at row `shift`."""
    read, played = read[max(shift, 0) :], played[max(-shift, 0) :]
    pairs = np.column_stack([read[: len(played)], played[: len(read)]])
    pairs = pairs[np.isfinite(pairs).all(1)]
    return abs(float(np.corrcoef(pairs.T)[0, 1])) if len(pairs) > 2 and np.ptp(pairs, 0).all() else 0.0


def _place(clock: Clock, steps: np.ndarray, known: Known, shifts: list[int]) -> Lock:
    """The plays that begin at these of the steps: every whole one, or else the parts joined into one."""
    wanted = steps[0] + np.array(shifts)[:, None] + np.arange(len(known.input))
    held = (wanted >= steps[0]) & (wanted <= steps[-1])
    whole = held.mean(1) >= 0.98
    if whole.any():
        rows = np.flatnonzero(held[whole].all(0))
        plays = wanted[whole][:, rows]
    else:
        rows = np.flatnonzero(held.any(0))
        plays = wanted[held.argmax(0)[rows], rows][None]
    notes = [f"{len(plays)} loops of the input became repeats"] if len(plays) > 1 else []
    if len(rows) < len(known.input):
        notes.append(f"the trace holds {len(rows):,} of the input's {len(known.input):,} steps")
    return Lock(clock, plays, rows, known.input[rows], True, notes)
