"""The average inside each virtual node's slot.

Every average takes the same number of samples, and every interpolation passes all frequencies alike, so
the noise in a node does not depend on where its slot falls between samples.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physrc.preparation.clocks import centred, finite

_REACH = 8
_PHASES = 512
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
        return (starts + self.lead >= -0.5) & (last < samples + 0.5 + 2 * _STEADY)


def nearest_means(signal: np.ndarray, starts: np.ndarray, slots: Slots) -> np.ndarray:
    """The plain mean of the samples nearest to each window of a (sample, channel) signal."""
    return _means(signal, starts, slots, _box(slots.used, 0)[None])


def slot_means(plays: list[np.ndarray], starts: np.ndarray, slots: Slots) -> tuple[np.ndarray, str]:
    """Averages as (play, step, channel, slot), and how they were taken.

    Each play is a (sample, channel) signal, and `starts` is (play, step).
    """
    picks = np.unique(np.linspace(0, starts.shape[1] - 1, max(64, 2**16 // slots.count)).astype(int))
    windows = slots.windows(starts[:, picks])
    turn = np.angle(np.exp(2j * np.pi * windows).mean()) / (2 * np.pi)
    if np.abs((windows - turn + 0.5) % 1 - 0.5).max() < _STEADY:
        # Halfway between two samples, the later has settled further.
        starts = starts + (math.floor(turn + 0.5 + 2 * _STEADY) - turn)
        kernels, method = _box(slots.used, 0)[None], "whole samples"
    else:
        taps = np.stack([_taps_at(play, at, slots) for play, at in zip(plays, windows, strict=True)])
        if _is_flat(taps[0], slots):
            kernels, method = np.tile(_box(slots.used, _REACH), (_PHASES, 1)), "nearest samples"
        else:
            kernels, method = _sinc_kernels(slots.used), "sinc interpolation"
        if len(plays) > 1 and (correction := _equalizer(taps, _phase(windows), kernels)) is not None:
            kernels, method = kernels + correction, f"{method}, equalised between repeats"
    shape = (*starts.shape, plays[0].shape[1], slots.count)
    means = np.empty(shape, np.result_type(plays[0], np.float32))
    for play, at, out in zip(plays, starts, means, strict=True):
        _means(play, at, slots, kernels, out)
    return means, method


def _box(used: int, reach: int) -> np.ndarray:
    return np.pad(np.full(used, 1 / used), reach)


def _phase(windows: np.ndarray) -> np.ndarray:
    """Which of the kernels suits a window's offset from the nearest sample."""
    return np.minimum(((windows + 0.5) % 1 * _PHASES).astype(np.intp), _PHASES - 1)


def _offsets() -> np.ndarray:
    return (np.arange(_PHASES) + 0.5) / _PHASES - 0.5


def _sinc_kernels(used: int) -> np.ndarray:
    distance = np.arange(-_REACH, _REACH + 1) - _offsets()[:, None]
    delays = np.sinc(distance) * np.i0(5 * np.sqrt(1 - (distance / (_REACH + 0.5)) ** 2))
    return np.array([np.convolve(delay / delay.sum(), _box(used, 0)) for delay in delays])


def _means(
    signal: np.ndarray, starts: np.ndarray, slots: Slots, kernels: np.ndarray, out: np.ndarray | None = None
) -> np.ndarray:
    out = np.empty((len(starts), signal.shape[1], slots.count)) if out is None else out
    width = kernels.shape[1]
    reach = (width - slots.used) // 2
    for steps in _blocks(starts, slots.period, _BLOCK // (slots.count * width * signal.shape[1])):
        windows = slots.windows(starts[steps])
        firsts = np.floor(windows + 0.5).astype(np.intp) - reach
        piece = _padded(signal, int(firsts.min()), int(firsts.max()) + width)
        taps = sliding_window_view(piece, width, axis=0)[firsts - firsts.min()]
        if not np.isfinite(piece).all():
            taps = _bridged(taps, reach)
        if len(kernels) == 1:
            means = taps @ kernels[0]
        else:
            means = np.einsum("snct,snt->snc", taps, kernels[_phase(windows)])
        out[steps] = means.transpose(0, 2, 1)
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


def _taps_at(signal: np.ndarray, windows: np.ndarray, slots: Slots) -> np.ndarray:
    """The samples around some windows, as (step, slot, channel, tap), for a few of the channels."""
    reach = np.arange(-_REACH, slots.used + _REACH)
    windows = windows[: max(16, 2**21 // (slots.count * len(reach)))]
    rows = np.clip(np.floor(windows + 0.5).astype(np.intp)[..., None] + reach, 0, len(signal) - 1)
    return np.moveaxis(signal[:, :: max(1, signal.shape[1] // 2)][rows], -1, -2)


def _is_flat(taps: np.ndarray, slots: Slots) -> bool:
    """Whether slots hold still between sharp edges, around which an interpolation would ring."""

    def change(first: int, last: int) -> float:
        return float(np.mean(centred(taps[..., last] - taps[..., first]) ** 2))

    first, last = _REACH, _REACH + slots.used - 1
    jump = min(round(slots.length), _REACH)
    if slots.used > 1:
        return change(first, last) < 0.03 * change(first - jump, last)
    # One of the two samples beside a lone one shares its slot.
    sides = np.abs(finite(taps[..., [first - 1, first + 1]] - taps[..., [first]]))
    return slots.length < 1.5 or float(np.mean(sides.min(-1) ** 2)) < 0.015 * change(first - jump, first)


def _equalizer(taps: np.ndarray, phases: np.ndarray, kernels: np.ndarray) -> np.ndarray | None:
    """The change to each phase's kernel that makes the plays agree best, if it matters.

    A trace with sharp corners is not band-limited, so no fixed interpolation is exact. The change averages
    to zero over the phases in use, so it cannot filter noise away; it can only cancel what the phase adds.
    """
    phases = phases[:, : taps.shape[1]]
    usable = np.isfinite(taps).all((0, 2, 3, 4))
    thinning = max(1, taps[:, usable, :, :, 0].size // 2**15)
    taps, phases = taps[:, usable][:, ::thinning], phases[:, usable][:, ::thinning]
    if taps[0, ..., 0].size < 500:
        return None
    shapes = np.polynomial.legendre.legvander(2 * _offsets(), 4)[:, 1:]
    shapes -= shapes[phases].mean((0, 1, 2))
    # Differences from the window's mean, near its two ends, keep a constant signal constant.
    width = taps.shape[-1]
    near = np.unique(np.r_[2 : 2 * _REACH - 2, width - 2 * _REACH + 2 : width - 2])
    contrasts = np.eye(width)[near] - _box(width - 2 * _REACH, _REACH)
    features = (taps @ contrasts.T)[..., None, :] * shapes[phases][..., None, :, None]
    features = (features - features.mean(0)).reshape(-1, shapes.shape[1] * len(near))
    means = np.einsum("psnct,psnt->psnc", taps, kernels[phases])
    spread = (means - means.mean(0)).ravel()
    weights = np.linalg.lstsq(features.T @ features, -features.T @ spread, rcond=1e-10)[0]
    if np.sum((spread + features @ weights) ** 2) >= (0.9 - 2 * len(weights) / len(spread)) * spread @ spread:
        return None
    return shapes @ weights.reshape(shapes.shape[1], -1) @ contrasts
