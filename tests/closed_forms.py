"""Reservoirs built as X = Z·A + noise, so that every quantity has a closed form. Nothing here uses physrc."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

LEAD_IN = 400

# Each target maps a delay to a power.
TARGETS = (
    [{delay: 1} for delay in range(6)]
    + [{0: 2}, {1: 2}, {0: 1, 1: 1}, {0: 1, 2: 1}, {1: 1, 3: 1}]
    + [{0: 3}, {0: 2, 1: 1}, {0: 1, 1: 1, 2: 1}, {1: 1, 2: 2}]
    + [{0: 4}, {0: 2, 1: 2}, {0: 1, 1: 1, 2: 1, 3: 1}]
)


def polynomial(values, power):
    return np.sqrt(2 * power + 1) * legendre.legval(values, [0] * power + [1])


def target_columns(drive, targets, family=polynomial):
    """(time, target), for the steps after the lead-in."""
    return np.column_stack(
        [
            np.prod([family(np.roll(drive, delay), power) for delay, power in target.items()], axis=0)
            for target in targets
        ]
    )[LEAD_IN:]


def noise_shape(kind, nodes):
    """A noise covariance of trace 1."""
    distance = np.abs(np.subtract.outer(np.arange(nodes), np.arange(nodes)))
    shape = {
        "equal": np.eye(nodes),
        "unequal": np.diag(np.geomspace(1, 100, nodes)),
        "band-limited": 0.9**distance,
        "common": 0.99 + 0.01 * np.eye(nodes),
    }[kind]
    return shape / np.trace(shape)


@dataclass
class Reservoir:
    targets: list
    weights: np.ndarray  # A
    noise: np.ndarray  # V

    @classmethod
    def draw(cls, seed, nodes=30, snr_db=45, energies=(1, 1e-2, 1e-3, 1e-4), noise="equal", targets=TARGETS):
        generator = np.random.default_rng([seed, 1])
        targets = [target for target in targets if sum(target.values()) <= len(energies)]
        weights = generator.normal(size=(len(targets), nodes))
        reservoir = cls(targets, weights, noise_shape(noise, nodes) * sum(energies) * 10 ** (-snr_db / 10))
        for degree, energy in enumerate(energies, start=1):
            own = reservoir.degrees == degree
            weights[own] *= np.sqrt(energy / np.sum(weights[own] ** 2))
        return reservoir

    @property
    def degrees(self):
        return np.array([sum(target.values()) for target in self.targets])

    def covariance(self, averages=1):
        return self.weights.T @ self.weights + self.noise / averages

    def by_degree(self, values):
        return np.bincount(self.degrees, values)[1:]

    def capacity(self, averages=1):
        solved = np.linalg.solve(self.covariance(averages), self.weights.T).T
        return self.by_degree(np.sum(self.weights * solved, axis=1))

    @property
    def energy(self):
        return self.by_degree(np.sum(self.weights**2, axis=1)) / np.trace(self.covariance())

    @property
    def floor(self):
        return np.trace(self.noise) / np.trace(self.covariance())

    @property
    def snr(self):
        return self.energy / self.floor

    @property
    def index(self):
        return self.capacity() / self.capacity().sum() * self.snr / (1 + self.snr)

    def truths(self):
        """By the names of a result's variables."""
        return {
            "capacity": self.capacity(),
            "representation_energy": self.energy,
            "snr": self.snr,
            "noise_aware_capacity": self.index,
            "noise_floor": self.floor,
        }

    def draw_noise(self, generator, *shape):
        return generator.normal(size=(*shape, len(self.noise))) @ np.linalg.cholesky(self.noise).T

    def record(self, seed, steps, repeats=None, residual="white"):
        """States and input. The residual may be "coloured" in time or "driven" by the input, at one V."""
        generator = np.random.default_rng([seed, 2])
        drive = generator.uniform(-1, 1, steps + LEAD_IN)
        noise = self.draw_noise(generator, repeats or 1, steps + LEAD_IN)
        if residual == "coloured":
            for step in range(1, steps + LEAD_IN):
                noise[:, step] = 0.8 * noise[:, step - 1] + 0.6 * noise[:, step]
        elif residual == "driven":
            noise *= np.sqrt(0.25 + 2.25 * drive**2)[:, None]
        states = target_columns(drive, self.targets) @ self.weights + noise[:, LEAD_IN:]
        return states if repeats else states[0], drive[LEAD_IN:]


def delay_line(drive, taps=8, noise=0.0, seed=0):
    """States that are the last few inputs, and the input, both after the lead-in."""
    states = np.column_stack([np.roll(drive, delay, axis=0) for delay in range(taps)])[LEAD_IN:]
    states = states + noise * np.std(drive) * np.random.default_rng([seed, 3]).normal(size=states.shape)
    return states, drive[LEAD_IN:]


def smoothed(white, correlation):
    values = white.copy()
    for step in range(1, len(values)):
        values[step] += correlation * values[step - 1]
    return values


def blurred(white, width):
    return np.convolve(white, np.exp(-0.5 * (np.arange(-5 * width, 5 * width + 1) / width) ** 2), "same")


INPUT_LAWS = {
    "uniform": lambda generator, steps: generator.uniform(0.4, 1.0, steps),
    "nanoamps": lambda generator, steps: 1e-9 * generator.uniform(5, 7, steps),
    "gaussian": lambda generator, steps: generator.normal(3, 2, steps),
    "skewed": lambda generator, steps: generator.exponential(1, steps),
    "lognormal": lambda generator, steps: generator.lognormal(0, 1, steps),
    "binary": lambda generator, steps: generator.integers(0, 2, steps).astype(float),
    "rare pulses": lambda generator, steps: (generator.random(steps) < 0.05).astype(float),
    "three levels": lambda generator, steps: generator.choice([-1.0, 0.2, 5.0], steps),
    "faintly correlated": lambda generator, steps: smoothed(generator.normal(size=steps), -0.2),
    "correlated": lambda generator, steps: smoothed(generator.normal(size=steps), 0.9),
    "correlated and skewed": lambda generator, steps: smoothed(generator.exponential(size=steps), 0.7),
    "smooth": lambda generator, steps: blurred(generator.normal(size=steps), 3),
    "held": lambda generator, steps: np.repeat(generator.uniform(-1, 1, steps), 4)[:steps],
}


def decibels(ratio):
    return 10 * np.log10(np.asarray(ratio))
