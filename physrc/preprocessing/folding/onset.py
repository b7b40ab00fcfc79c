"""Where a known input lies in a trace, and when the response to each step begins."""

import math
from typing import NamedTuple

import numpy as np
from scipy import fft

from physrc.preprocessing.folding.averaging import Slots, nearest_means
from physrc.preprocessing.folding.clock import centred, finite

_PAST = 6
_STEPS = 4000


class Onset(NamedTuple):
    """The first slot that answers, and the strongest answer before slot 0 as a share of the strongest of all.

    An input that its own past foretells blurs the onset.
    """

    slot: int
    early: float
    is_sharp: bool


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
) -> Onset | None:
    """When, within `steps` of `starts`, a (sample, channel) signal first answers each step's input.

    Each slot is judged by what the slots and inputs before it leave unexplained, which shows a faint
    beginning even in a device with a long memory.
    """
    reach = min(_STEPS, max(200, 2**20 // (slots.count * signal.shape[1])))
    first = max(0, (len(starts) - reach) // 2)
    starts, powers = starts[first : first + reach], _powers(input[first : first + reach])
    rows = len(starts) - _PAST
    if rows < 20:
        return None
    past = np.hstack([powers[_PAST - delay : len(powers) - delay] for delay in range(1, _PAST + 1)])
    past = np.linalg.qr(past[:, : rows // 5])[0]
    news = powers[_PAST:] - past @ (past.T @ powers[_PAST:])
    surprises = np.linalg.norm(news, axis=0) / math.sqrt(rows)
    news = np.linalg.qr(news[:, surprises > 0.02])[0]

    is_sharp = bool(surprises[0] > 0.5)

    around = np.arange(steps.start - 1, len(starts) + steps.stop)
    extended = np.interp(around, np.arange(len(starts)), starts - slots.period * np.arange(len(starts)))
    onsets = []
    for means in nearest_means(signal, extended + slots.period * around, slots).transpose(1, 0, 2):
        columns = centred(np.hstack([means[_PAST + shift :][:rows] for shift in range(len(steps) + 1)]))
        columns -= past @ (past.T @ columns)
        strengths = np.linalg.norm(news.T @ columns, axis=0)
        found = _first_answer(columns, news, slots.count, 0.01 * strengths.max())
        if found is not None:
            # With one slot, the foot of a soft edge would move the start by a whole step.
            found += (
                is_sharp and slots.count == 1 and strengths[found] < 0.1 * strengths[found : found + 2].max()
            )
            zero = (1 - steps.start) * slots.count
            early = strengths[found:zero].max(initial=0) / strengths.max()
            onsets.append(Onset(int(found - zero), early, is_sharp))
    return min(onsets, default=None)


def _first_answer(columns: np.ndarray, news: np.ndarray, begin: int, faintest: float) -> int | None:
    """Crosstalk and the tail of a filter reach back too, so an effect below `faintest` is no answer."""
    rows, count = columns.shape
    batch = min(32, rows // 10)
    chance = (math.sqrt(2 * math.log(count)) + 2.5) / math.sqrt(rows - min(2 * _PAST, rows // 5) - 2 * batch)
    for first in range(begin, count, batch):
        earlier = min(first, batch)
        directions, sizes = np.linalg.qr(columns[:, first - earlier : first + batch])
        shares = np.linalg.norm(news.T @ directions, axis=0)[earlier:]
        answers = np.flatnonzero((shares > chance) & (shares * np.abs(np.diag(sizes))[earlier:] > faintest))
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
