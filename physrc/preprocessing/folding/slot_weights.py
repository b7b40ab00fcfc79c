"""The weights that average a slot, for every phase at which it can fall between samples.

A drifting clock or a jittering trigger moves the samples within the slots, and whatever that changes in a
node would later pass for the device's noise. Flat slots are best read from their nearest samples, and
band-limited ones by sinc interpolation. Both leave white noise as it is, where a straight line between two
samples would halve it. Most traces are neither, so what still depends on the phase is measured and cancelled.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from physrc.preprocessing.folding import thresholds as tuned

REACH = 8
_PHASES = 512
_OFFSETS = (np.arange(_PHASES) + 0.5) / _PHASES - 0.5
_SHAPES = np.polynomial.legendre.legvander(2 * _OFFSETS, 4)[:, 1:]

Operator = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class SlotWeights:
    """The mean of `used` samples, or of their sinc interpolation, less a correction that varies with phase.

    `correction` is (shape, contrast), and `mean_shapes` (slot, shape) makes it average to zero in each slot.
    The last slots may not read into the next step, and `last_corrections` makes up for that, one for each.
    """

    used: int
    sinc: bool = False
    correction: np.ndarray | None = None
    mean_shapes: np.ndarray | None = None
    last_corrections: np.ndarray | None = None

    @property
    def name(self) -> str:
        equalised = "" if self.mean_shapes is None else ", equalised"
        return ("sinc interpolation" if self.sinc else "nearest samples") + equalised

    @property
    def reach(self) -> int:
        """The samples that are read on either side of the window."""
        return REACH if self.sinc or self.mean_shapes is not None else 0

    def apply(self, taps: np.ndarray, windows: np.ndarray) -> np.ndarray:
        """From samples (..., slot, channel, tap) around the windows to averages (..., slot, channel)."""
        if self.reach:
            return np.einsum("...ct,...t->...c", taps, self.at(windows))
        return taps @ _box(self.used, (taps.shape[-1] - self.used) // 2)

    def at(self, windows: np.ndarray) -> np.ndarray:
        """The weights (..., slot, tap) of windows that begin at these positions."""
        by_phase, by_slot = self._tables
        weights = by_phase[_phase(windows)]
        weights += by_slot
        if self.last_corrections is not None and self.mean_shapes is not None:
            last = slice(-len(self.last_corrections), None)
            shapes = _SHAPES[_phase(windows[..., last])] - self.mean_shapes[last]
            changes = self.last_corrections @ _contrasts(self.used)
            weights[..., last, :] -= np.einsum("...sp,spt->...st", shapes, changes)
        return weights

    def to_json(self) -> dict[str, Any]:
        """What `from_json` needs to make the same weights."""
        arrays = {name: getattr(self, name) for name in ("correction", "mean_shapes", "last_corrections")}
        return {"sinc": self.sinc} | {
            name: part.tolist() for name, part in arrays.items() if part is not None
        }

    @classmethod
    def from_json(cls, used: int, stored: dict[str, Any]) -> "SlotWeights":
        arrays = {name: np.array(part) for name, part in stored.items() if name != "sinc"}
        return cls(used, stored["sinc"], **arrays)

    @cached_property
    def _tables(self) -> tuple[np.ndarray, np.ndarray | float]:
        plain = _sinc(self.used) if self.sinc else np.tile(_box(self.used, REACH), (_PHASES, 1))
        if self.correction is None or self.mean_shapes is None:
            return plain, 0.0
        change = self.correction @ _contrasts(self.used)
        return plain - _SHAPES @ change, self.mean_shapes @ change


def choose_weights(taps: np.ndarray, windows: np.ndarray) -> SlotWeights:
    """The weights that leave least of the phase in (repeat, step, slot, channel, tap) samples."""
    nearest = SlotWeights(taps.shape[-1] - 2 * REACH)
    sinc = replace(nearest, sinc=True)
    whole = np.isfinite(taps).all((0, 2, 3, 4))
    if whole.sum() < tuned.MIN_FITTED_STEPS:
        return nearest
    fit = _Fit(taps[:, whole].astype(np.float64), windows[:, whole])
    errors = [fit.phase_error(weights) for weights in (nearest, sinc)]
    is_wide = nearest.used >= REACH
    weights = sinc if errors[1] < errors[0] or (errors[1] == errors[0] and is_wide) else nearest
    if min(errors):
        # Each round sharpens the weak modes by which the next is judged.
        for _ in range(tuned.EQUALISING_ROUNDS):
            weights, gain = fit.correct(weights, _whitening(fit.means(weights)))
            if gain < tuned.MIN_ROUND_GAIN:
                break
    if len(taps) > 1:
        weights = min(weights, *(fit.reconcile(base) for base in (weights, nearest)), key=fit.disagreement)
    return fit.correct_last_slots(weights) if weights.reach else weights


class _Fit:
    """Corrections to the weights that vary with the phase, and average to zero in every slot.

    Averaging to zero, they are no filter. They undo what the phase does.
    """

    def __init__(self, taps: np.ndarray, windows: np.ndarray) -> None:
        self.taps, self.windows = taps, windows
        shapes = _SHAPES[_phase(windows)]
        self.mean_shapes = shapes.mean((0, 1))
        self.shapes = shapes - self.mean_shapes
        # The last slots' errors are of another kind, and would mislead the choice for all the others.
        count = taps.shape[2]
        self.uncut = np.s_[:, :, : count - tuned.CUT_SLOTS if count > 2 * tuned.CUT_SLOTS else count]

    @cached_property
    def terms(self) -> np.ndarray:
        return self._by_phase(self.taps @ _contrasts(self.taps.shape[-1] - 2 * REACH).T)

    def means(self, weights: SlotWeights) -> np.ndarray:
        return weights.apply(self.taps, self.windows)[..., None]

    def phase_error(self, weights: SlotWeights) -> float:
        """The share of the modes that is neighbouring slots leaking in with the phase, if significant."""
        means = self.means(weights)
        leaks = np.concatenate([np.roll(means, shift, 2) - means for shift in (-2, -1, 1, 2)], -1)
        means, terms = means[self.uncut], self._by_phase(leaks)[self.uncut]
        return _regress(means, terms, _whitening(means))[1]

    def correct(self, weights: SlotWeights, deviations_of: Operator) -> tuple[SlotWeights, float]:
        """The weights that make the averages' deviations least, and the share of them that they remove."""
        coefficients, gain = _regress(self.means(weights), self.terms, deviations_of)
        if not gain:
            return weights, 0.0
        earlier = 0 if weights.correction is None else weights.correction
        correction = earlier + coefficients.reshape(_SHAPES.shape[1], -1)
        return replace(weights, correction=correction, mean_shapes=self.mean_shapes), gain

    def correct_last_slots(self, weights: SlotWeights) -> SlotWeights:
        """Corrections of their own for the slots whose weights are cut off at the step's end."""
        near = np.s_[:, :, -tuned.LEAK_SLOTS :]
        terms, means = self.terms[near], self.means(weights)[near]
        corrections = np.zeros((min(tuned.CUT_SLOTS, terms.shape[2]), terms.shape[-1]))
        for slot in range(-len(corrections), 0):
            own = np.zeros_like(terms)
            own[:, :, slot] = terms[:, :, slot]
            found, gain = _regress(means, own, _between_repeats if len(means) > 1 else _whitening(means))
            if gain:
                corrections[slot], means = found, means - (own @ found)[..., None]
        if not corrections.any():
            return weights
        by_shape = corrections.reshape(len(corrections), _SHAPES.shape[1], -1)
        return replace(weights, last_corrections=by_shape, mean_shapes=self.mean_shapes)

    def reconcile(self, weights: SlotWeights) -> SlotWeights:
        """The weights with which the repeats agree best, unless all they gain is a little less noise."""
        better, gain = self.correct(weights, _between_repeats)
        quieter = 1 - self._noise_gain(better) / self._noise_gain(weights)
        return better if gain > tuned.MIN_REPEAT_GAIN + max(quieter, 0) else weights

    def disagreement(self, weights: SlotWeights) -> float:
        """Between the repeats, with no credit for passing less noise than a plain mean does."""
        return float(np.sum(_between_repeats(self.means(weights)) ** 2)) / min(self._noise_gain(weights), 1)

    def _noise_gain(self, weights: SlotWeights) -> float:
        return float(np.sum(weights.at(self.windows) ** 2, -1).mean() * weights.used)

    def _by_phase(self, values: np.ndarray) -> np.ndarray:
        return (values[..., None, :] * self.shapes[..., None, :, None]).reshape(*values.shape[:-1], -1)


