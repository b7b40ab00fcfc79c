"""A quick estimate of many networks' capacities: one list of targets, built once on the device's input."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import xarray as xr
from scipy.linalg import solve_triangular

from physrc.comparison import thresholds
from physrc.comparison.conditions import Conditions, Settings
from physrc.core.parallel import in_parallel
from physrc.numerics.polynomials import MAX_POWER, Basis
from physrc.numerics.products import Products
from physrc.numerics.targets import (
    Target,
    degree_of,
    in_order,
    oldest,
    targets_of,
    widest_window,
    window_runs,
)
from physrc.simulation.esn import ESN, run_together

# Sketches of up to NODES nodes read this many steps. Larger networks hold more targets, and get more.
ROWS, NODES = 3000, 40
LEAD_IN = 200
BATCH_VALUES = 8_000_000
GROUP_NODES = 160
ROWS_PER_NODE = 10
ROWS_PER_TARGET = 5
MAX_TARGETS = 1500
# The share of the targets that each degree may have.
SHARES = {1: 0.08, 2: 0.24, 3: 0.38, 4: 0.12, 5: 0.12, 6: 0.03, 7: 0.03}
DEGREES = np.arange(1, MAX_POWER + 1)
MEMORY = 500


@dataclass(frozen=True)
class Sketch:
    """What one system computes. Arrays over degree run from 1 to MAX_POWER."""

    capacity: np.ndarray
    snr: np.ndarray
    memory: np.ndarray
    task_capacity: float = 0.0

    @property
    def noise_aware_capacity(self) -> np.ndarray:
        return self.capacity / max(self.capacity.sum(), 1e-300) * self.snr / (1 + self.snr)


class Sketcher:
    """Called with networks' settings, estimates what each computes under the device's conditions."""

    def __init__(self, bench: Conditions, device: xr.Dataset, task: np.ndarray | None = None) -> None:
        self._bench, self._at_once = bench, max(GROUP_NODES // bench.nodes, 1)
        # A looped input has no more distinct steps than the analysis could use.
        is_known = np.isfinite(bench.drive).all(axis=1)
        known = bench.drive[is_known]
        rows = max(min(ROWS * bench.nodes // NODES, 3 * ROWS), ROWS, ROWS_PER_NODE * bench.nodes)
        self._drive = known[: min(int(device.attrs["steps_used"]), rows)]
        basis = Basis.of(self._drive)
        count = min(len(self._drive) // ROWS_PER_TARGET, MAX_TARGETS)
        targets = _targets(count, device, basis.max_powers)
        start = max(map(oldest, targets))
        values = Products(targets)(basis.factors(self._drive, np.float64), start, len(self._drive))
        self.rows = values.shape[1]
        self._task = _normalise(
            np.zeros(self.rows) if task is None else task[is_known][start : len(self._drive)]
        )
        values = (values - values.mean(axis=1, keepdims=True)) / np.sqrt(self.rows)
        # Each target keeps only what it adds to those before it. The ridge silences any that add nothing.
        gram = values @ values.T
        root = np.linalg.cholesky(gram + 1e-8 * np.diag(1 + np.diag(gram)))
        self._targets = solve_triangular(root, values, lower=True).astype(np.float32)
        self._dof = np.sum(self._targets**2, axis=1)
        self._degrees = np.array([degree_of(target) for target in targets])
        self._delays = np.array([oldest(target) for target in targets])

    def __call__(self, networks: Sequence[Settings]) -> list[Sketch]:
        played = np.pad(self._drive, ((LEAD_IN, 0), (0, 0)), mode="reflect")
        size = max(BATCH_VALUES // (len(played) * self._bench.nodes), 1)
        sketches: list[Sketch] = []
        for first in range(0, len(networks), size):
            batch = [ESN(**own, channels=played.shape[1]) for own in networks[first : first + size]]
            states = [own[-self.rows :] for own in run_together(batch, played)]
            groups = [states[at : at + self._at_once] for at in range(0, len(states), self._at_once)]
            sketches += chain.from_iterable(in_parallel(self._sketches, groups))
        return sketches

    def _sketches(self, group: list[np.ndarray]) -> list[Sketch]:
        """One product for several networks reads the targets once."""
        modes, levels, noises = zip(*map(self._modes, group), strict=True)
        sums = np.hsplit(self._targets @ np.hstack(modes), np.cumsum(list(map(len, levels)))[:-1])
        return list(map(self._sketch, modes, sums, levels, noises))

    def _modes(self, clean: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """The signal in each noisy mode, the modes' variances, and the noise's energy.

        The noise enters through its covariance alone, so it adds no scatter.
        """
        assert self._bench.noise is not None
        states = clean - np.ones(self.rows) @ clean / self.rows
        signal = states.T @ states / self.rows
        gains, noise = self._bench.noise.on(np.diag(signal))
        levels, shapes = np.linalg.eigh(signal * np.outer(gains, gains) + noise)
        levels = np.maximum(levels, 1e-12 * levels[-1] + 1e-300)
        readouts = gains[:, None] * shapes / np.sqrt(levels)
        modes = (states @ (readouts / np.sqrt(self.rows))).astype(np.float32)
        return modes, levels, np.trace(noise)

    def _sketch(self, modes: np.ndarray, sums: np.ndarray, levels: np.ndarray, noise: float) -> Sketch:
        # Each target's capacity and energy.
        weights = np.column_stack([np.ones(len(levels)), levels / (noise + 1e-300)])
        scores = np.square(sums, dtype=float) @ weights
        # The null bias: each target also takes its share of what the targets up to its degree leave.
        left = np.einsum("ti,ti->i", modes, modes) @ weights - np.cumsum(scores, axis=0)
        last = np.searchsorted(self._degrees, self._degrees, side="right") - 1
        scores -= (self._dof / (self.rows - np.cumsum(self._dof)[last]))[:, None] * left[last]
        capacities, linear = scores[:, 0], self._degrees == 1
        capacity, snr = (np.bincount(self._degrees - 1, each, MAX_POWER) for each in scores.T)
        memory = np.bincount(self._delays[linear], capacities[linear], MEMORY)[:MEMORY]
        task_capacity = float(np.sum((self._task @ modes) ** 2))
        return Sketch(capacity.clip(0), snr.clip(0), memory.clip(0), task_capacity)


def _normalise(task: np.ndarray) -> np.ndarray:
    """Centred and of unit length, with 0 at the steps that have no value."""
    known = np.isfinite(task)
    centred = np.where(known, task - task[known].sum() / max(known.sum(), 1), 0)
    return centred / max(float(np.linalg.norm(centred)), 1e-300)


def _targets(count: int, device: xr.Dataset, max_powers: tuple[int, ...]) -> list[Target]:
    """For each degree, the widest window that its share of `count` holds, or more if the device needs it."""
    channels, degrees = len(max_powers), device.target_degree.values
    remembered = max(np.flatnonzero(device.memory.values).max(initial=0), device.sizes["node"])
    wanted = {degree: thresholds.WINDOW_HEADROOM * np.sum(degrees == degree) for degree in SHARES}
    wanted[1] = thresholds.WINDOW_HEADROOM * remembered * channels
    extra = min(count / sum(wanted.values()), 1)
    windows = {}
    for degree, share in SHARES.items():
        window = widest_window(degree, max(share * count, extra * wanted[degree]), MEMORY, max_powers)
        if window or degree == 1:
            windows[degree] = max(window, 1)
    return in_order(targets_of(window_runs(windows, max_powers, count)))
