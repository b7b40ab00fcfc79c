"""`tune` beside Optuna's default TPE, which gets twice the steps, and beside a grid.

Optuna is in the `bench` dependency group. Each search's choice is judged on one long run that neither has
seen. The first three devices served to develop the search, and the others did not.
Name some of them on the command line to run only those.
"""

import itertools
import logging
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.signal import lfilter
from timing import Row, in_seconds, show

import physrc
from physrc.comparison.measures import Score, measure_named, score_recording
from physrc.core.errors import require

SEEDS, BUDGET, WASHOUT, LONG = 10, 60_000, 50, 30_000
TPE_RUNS, TPE_STEPS = 40, 3000
GRID_VALUES, GRID_FINALISTS = 10, 20


def delay_loop(input: np.ndarray, noise: np.random.Generator, **settings: float) -> np.ndarray:
    loop = physrc.DelayLoop(30, seed=int(noise.integers(2**31)), **settings)
    loop.mask = physrc.DelayLoop(30).mask
    return loop.run(input) + noise.normal(0, 0.001, (len(input), 30))


def network(input: np.ndarray, noise: np.random.Generator, **settings: float) -> np.ndarray:
    return physrc.ESN(30, **settings).run(input) + noise.normal(0, 0.001, (len(input), 30))


def resonators(
    input: np.ndarray, noise: np.random.Generator, drive: float, carrier: float, loss: float, detuning: float
) -> np.ndarray:
    """Optical resonators, read by photodiodes with shot noise that saturate."""
    poles = np.exp(-loss + 1j * (detuning + np.linspace(0, 2.5, 24)))
    fields = np.column_stack([lfilter([1], [1, -pole], drive * input) for pole in poles])
    power = np.abs(fields + carrier) ** 2
    return power / (1 + power / 4) + noise.normal(size=power.shape) * (0.01 + 0.02 * np.sqrt(power))


def memristors(
    input: np.ndarray, noise: np.random.Generator, amplitude: float, offset: float, period: float
) -> np.ndarray:
    """Volatile conductances that grow above a threshold voltage and relax, read as currents."""
    thresholds, lifetimes = np.random.default_rng(5).uniform([-1, 0.5], [1.5, 4], (10, 2)).T
    volts = offset + amplitude * input[:, None]
    growth, kept = 1 / (1 + np.exp(-3 * (volts - thresholds))), np.exp(-period / lifetimes)
    conductance = np.column_stack([lfilter([1 - k], [1, -k], g) for k, g in zip(kept, growth.T, strict=True)])
    return conductance * np.tanh(volts) + noise.normal(0, 0.01, conductance.shape)


class Problem(NamedTuple):
    device: Callable[..., np.ndarray]
    measure: str
    input_range: tuple[float, float]
    ranges: dict[str, tuple[float, float]]

    def score(self, settings: dict[str, Any], steps: int, seed: int, noise: np.random.Generator) -> Score:
        input = np.random.default_rng([seed, steps]).uniform(*self.input_range, steps)
        made = physrc.recording(self.device(input, noise, **settings)[WASHOUT:], input[WASHOUT:])
        return score_recording(made, measure_named(self.measure))

    def judge(self, settings: dict[str, Any]) -> Score:
        return self.score(settings, LONG, 0, np.random.default_rng(0))

    @property
    def sign(self) -> int:
        return -1 if measure_named(self.measure).lower_is_better else 1


PROBLEMS = {
    "loop": Problem(
        delay_loop,
        "narma10",
        (0, 0.5),
        {"feedback": (0.1, 1.5), "input_scaling": (0.05, 3), "bias": (0, 1.57)},
    ),
    "wide_loop": Problem(
        delay_loop,
        "narma10",
        (0, 0.5),
        {
            "feedback": (0, 2),
            "input_scaling": (0, 3),
            "bias": (0, 3.14),
            "response_time": (0.05, 3),
            "coupling_time": (10, 3000),
        },
    ),
    "network": Problem(
        network,
        "narma10",
        (0, 0.5),
        {
            "spectral_radius": (0.1, 1.6),
            "input_scaling": (0.05, 3),
            "bias_scaling": (0, 2),
            "leak_rate": (0.1, 1),
        },
    ),
    "resonators": Problem(
        resonators,
        "narma5",
        (0, 0.5),
        {"drive": (0.1, 10), "carrier": (0, 3), "loss": (0.02, 2), "detuning": (-2, 2)},
    ),
    "memristors": Problem(
        memristors, "capacity_3", (-1, 1), {"amplitude": (0.1, 3), "offset": (-2, 2), "period": (0.1, 10)}
    ),
}