def _regress(means: np.ndarray, terms: np.ndarray, deviations_of: Operator) -> tuple[np.ndarray, float]:
    """The terms' weights, and the share of the variance that they explain, or 0 if noise would.

    The slots of a step share their input and their phase, so only other steps can confirm a fit.
    """
    deviations = deviations_of(means).reshape(*means.shape[:2], -1)
    terms = deviations_of(terms).reshape(*deviations.shape, -1)
    halves = (np.s_[:, ::2], np.s_[:, 1::2])
    tables = [terms[half].reshape(-1, terms.shape[-1]) for half in halves]
    squares = [table.T @ table for table in tables]
    pulls = [table.T @ deviations[half].ravel() for table, half in zip(tables, halves, strict=True)]
    left = np.empty_like(deviations)
    for half, square, pull in zip(reversed(halves), squares, pulls, strict=True):
        left[half] = deviations[half] - terms[half] @ np.linalg.lstsq(square, pull, rcond=1e-11)[0]
    saved = np.sum(deviations**2 - left**2, (0, 2))
    is_real = saved.mean() > tuned.CORRECTION_SIGMAS * saved.std() / np.sqrt(len(saved))
    weights = np.linalg.lstsq(np.add(*squares), np.add(*pulls), rcond=1e-11)[0]
    return weights, float(saved.sum() / np.sum(deviations**2)) if is_real else 0.0


