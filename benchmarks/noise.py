"""What a line does to the errors of weak degrees, and how often one is reported that is not there."""

import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from timing import Row, show

import physrc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from closed_forms import Reservoir
from noisy_chains import line, pickup_shape, with_noise

RUNS = 30
STEPS = 3000
FREQUENCIES = (0.01, 0.05, 0.137, 0.25, 1 / 3, 0.48)
CLEAN_RECORDS = 200


def energy_errors(nodes: int, frequency: float | None) -> tuple[np.ndarray, float]:
    """The rms relative errors of Φ₂ to Φ₄, and how often they are within two standard errors."""
    reservoir, errors, covered = Reservoir.draw(1, nodes=nodes, snr_db=25), [], []
    shape = pickup_shape(reservoir) * (frequency is not None)
    truth = with_noise(reservoir, np.outer(shape, shape)).energy[1:]
    for seed in range(RUNS):
        states, drive = reservoir.record(seed, STEPS)
        states += np.outer(line(np.random.default_rng(seed), STEPS, frequency or 0), shape)
        result = physrc.analyze(physrc.recording(states, drive)).sel(degree=[2, 3, 4])
        errors.append(result.representation_energy.values / truth - 1)
        covered.append(np.abs(errors[-1]) * truth < 2 * result.representation_energy_stderr.values)
    return np.sqrt(np.mean(np.square(errors), axis=0)), float(np.mean(covered))


def false_lines() -> int:
    """Networks of many sizes and noise levels, whose noise is white."""
    generator, count = np.random.default_rng(0), 0
    for seed in range(CLEAN_RECORDS):
        recording = physrc.simulate(
            nodes=int(generator.choice([1, 3, 10, 30, 80])),
            steps=int(generator.choice([300, 1000, 3000])),
            snr_db=float(generator.choice([5, 20, 40, 60])),
            spectral_radius=float(generator.choice([0.5, 0.9])),
            seed=seed,
        )
        count += physrc.analyze(recording).sizes["line"] > 0
    return count


def measure() -> Iterator[Row]:
    for nodes in (20, 3):
        clean, _ = energy_errors(nodes, None)
        errors, covered = zip(*(energy_errors(nodes, frequency) for frequency in FREQUENCIES), strict=True)
        worst = ", ".join(f"{ratio:.2f}×" for ratio in np.max(errors, axis=0) / clean)
        case = f"{nodes} nodes, a wandering line 20 dB above the white noise"
        yield f"{case}: errors of Φ₂, Φ₃, Φ₄ at the worst of {len(FREQUENCIES)} frequencies", worst
        yield f"{case}: truth within 2 standard errors", f"{np.mean(covered):.0%}"
    yield f"records with a line, of {CLEAN_RECORDS} that have none", str(false_lines())


if __name__ == "__main__":
    show(measure())