def run_tune(problem: Problem, seed: int) -> tuple[Score, float, float]:
    """The long run's score at the winner, and the reported score with its error."""
    noise = np.random.default_rng([1, seed])
    found = physrc.tune(
        lambda input, **settings: problem.device(input, noise, **settings),
        problem.ranges,
        measure=problem.measure,
        input_range=problem.input_range,
        budget=BUDGET,
        folder=False,
        seed=seed,
    )
    best = dict(zip(problem.ranges, found.best_setting.values.tolist(), strict=True))
    # An input of its own for each seed, so that the long run's luck averages out of the bias.
    own = problem.score(best, LONG, 100 + seed, noise)
    return (
        problem.judge(best),
        float(found.best_score) - own.value,
        np.hypot(float(found.best_score_stderr), own.stderr),
    )


def run_tpe(problem: Problem, seed: int) -> Score:
    """All its runs hear one input, as a stage of `tune` does."""
    optuna, noise = require("optuna", "This benchmark"), np.random.default_rng([2, seed])
    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def objective(trial: Any) -> float:
        settings = {name: trial.suggest_float(name, *ends) for name, ends in problem.ranges.items()}
        return problem.sign * problem.score(settings, TPE_STEPS, seed, noise).value

    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=seed))
    study.optimize(objective, TPE_RUNS, catch=physrc.PhysrcError)
    return problem.judge(study.best_params)


def run_grid(problem: Problem) -> float:
    """The best long run among the grid's leading points."""
    axes = [np.linspace(*ends, GRID_VALUES).tolist() for ends in problem.ranges.values()]
    points, noise = (
        [dict(zip(problem.ranges, cell, strict=True)) for cell in itertools.product(*axes)],
        np.random.default_rng(3),
    )
    points.sort(key=lambda point: problem.score(point, TPE_STEPS, 0, noise).value)
    return min(problem.judge(point).value for point in points[:GRID_FINALISTS])


def measure(names: tuple[str, ...] = tuple(PROBLEMS)) -> Iterator[Row]:
    deviations = []
    for name in names:
        problem, start = PROBLEMS[name], time.process_time()
        judged, gaps, errors = zip(*(run_tune(problem, seed) for seed in range(SEEDS)), strict=True)
        cost = in_seconds((time.process_time() - start) / SEEDS)
        ours = np.array([score.value for score in judged])
        theirs = np.array([run_tpe(problem, seed).value for seed in range(SEEDS)])
        worst = np.max if problem.sign < 0 else np.min
        yield (
            f"`tune`, {name.replace('_', ' ')}, {len(problem.ranges)} settings, {problem.measure}: "
            f"median (worst) of {SEEDS} seeds",
            f"{np.median(ours):.3f} ({worst(ours):.3f}) in {cost} of CPU; "
            f"TPE {np.median(theirs):.3f} ({worst(theirs):.3f})",
        )
        deviations += (problem.sign * np.array(gaps) / errors).tolist()
        if name == "loop":
            best = run_grid(problem)
            measured = f"{np.median(ours) / best - 1:+.1%} ({ours.max() / best - 1:+.1%}) from {best:.3f}"
            yield "The same, against the best of a 1,000-point grid", measured
    mean, spread = np.mean(deviations), np.std(deviations, ddof=1)
    yield (
        f"How far the reported best flatters a fresh run of {LONG:,} steps, in standard errors",
        f"{mean:+.2f} ± {spread / len(deviations) ** 0.5:.2f} over {len(deviations)} tunings, "
        f"with a spread of {spread:.2f}",
    )


if __name__ == "__main__":
    logging.getLogger("physrc").setLevel(logging.ERROR)
    show(measure(tuple(sys.argv[1:] or PROBLEMS)))
