"""Faults of a readout chain, to add to a reservoir with a known answer. Nothing here uses physrc."""

import numpy as np
from closed_forms import Reservoir
from scipy.signal import lfilter


def wander(generator, steps, lifetime=500):
    """Gaussian, of variance 1, and correlated over `lifetime` steps."""
    decay, settling = np.exp(-1 / lifetime), 6 * lifetime
    values = lfilter([np.sqrt(1 - decay**2)], [1, -decay], generator.normal(size=steps + settling))
    return values[settling:]


def line(generator, steps, frequency, wandering=0.005):
    """A sine of variance 1, whose frequency wanders by this much rms."""
    cycles = np.cumsum(frequency + wandering * wander(generator, steps)) + generator.random()
    return np.sqrt(2) * np.sin(2 * np.pi * cycles)


def pickup_shape(reservoir, decibels=20, seed=5):
    """How a disturbance of variance 1 shows on the nodes, to stand this far above the white noise."""
    shape = np.random.default_rng(seed).uniform(0, 1, len(reservoir.noise))
    return shape / np.linalg.norm(shape) * np.sqrt(10 ** (decibels / 10) * np.trace(reservoir.noise))


def with_noise(reservoir, covariance):
    return Reservoir(reservoir.targets, reservoir.weights, reservoir.noise + covariance)
