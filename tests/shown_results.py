"""Results for the figures and the report to show. Each is computed once, and known by construction."""

from functools import cache

import numpy as np

import physrc

AWKWARD = ("<b id=x>", "$a_^$", "=1+1", "_first")
STEPS = 2000


def drive(steps=STEPS, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, steps)


def noise(*shape, seed=1):
    return np.random.default_rng(seed).normal(size=shape)


def legendre(u, degree):
    """With unit variance under a uniform input."""
    return np.sqrt(2 * degree + 1) * np.polynomial.Legendre.basis(degree)(u)


def taps(u):
    """Two delays of degree 1 and one target of degree 2, with variances 4, 1 and 1/4."""
    return np.column_stack([2 * legendre(u, 1), legendre(np.roll(u, 1), 1), legendre(u, 2) / 2])


def analysed(states, u, **options):
    return physrc.analyze(physrc.recording(states, u), **options)


@cache
def known():
    """The taps and an empty fourth node, under noise of variance 1/4, with awkward names throughout.

    A node with signal s holds s / (s + 1/4): C_1 = 16/17 + 4/5 and C_2 = 1/2. The floor is 1 / 6.25.
    """
    u = drive()
    states = np.column_stack([taps(u), 0 * u]) + noise(STEPS, 4) / 2
    recording = physrc.recording(states, u).assign_coords(node=list(AWKWARD))
    return physrc.analyze(recording.assign_attrs(source="".join(AWKWARD)))


@cache
def pure_noise():
    return analysed(noise(600, 6), drive(600))


@cache
def one_node():
    u = drive(600)
    return analysed((legendre(u, 1) + 0.1 * noise(600))[:, None], u)


@cache
def repeated():
    u = drive()
    return analysed(taps(u) + noise(2, STEPS, 3), u)


@cache
def shared_noise():
    """Nearly all of the noise is common to the nodes, so the weakest mode lies far below the floor."""
    u = drive()
    return analysed(taps(u) + noise(STEPS, 1) + noise(STEPS, 3, seed=2) / 20, u)


def sharp_recording(repeats=1):
    """Six comparators on mixtures of eight inputs, read 40 dB above the noise: a whole capacity of 6."""
    u = drive()
    past = np.column_stack([np.roll(u, delay) for delay in range(8)])
    states = np.sign(past @ noise(8, 6, seed=2)) + noise(repeats, STEPS, 6) / 100
    return physrc.recording(states.squeeze(), u)


@cache
def sharp(repeats=1):
    """Much of the response lies beyond the targets, and only repeats tell it from noise."""
    return physrc.analyze(sharp_recording(repeats))


@cache
def published():
    u = drive()
    return analysed(taps(u) + noise(STEPS, 3) / 2, u, estimator="published")


@cache
def many_nodes():
    u = drive(1000)
    return analysed(taps(u) @ noise(3, 150, seed=2) + noise(1000, 150), u, delays={1: 4, 2: 2})


@cache
def two_channels():
    u = drive((800, 2))
    return analysed(np.column_stack([u, u[:, 0] * u[:, 1]]) + noise(800, 3) / 20, u)


@cache
def tasks():
    u = drive(600)
    targets = dict(zip(AWKWARD, [u, np.roll(u, 1), u**2, noise(600, seed=3)], strict=True))
    return physrc.score_tasks(physrc.recording(taps(u) + noise(600, 3) / 20, u), targets)


@cache
def comparison():
    return physrc.compare(known(), repeated(), one_node(), names=AWKWARD[:3])


@cache
def sweep():
    """A grid whose fifth point, at ("=1+1", 1), has the most capacity."""
    results = [one_node(), pure_noise(), pure_noise(), one_node(), known(), repeated()]
    table = {"kind": np.repeat(AWKWARD[:3], 2).tolist(), "gain": [1, 2] * 3}
    return physrc.sweep(results, table=table, workers=1)
