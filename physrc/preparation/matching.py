"""Where a known input lies in a trace, and when the response to each step begins."""

import math

import numpy as np
from scipy import fft

from physrc.preparation.clocks import centred, finite
from physrc.preparation.slots import Slots, nearest_means

_PAST = 6
_STEPS = 4000


def find_plays(columns: np.ndarray, input: np.ndarray, cycle: int) -> list[int]:
    """The rows of (step, column) averages at which the input's first step shows, earliest first.

    A looping generator plays it again every `cycle` steps. A play that the capture cuts may begin before
    row 0. There are none if no shift fits better than chance would.
    """
    steps, rows = len(input), len(columns)
    length = fft.next_fast_len(rows + steps, real=True)
    shifts = np.arange(-steps + 1, rows)
    first, stop = np.maximum(shifts, 0), np.minimum(shifts + steps, rows)
    spectra = fft.rfft(_surprises(input), length, axis=0).conj().T
    best = np.zeros(len(shifts))
    for column in columns.T:
        changes = centred(np.diff(column, prepend=column[0]))
        energy = np.append(0, np.cumsum(changes**2))
        scale = np.sqrt(energy[stop] - energy[first] + 1e-6 * energy[-1] + 1e-300)
        scores = np.abs(fft.irfft(fft.rfft(changes, length) * spectra, length)[:, shifts]) / scale
        best = max(best, *scores, key=np.max)
    peak = int(best.argmax())
    if best[peak] < math.sqrt(2 * math.log(len(shifts) * columns.shape[1] * len(spectra))) + 1.2:
        return []
    overlaps = stop - first
    expected = best[peak] * np.sqrt(overlaps / overlaps[peak])
    loops = np.arange(peak % cycle, len(shifts), cycle)
    return shifts[loops[best[loops] > np.maximum(0.7 * expected[loops], 3)]].tolist()


def find_edge(signal: np.ndarray, starts: np.ndarray, slots: Slots) -> float | None:
    """How far after each slot's start a (sample, channel) signal's own edges lie, if it has any."""
    if slots.length < 1.9:
        return None
    count, gap = 32, max(1, round(slots.length / 16))
    grid = np.arange(count) * slots.length / count
    total = len(starts) * slots.count
    step, slot = np.divmod(
        np.random.default_rng(0).choice(total, min(total, 2**14), replace=False), slots.count
    )
    edges = starts[step] + slots.length * slot
    rows = np.clip(np.floor(edges[:, None] + grid - gap / 2).astype(np.intp), 0, len(signal) - gap - 1)
    sizes = np.abs(finite(signal[rows + gap] - signal[rows])).sum(-1)
    profile = sizes.mean(0)
    peak, trough = int(profile.argmax()), int(profile.argmin())
    error = np.std(sizes[:, peak] - sizes[:, trough]) / math.sqrt(len(sizes))
    if np.ptp(profile) <= max(6 * error, 0.1 * profile[peak]):
        return None
    # From the trough, through the half-way rise, to the peak.
    heights = (np.roll(profile, -trough) - profile[trough]) / np.ptp(profile)
    rise = int(np.argmax(heights >= 0.5))
    rise_at = rise - (heights[rise] - 0.5) / (heights[rise] - heights[rise - 1])
    top = np.flatnonzero(heights > 0.9).mean()
    # A slow tail drags the peak late and a soft edge pulls the rise early.
    edge = (trough + (rise_at + top) / 2) * slots.length / count + gap / 4
    return (edge + slots.length / 2) % slots.length - slots.length / 2


def find_onset(
    signal: np.ndarray, starts: np.ndarray, input: np.ndarray, slots: Slots, steps: range
) -> int | None:
    """The first slot, counted from `starts` and within `steps` of them, that answers its step's input.

    Each slot is judged by what the slots and inputs before it leave unexplained, which shows a faint
    beginning even in a device with a long memory.
    """
    usable = np.isfinite(input)
    middle = int(np.searchsorted(np.cumsum(usable), usable.sum() / 2))
    reach = min(_STEPS, max(200, 2**20 // slots.count))
    kept = slice(max(0, middle - reach // 2), middle + reach // 2)
    starts, powers = starts[kept], _powers(input[kept])
    rows = len(starts) - _PAST
    past = np.hstack([powers[_PAST - delay : len(powers) - delay] for delay in range(1, _PAST + 1)])
    batch = min(32, rows // 10)
    if batch < 2:
        return None
    basis = np.linalg.qr(past[:, : rows // 5])[0]
    news = powers[_PAST:] - basis @ (basis.T @ powers[_PAST:])
    sizes = np.linalg.norm(news, axis=0)
    news = np.linalg.qr(news[:, sizes > 0.02 * math.sqrt(rows)])[0]

    around = np.arange(steps.start - 1, len(starts) + steps.stop)
    extended = np.interp(around, np.arange(len(starts)), starts - slots.period * np.arange(len(starts)))
    means = nearest_means(signal, extended + slots.period * around, slots)
    onsets = []
    for channel in means.transpose(1, 0, 2):
        columns = centred(np.hstack([channel[_PAST + shift :][:rows] for shift in range(len(steps) + 1)]))
        onset = _first_answer(columns, basis, news, slots.count, batch)
        if onset is not None:
            onsets.append(onset + (steps.start - 1) * slots.count)
    return min(onsets, default=None)


def _first_answer(
    columns: np.ndarray, past: np.ndarray, news: np.ndarray, begin: int, batch: int
) -> int | None:
    columns = columns - past @ (past.T @ columns)
    strengths = np.linalg.norm(news.T @ columns, axis=0)
    chance = (math.sqrt(2 * math.log(columns.shape[1])) + 2.5) / math.sqrt(
        len(columns) - past.shape[1] - 2 * batch
    )
    for first in range(begin, columns.shape[1], batch):
        earlier = min(first, batch)
        directions, sizes = np.linalg.qr(columns[:, first - earlier : first + batch])
        shares = np.linalg.norm(news.T @ directions, axis=0)[earlier:]
        effects = shares * np.abs(np.diag(sizes))[earlier:]
        # Crosstalk and the tail of a filter reach back too, but faintly.
        answers = np.flatnonzero((shares > chance) & (effects > 0.01 * strengths.max()))
        if len(answers):
            return first + int(answers[0])
    return None


def _powers(input: np.ndarray) -> np.ndarray:
    """The input and, unless it is binary, its square: a photodiode may answer only that."""
    first = centred(input)
    first /= first.std() or 1
    second = centred(first**2)
    second -= first * np.mean(first * second)
    return np.column_stack([first, second / second.std()] if second.std() > 0.05 else [first])


def _surprises(input: np.ndarray) -> np.ndarray:
    """What each step's powers hold that the steps before do not foretell, at unit variance."""
    columns = []
    for power in _powers(input).T:
        past = np.column_stack([np.pad(power, (delay, 0))[: len(power)] for delay in range(1, _PAST + 1)])
        ridge = 1e-4 * len(power) * np.eye(_PAST) + 1e-300
        surprise = power - past @ np.linalg.solve(past.T @ past + ridge, past.T @ power)
        surprise[:_PAST] = 0
        columns.append(surprise / (surprise.std() or 1))
    return np.column_stack(columns)