def _between_repeats(values: np.ndarray) -> np.ndarray:
    return _centre(values - values.mean(0))


def _centre(values: np.ndarray) -> np.ndarray:
    return values - values.mean((0, 1))


def _whitening(means: np.ndarray) -> Operator:
    """Weigh all modes of neighbouring slots alike: the weak ones are where an error shows, and hurts."""

    def rows_of(values: np.ndarray) -> np.ndarray:
        return _centre(values).reshape(means.shape[0] * means.shape[1], -1, values.shape[-1])

    rows = rows_of(means)[..., 0]
    size = min(tuned.SLOT_BATCH, len(rows) // 8)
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


def _contrasts(used: int) -> np.ndarray:
    """Each sample near an end of the window, less the window's mean, which leaves a constant unchanged."""
    ends = np.add.outer([REACH, REACH + used - 1], np.arange(-REACH // 2, REACH // 2 + 1))
    return (np.unique(ends)[:, None] == np.arange(used + 2 * REACH)) - _box(used, REACH)


def _phase(windows: np.ndarray) -> np.ndarray:
    return np.minimum(((windows + 0.5) % 1 * _PHASES).astype(np.intp), _PHASES - 1)


def _sinc(used: int) -> np.ndarray:
    distance = np.arange(-REACH, REACH + 1) - _OFFSETS[:, None]
    delays = np.sinc(distance) * np.i0(4 * np.sqrt(1 - (distance / (REACH + 0.5)) ** 2))
    return np.array([np.convolve(delay / delay.sum(), _box(used, 0)) for delay in delays])
