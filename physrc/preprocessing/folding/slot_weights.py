"""The weights that average a slot, for every phase at which it can fall between samples.

A drifting clock or a jittering trigger moves the samples within the slots, and whatever that changes in a
node would later pass for the device's noise. Flat slots are best read from their nearest samples, and
band-limited ones by sinc interpolation. Both leave white noise as it is, where a straight line between two
samples would halve it. Most traces are neither, so what still depends on the phase is measured and cancelled.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

REACH = 8
_PHASES = 512
_OFFSETS = (np.arange(_PHASES) + 0.5) / _PHASES - 0.5
_SHAPES = np.polynomial.legendre.legvander(2 * _OFFSETS, 4)[:, 1:]
_CORRECTED_REACH = 4
_BAND = 32

Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Kernels:
    """A window's weights are by_phase[its phase] + by_slot[its slot]."""

    by_phase: np.ndarray
    by_slot: np.ndarray | float = 0.0
    name: str = ""

    @property
    def width(self) -> int:
        return self.by_phase.shape[1]

    def apply(self, taps: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """From samples (..., slot, channel, tap) to averages (..., slot, channel)."""
        if len(self.by_phase) == 1:
            return taps @ self.by_phase[0]
        return np.einsum("...ct,...t->...c", taps, self.weights(windows))

    def weights(self, windows: np.ndarray) -> np.ndarray:
        weights = self.by_phase[_phase(windows)]
        weights += self.by_slot
        return weights


def box(used: int) -> Kernels:
    return Kernels(_box(used, 0)[None], name="nearest samples")


def choose_kernels(taps: np.ndarray, windows: np.ndarray) -> Kernels:
    """The kernels that leave least of the phase in some windows' (play, step, slot, channel, tap) samples."""
    used = taps.shape[-1] - 2 * REACH
    nearest = Kernels(np.tile(_box(used, REACH), (_PHASES, 1)), name="nearest samples")
    sinc = Kernels(_sinc(used), name="sinc interpolation")
    whole = np.isfinite(taps).all((0, 2, 3, 4))
    if whole.sum() < 16:
        return box(used)
    fit = _Fit(taps[:, whole].astype(np.float64), windows[:, whole])
    errors = [fit.phase_error(kernels) for kernels in (nearest, sinc)]
    kernels = sinc if errors[1] < errors[0] or (errors[1] == errors[0] and used >= 8) else nearest
    if min(errors):
        # Each round sharpens the weak modes by which the next is judged.
        for _ in range(4):
            kernels, gain = fit.corrected(kernels, _whitening(fit.means(kernels)))
            if gain < 0.1:
                break
    if len(taps) > 1:
        kernels = min(kernels, *(fit.agreeing(base) for base in (kernels, nearest)), key=fit.disagreement)
    return box(used) if kernels is nearest else kernels


class _Fit:
    """Corrections to a kernel that vary with the phase, and average to zero in every slot.

    Averaging to zero, they are no filter. They undo what the phase does.
    """

    def __init__(self, taps: np.ndarray, windows: np.ndarray) -> None:
        self.taps, self.windows = taps, windows
        shapes = _SHAPES[_phase(windows)]
        self.mean_shapes = shapes.mean((0, 1))
        self.shapes = shapes - self.mean_shapes
        width = taps.shape[-1]
        ends = np.add.outer([REACH, width - 1 - REACH], np.arange(-_CORRECTED_REACH, _CORRECTED_REACH + 1))
        # Differences from the window's mean leave a constant signal constant.
        self.contrasts = (np.unique(ends)[:, None] == np.arange(width)) - _box(width - 2 * REACH, REACH)

    @cached_property
    def terms(self) -> np.ndarray:
        return self._by_phase(self.taps @ self.contrasts.T)

    def means(self, kernels: Kernels) -> np.ndarray:
        return kernels.apply(self.taps, self.windows)[..., None]

    def phase_error(self, kernels: Kernels) -> float:
        """The share of the modes that is neighbouring slots leaking in as the phase changes; 0 at chance."""
        means = self.means(kernels)
        leaks = np.concatenate([np.roll(means, shift, 2) - means for shift in (-2, -1, 1, 2)], -1)
        gain = _regress(means, self._by_phase(leaks), _whitening(means))[1]
        return gain if gain > 0.002 else 0.0

    def corrected(self, kernels: Kernels, spread_of: Operator) -> tuple[Kernels, float]:
        """The kernels that make the averages' spread least, and the share of it that they remove."""
        weights, gain = _regress(self.means(kernels), self.terms, spread_of)
        if not gain:
            return kernels, 0.0
        change = weights.reshape(_SHAPES.shape[1], -1) @ self.contrasts
        by_phase, by_slot = kernels.by_phase - _SHAPES @ change, kernels.by_slot + self.mean_shapes @ change
        return Kernels(by_phase, by_slot, kernels.name.partition(",")[0] + ", equalised"), gain

    def agreeing(self, kernels: Kernels) -> Kernels:
        """The kernels with which the plays agree best, unless all they gain is a little less noise."""
        better, gain = self.corrected(kernels, _between_plays)
        quieter = 1 - self._noise_gain(better) / self._noise_gain(kernels)
        return better if gain > 0.05 + max(quieter, 0) else kernels

    def disagreement(self, kernels: Kernels) -> float:
        """Between the plays, with no credit for passing less noise than a plain mean does."""
        return float(np.sum(_between_plays(self.means(kernels)) ** 2)) / min(self._noise_gain(kernels), 1)

    def _noise_gain(self, kernels: Kernels) -> float:
        return float(
            np.mean(kernels.weights(self.windows) ** 2) * kernels.width * (kernels.width - 2 * REACH)
        )

    def _by_phase(self, values: np.ndarray) -> np.ndarray:
        return (values[..., None, :] * self.shapes[..., None, :, None]).reshape(*values.shape[:-1], -1)


def _regress(means: np.ndarray, terms: np.ndarray, spread_of: Operator) -> tuple[np.ndarray, float]:
    """The terms' weights, and the share of the spread that they explain, or 0 if chance would.

    The slots of a step share their input and their phase, so only other steps can bear a fit out.
    """
    spread = spread_of(means).reshape(*means.shape[:2], -1)
    terms = spread_of(terms).reshape(*spread.shape, -1)
    halves = (np.s_[:, ::2], np.s_[:, 1::2])
    tables = [terms[half].reshape(-1, terms.shape[-1]) for half in halves]
    squares = [table.T @ table for table in tables]
    pulls = [table.T @ spread[half].ravel() for table, half in zip(tables, halves, strict=True)]
    left = np.empty_like(spread)
    for half, square, pull in zip(reversed(halves), squares, pulls, strict=True):
        left[half] = spread[half] - terms[half] @ np.linalg.lstsq(square, pull, rcond=1e-11)[0]
    saved = np.sum(spread**2 - left**2, (0, 2))
    is_real = saved.mean() > 3 * saved.std() / np.sqrt(len(saved))
    weights = np.linalg.lstsq(np.add(*squares), np.add(*pulls), rcond=1e-11)[0]
    return weights, float(saved.sum() / np.sum(spread**2)) if is_real else 0.0


def _between_plays(values: np.ndarray) -> np.ndarray:
    return _centred(values - values.mean(0))


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean((0, 1))


def _whitening(means: np.ndarray) -> Operator:
    """Weigh all modes of neighbouring slots alike: the weak ones are where an error shows, and hurts."""

    def rows_of(values: np.ndarray) -> np.ndarray:
        return _centred(values).reshape(means.shape[0] * means.shape[1], -1, values.shape[-1])

    rows = rows_of(means)[..., 0]
    size = min(_BAND, len(rows) // 8)
    bands = [slice(first, first + size) for first in range(0, rows.shape[1], size)]
    whiteners = []
    for band in bands:
        energies, modes = np.linalg.eigh(rows[:, band].T @ rows[:, band])
        whiteners.append((modes / np.sqrt(np.abs(energies) + 1e-8 * energies[-1] + 1e-300)).T)

    def whiten(values: np.ndarray) -> np.ndarray:
        values = rows_of(values)
        return np.hstack(
            [whitener @ values[:, band] for whitener, band in zip(whiteners, bands, strict=True)]
        )

    return whiten


def _box(used: int, reach: int) -> np.ndarray:
    return np.pad(np.full(used, 1 / used), reach)


def _phase(windows: np.ndarray) -> np.ndarray:
    return np.minimum(((windows + 0.5) % 1 * _PHASES).astype(np.intp), _PHASES - 1)


def _sinc(used: int) -> np.ndarray:
    distance = np.arange(-REACH, REACH + 1) - _OFFSETS[:, None]
    delays = np.sinc(distance) * np.i0(4 * np.sqrt(1 - (distance / (REACH + 0.5)) ** 2))
    return np.array([np.convolve(delay / delay.sum(), _box(used, 0)) for delay in delays])
