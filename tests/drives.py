"""Drives that a device can anticipate, and devices that are exactly in step with their drive."""

from functools import cache

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

STEPS = 2000


def iterate(rule, start, skip=200, every=1):
    values = list(start)
    for _ in range(skip + STEPS * every):
        values.append(rule(values))
    return np.array(values)[-STEPS * every :: every]


def lorenz_step(points):
    x, y, z = points[-1]
    return x + 0.05 * (y - x), y + 0.005 * (x * (28 - z) - y), z + 0.005 * (x * y - 8 / 3 * z)


def white(seed=0):
    return np.random.default_rng(seed).normal(size=STEPS)


def tones(*cycles):
    return np.prod(np.sin(2 * np.pi * np.outer(cycles, np.arange(STEPS))), axis=0)


def sines_and_squares():
    sine = np.sin(2 * np.pi * (np.arange(STEPS) + 0.5) / 8)
    return np.where(np.repeat(white()[: STEPS // 8] > 0, 8), np.sign(sine), sine)


RULES = {
    "Mackey-Glass": lambda: iterate(
        lambda x: 0.99 * x[-1] + 0.02 * x[-171] / (1 + x[-171] ** 10), [1.2] * 171, 5000, 20
    ),
    "Lorenz": lambda: iterate(lorenz_step, [(1.0, 1.0, 20.0)], 2000, 10)[:, 0],
    "Hénon": lambda: iterate(lambda x: 1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2], [0.1, 0.1]),
    "logistic": lambda: iterate(lambda x: 3.99 * x[-1] * (1 - x[-1]), [0.3]),
    "Chebyshev": lambda: iterate(lambda x: np.cos(5 * np.arccos(x[-1])), [0.3]),
    "shift register": lambda: iterate(lambda x: x[-9] ^ x[-11], [1] + [0] * 10, 500),
    "three tones": lambda: tones(0.0176, 0.0311, 0.0361),
    "sawtooth": lambda: np.arange(STEPS) / 37.3 % 1,
    "sines and squares": sines_and_squares,
    "blurred": lambda: gaussian_filter1d(white(), 2),
    "resonant": lambda: lfilter([1], [1, -1.6, 0.8], white()),
    "interpolated": lambda: np.interp(np.arange(STEPS) / 5, np.arange(STEPS), white()),
}
# Each gives the drive that the device felt, and the input that was recorded.
FLAWS = {
    "exact": lambda drive, noise: (drive, drive),
    "noisy": lambda drive, noise: (drive + 0.05 * noise,) * 2,
    "measured": lambda drive, noise: (drive, drive + 0.03 * noise),
    "badly measured": lambda drive, noise: (drive, drive + 0.4 * noise),
    "quantised": lambda drive, noise: (drive, np.round(8 * drive) / 8),
}


@cache
def predictable_drive(name):
    values = RULES[name]()
    return (values - values.mean()) / values.std()


def random_device(drive, seed):
    """The states of a network of random size, speed, nonlinearity and noise, with no lag."""
    generator = np.random.default_rng(seed)
    nodes, leak = generator.choice([3, 12, 50]), generator.choice([1, 1, 0.5, 0.1])
    weights = generator.normal(size=(nodes, nodes)) * generator.uniform(0.2, 0.95) / np.sqrt(nodes)
    gains, biases = generator.uniform(-1, 1, (2, nodes))
    states = np.outer(drive, gains * generator.choice([0.2, 1, 2])) + biases
    state = np.zeros(nodes)
    for step, push in enumerate(states):
        state = states[step] = (1 - leak) * state + leak * np.tanh(weights @ state + push)
    return states + states.std() * 10 ** generator.uniform(-5, -1) * generator.normal(size=states.shape)


def in_step(name, flaw, seed):
    """(states, input)"""
    felt, recorded = FLAWS[flaw](predictable_drive(name), white(100 + seed))
    return random_device(felt, seed), recorded
