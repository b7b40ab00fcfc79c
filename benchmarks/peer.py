"""physrc beside ipc-module, on the same states and threads, in one run."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from ipc_module.config import set_progress_bar
from ipc_module.profiler import UnivariateProfiler
from numpy.polynomial.legendre import Legendre
from timing import Row, in_seconds, show, timed

import physrc

WINDOWS = {1: 300, 2: 80, 3: 32, 4: 21}  # 20,150 targets
OFFSET = 300
FRESH_STEPS = 400_000
NETWORKS = {"usual": {}, "rich": {"spectral_radius": 0.8, "snr_db": 40}}


def peer(states: np.ndarray, drive: np.ndarray, surrogates: int) -> UnivariateProfiler:
    profiler = UnivariateProfiler(
        drive[:, None], states, poly_name="Legendre", surrogate_num=surrogates, offset=OFFSET
    )
    profiler.calc(list(WINDOWS), list(WINDOWS.values()))
    return profiler


def true_capacity(profiler: UnivariateProfiler, fresh: xr.Dataset) -> float:
    """What the targets that beat the peer's surrogates hold on a long fresh record.

    Multiplying the correlations from its two halves leaves no chance in the score.
    """
    states, drive = fresh.states.values[OFFSET:], fresh.input.values
    halves = np.array_split(np.linalg.qr(states - states.mean(axis=0))[0].astype(np.float32), 2)
    polynomials = [np.sqrt(2 * power + 1) * Legendre.basis(power)(drive) for power in range(max(WINDOWS) + 1)]
    total = 0.0
    for powers, (delays, scores, shuffled) in profiler.results.items():
        for index in np.flatnonzero(scores > shuffled.max()):
            factors = [np.roll(polynomials[p], delay) for p, delay in zip(powers, delays[index], strict=True)]
            first, second = np.array_split(np.prod(factors, axis=0)[OFFSET:].astype(np.float32), 2)
            total += 4 * (first @ halves[0]) @ (second @ halves[1]) / len(states)
    return total


def against_peer(network: str, nodes: int, steps: int) -> Iterator[Row]:
    both = physrc.simulate(nodes, steps + FRESH_STEPS, seed=11, **NETWORKS[network])
    recording, fresh = both.isel(time=slice(steps)), both.isel(time=slice(steps, None))
    states, drive = recording.states.values, recording.input.values
    size = f"{network} ESN, {nodes} nodes × {steps:,} steps"

    def ratio(theirs: float, ours: float) -> str:
        times = f"{theirs / ours:.{int(theirs < 10 * ours)}f}×"
        return f"**{times}** ({in_seconds(ours)} against {in_seconds(theirs)})"

    ours, result = timed(physrc.analyze, recording, estimator="published", delays=WINDOWS)
    theirs, profiler = timed(peer, states, drive, 0)
    scores = np.concatenate([scores.ravel() for _, scores, _ in profiler.results.values()])
    found = (
        f"C above ε {float(result.total_capacity):.2f} against {scores[scores > result.threshold].sum():.2f}"
    )
    yield f"`published` against ipc-module, 20,150 targets, {size}", f"{ratio(theirs, ours)}; {found}"

    ours, result = timed(physrc.analyze, recording)
    theirs, profiler = timed(peer, states, drive, 1000)
    true = true_capacity(profiler, fresh)
    found = f"C in degrees 1–4 {float(result.capacity[:4].sum()):.2f} against a true {true:.2f}"
    yield f"default against ipc-module with 1,000 surrogates, {size}", f"{ratio(theirs, ours)}; {found}"


def measure() -> Iterator[Row]:
    set_progress_bar(False)
    physrc.analyze(physrc.simulate(3, 300))  # imports are not part of either side's time
    for network in NETWORKS:
        yield from against_peer(network, 40, 12_000)
    yield from against_peer("rich", 100, 100_000)


if __name__ == "__main__":
    show(measure())
