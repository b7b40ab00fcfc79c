"""How often two standard errors cover the truth, and how often noise passes for capacity."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Row, show

import physrc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from closed_forms import LEAD_IN, Reservoir, delay_line

RUNS = 100
SYMBOLS = {
    "capacity": "C_d",
    "representation_energy": "Φ_d",
    "snr": "γ_d",
    "noise_aware_capacity": "C̄_d^γ",
    "noise_floor": "floor",
}


def coverage(residual: str) -> str:
    covered: dict[str, list[np.ndarray]] = {name: [] for name in SYMBOLS}
    for seed in range(1000, 1000 + RUNS):
        reservoir = Reservoir.draw(seed, nodes=20, snr_db=25, energies=(1, 0.05, 0.01))
        result = physrc.analyze(physrc.recording(*reservoir.record(seed, 3000, residual=residual)))
        result = result.sel(degree=[1, 2, 3])
        for name, truth in reservoir.truths().items():
            covered[name].append(abs(result[name] - truth).values < 2 * result[f"{name}_stderr"].values)
    return ", ".join(f"{SYMBOLS[name]} {np.mean(runs):.0%}" for name, runs in covered.items())


def measure() -> Iterator[Row]:
    for residual, words in (("white", "white"), ("coloured", "coloured"), ("driven", "input-dependent")):
        yield f"truth within 2 standard errors, {words} residual, {RUNS} runs", coverage(residual)
    noise, taps = [], []
    for seed in range(RUNS):
        generator = np.random.default_rng(seed)
        drive = generator.uniform(-1, 1, 1000 + LEAD_IN)
        noise.append(
            physrc.analyze(physrc.recording(generator.normal(size=(500, 50)), drive[:500])).total_capacity
        )
        taps.append(physrc.analyze(physrc.recording(*delay_line(drive, 50, noise=3, seed=seed))).capacity[0])
    found = f"any capacity in {np.count_nonzero(noise)} of {RUNS} runs, at most {np.max(noise):.2f}"
    yield "50 nodes of noise × 500 steps", found
    yield "50 taps at an SNR of 1/9 × 1,000 steps", f"C₁ averages {np.mean(taps):.2f}"


if __name__ == "__main__":
    show(measure())
