"""The average inside each virtual node's slot. Every average takes the same number of samples."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.preprocessing.folding.slot_weights import REACH, Kernels, box, choose_kernels

_BLOCK = 2**19
# Offsets below this share of a sample are not worth an interpolation.
_STEADY = 0.02


@dataclass(frozen=True)
class Slots:
    """A step of `period` samples, cut into `count` slots whose first `guard` share is left to settle."""

    period: float
    count: int
    guard: float

    @property
    def length(self) -> float:
        return self.period / self.count

    @cached_property
    def used(self) -> int:
        """The samples in each average. The allowance keeps a clock's error from costing one."""
        return max(1, math.floor(self._span[1] - self._span[0] + min(0.1, 0.003 * self.length)))

    @cached_property
    def lead(self) -> float:
        """From the slot's start to the average's."""
        return float(np.clip((sum(self._span) - self.used) / 2, 0, max(0, self.length - self.used)))

    @property
    def _span(self) -> tuple[float, float]:
        # The sample that straddles the slot's end holds some of the next node.
        spare = min(self.guard * self.length, max(0, self.length - 1) / 2)
        return self.guard * self.length if self.length >= 2 else spare, self.length - min(0.5, spare)

    def windows(self, starts: np.ndarray) -> np.ndarray:
        """Where each average begins, as (..., step, slot)."""
        return starts[..., None] + (self.lead + self.length * np.arange(self.count))

    def fit_in(self, starts: np.ndarray, samples: int) -> np.ndarray:
        """Which steps have all their averages within the trace."""
        last = starts + self.lead + self.length * (self.count - 1) + self.used
        return (starts + self.lead >= -0.5) & (last < samples + 0.5 - 3 * _STEADY)


def nearest_means(signal: np.ndarray, starts: np.ndarray, slots: Slots) -> np.ndarray:
    """The plain mean of the samples nearest to each window of a (sample, channel) signal."""
    return _means(signal, starts, slots, box(slots.used))


def slot_means(plays: list[np.ndarray], starts: np.ndarray, slots: Slots) -> tuple[np.ndarray, str]:
    """Averages as (play, step, channel, slot), and how samples were interpolated, if they were.

    Each play is a (sample, channel) signal, and `starts` is (play, step).
    """
    channels = slice(None, None, math.ceil(plays[0].shape[1] / 2))
    per_step = len(plays) * slots.count * (slots.used + 2 * REACH) * min(2, plays[0].shape[1])
    picks = np.random.default_rng(0).permutation(starts.shape[1])[: max(32, 2**19 // per_step)]
    windows = slots.windows(starts[:, picks])
    turn = np.angle(np.exp(2j * np.pi * windows).mean()) / (2 * np.pi)
    if np.abs((windows - turn + 0.5) % 1 - 0.5).max() < _STEADY:
        # Halfway between two samples, the later has settled further.
        starts = starts + (math.floor(turn + 0.5 + 2 * _STEADY) - turn)
        kernels = replace(box(slots.used), name="")
    else:
        rows = np.floor(windows + 0.5).astype(np.intp)[..., None] + np.arange(-REACH, slots.used + REACH)
        taps = [
            play[:, channels][np.clip(at, 0, len(play) - 1)] for play, at in zip(plays, rows, strict=True)
        ]
        kernels = choose_kernels(np.swapaxes(taps, -1, -2), windows)
    shape = (*starts.shape, plays[0].shape[1], slots.count)
    means = np.empty(shape, np.result_type(plays[0], np.float32))
    for play, at, out in zip(plays, starts, means, strict=True):
        _means(play, at, slots, kernels, out)
    return means, kernels.name


def _means(
    signal: np.ndarray, starts: np.ndarray, slots: Slots, kernels: Kernels, out: np.ndarray | None = None
) -> np.ndarray:
    out = np.empty((len(starts), signal.shape[1], slots.count)) if out is None else out
    width = kernels.width
    reach = (width - slots.used) // 2
    for steps in _blocks(starts, slots.period, _BLOCK // (slots.count * width * signal.shape[1])):
        windows = slots.windows(starts[steps])
        firsts = np.floor(windows + 0.5).astype(np.intp) - reach
        piece = _padded(signal, int(firsts.min()), int(firsts.max()) + width)
        taps = sliding_window_view(piece, width, axis=0)[firsts - firsts.min()]
        if not np.isfinite(piece).all():
            taps = _bridged(taps, reach)
        out[steps] = kernels.apply(taps, windows).transpose(0, 2, 1)
    return out


def _blocks(starts: np.ndarray, period: float, size: int) -> Iterator[slice]:
    """Runs of neighbouring steps, none longer than `size`."""
    jumps = np.flatnonzero(~(np.abs(np.diff(starts)) < 2 * period)) + 1
    for first, stop in zip([0, *jumps], [*jumps, len(starts)], strict=True):
        for begin in range(first, stop, max(1, size)):
            yield slice(begin, min(begin + max(1, size), stop))


def _padded(signal: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Rows `first` to `stop`, with holes where the signal has none."""
    if first >= 0 and stop <= len(signal):
        return signal[first:stop]
    rows = np.arange(first, stop)
    return np.where(((rows >= 0) & (rows < len(signal)))[:, None], signal.take(rows, 0, mode="clip"), np.nan)


def _bridged(taps: np.ndarray, reach: int) -> np.ndarray:
    """A hole spoils only the slot that it lies in: its neighbours see their own mean there."""
    taps = np.where(np.isfinite(taps), taps, np.nan)
    return np.where(np.isnan(taps), taps[..., reach : taps.shape[-1] - reach].mean(-1, keepdims=True), taps)
