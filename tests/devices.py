"""Simulated hardware of many kinds, and the truth about each by brute force. Nothing here uses physrc.

A device maps a (time, run) input to (time, run, node) states. Its generator draws only the noise and the
initial state. Noise is what differs between two runs of one input.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations_with_replacement
from math import factorial

import numpy as np
from numpy.polynomial import hermite_e, legendre
from scipy.signal import lfilter

LEAD_IN = 600


class Parts:
    """The fixed, random make-up of one piece of hardware."""

    def __init__(self, seed, nodes=24):
        generator = np.random.default_rng([seed, 11])
        self.nodes = nodes
        coupling = generator.normal(size=(nodes, nodes))
        self.coupling = coupling / np.abs(np.linalg.eigvals(coupling)).max()
        self.mask, self.offset = generator.uniform(-1, 1, (2, nodes))
        self.scatter = generator.uniform(0, 1, nodes)
        self.taps = generator.normal(size=(12, nodes))

    def network(self, u, generator, radius=0.65, gain=0.7, bias=0.4, leak=1, node=np.tanh, jitter=0):
        drive = gain * u[..., None] * self.mask + bias * self.offset
        if jitter:
            drive += jitter * normal(generator, drive)
        coupling = radius * self.coupling
        return iterate(lambda x, d: x + leak * (node(x @ coupling + d) - x), drive, generator)

    def filtered(self, u, length, decay=0.75):
        """Each node's own mixture of the last few inputs, with weights of unit length."""
        taps = self.taps[:length] * decay ** np.arange(length)[:, None]
        past = np.stack([np.roll(u, delay, axis=0) for delay in range(length)], axis=-1)
        return past @ (taps / np.linalg.norm(taps, axis=0))


def normal(generator, like):
    return generator.standard_normal(like.shape, np.float32)


def iterate(step, drive, generator):
    states, state = np.empty_like(drive), 0.3 * normal(generator, drive[0])
    for time, value in enumerate(drive):
        states[time] = state = step(state, value)
    return states


def read(states, generator, db=-40):
    """Add white noise, this far below a swing of 0.4."""
    return states + 0.4 * 10 ** (db / 20) * normal(generator, states)


def lowpass(values, pole, axis=0):
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], values, axis=axis)


def tone(generator, u, frequency, wander=0.0):
    steps = frequency + wander * lowpass(generator.normal(size=u.shape), 0.998)
    return np.sin(2 * np.pi * (np.cumsum(steps, axis=0) + generator.random(u.shape[1])))[..., None]


@dataclass(frozen=True)
class Kind:
    device: Callable
    nodes: int = 24
    windows: tuple = (50, 22, 13)  # the delays over which the truth sums degrees 1, 2 and 3
    distribution: str = "uniform"
    plain: bool = False  # its residual is noise, and the ranges must be narrow
    held_out: bool = False  # no choice in the estimator was made by looking at it


KINDS = {}


def kind(**properties):
    def register(device):
        KINDS[device.__name__] = Kind(device, **properties)
        return device

    return register


# A smooth network behind readouts of different quality.


@kind(plain=True)
def mild(parts, u, generator):
    return read(parts.network(u, generator), generator)


@kind(plain=True, nodes=40)
def mild_noisy(parts, u, generator):
    return read(parts.network(u, generator, gain=0.9), generator, -25)


@kind(plain=True)
def shot_noise(parts, u, generator):
    return generator.poisson(2000 * (1 + parts.network(u, generator))) / 2000


@kind(plain=True)
def photon_counts(parts, u, generator):
    return generator.poisson(4 * np.exp(1.4 * parts.network(u, generator))).astype(float)


@kind(plain=True)
def eight_bit(parts, u, generator):
    states = parts.network(u, generator)
    return np.round(64 * states + 0.6 * normal(generator, states)) / 64


@kind(plain=True)
def hum(parts, u, generator):
    states = parts.network(u, generator)
    return read(states, generator) + 0.06 * parts.scatter * tone(generator, u, 0.173)


@kind(plain=True)
def common_noise(parts, u, generator):
    states = parts.network(u, generator)
    return read(states, generator, -35) + 0.03 * normal(generator, u)[..., None]


@kind()
def wander(parts, u, generator):
    states = parts.network(u, generator)
    return read(states, generator) + 0.004 * lowpass(normal(generator, states), 0.98)


@kind()
def switching_gain(parts, u, generator):
    states = parts.network(u, generator)
    switched = np.cumsum(generator.random(states.shape) < 1 / 200, axis=0) % 2
    return read(states * (1 + 0.08 * switched), generator)


@kind()
def noisy_dynamics(parts, u, generator):
    return read(parts.network(u, generator, jitter=0.02), generator)


@kind(distribution="gaussian", windows=(50, 20, 12))
def gaussian_drive(parts, u, generator):
    return read(parts.network(u, generator), generator)


@kind(distribution="binary")
def binary_drive(parts, u, generator):
    return read(parts.network(u, generator), generator)


# Responses that polynomials catch badly.


@kind(windows=(7, 7, 7))
def comparators(parts, u, generator):
    return read(np.sign(parts.filtered(u, 7) + 0.3 * parts.offset), generator)


@kind(windows=(7, 7, 7))
def noisy_comparators(parts, u, generator):
    level = parts.filtered(u, 7) + 0.3 * parts.offset
    return np.sign(level + 0.08 * normal(generator, level))


@kind()
def relu(parts, u, generator):
    return read(parts.network(u, generator, 0.95, 1, 0.3, node=lambda a: np.maximum(a, 0)), generator)


@kind(windows=(50, 24, 16))
def delay_loop(parts, u, generator):
    drive = 1.9 * u[..., None] * parts.mask + 0.5
    return read(iterate(lambda x, d: np.sin(0.9 * np.roll(x, 1, -1) + d) ** 2, drive, generator), generator)


@kind(windows=(30, 16, 12))
def many_fringes(parts, u, generator):
    drive = 9 * u[..., None] * parts.mask + parts.offset
    return read(iterate(lambda x, d: np.sin(1.5 * np.roll(x, 1, -1) + d) ** 2, drive, generator), generator)


@kind(windows=(7, 7, 7))
def buried_comparators(parts, u, generator):
    return read(np.sign(parts.filtered(u, 7) + 0.3 * parts.offset), generator, -3)


@kind()
def quiet(parts, u, generator):
    return read(parts.network(u, generator, gain=1), generator, -60)


@kind(windows=(7, 7, 7), nodes=2)
def two_comparators(parts, u, generator):
    return read(np.sign(parts.filtered(u, 7) + 0.3 * parts.offset), generator)


@kind(windows=(120, 40, 20))
def near_chaos(parts, u, generator):
    return read(parts.network(u, generator, 1.45, 1.5, 0.2, jitter=0.003), generator)


@kind(windows=(80, 36, 20))
def spiking(parts, u, generator):
    drive = 0.2 + 0.07 * parts.offset + 0.5 * u[..., None] * parts.mask
    drive += 0.02 * normal(generator, drive)
    voltage = iterate(lambda v, d: np.where(v > 1, 0, 0.82 * v) + d, drive, generator)
    return read(lowpass((voltage > 1).astype(float), 0.55), generator)


@kind(windows=(200, 40, 18))
def bistable(parts, u, generator):
    drive = (1.15 + 0.6 * parts.scatter) * np.sign(parts.mask) * u[..., None] + 0.03 * parts.offset
    drive += 0.01 * normal(generator, drive)
    return read(iterate(lambda x, d: np.tanh(2.1 * x + d), drive, generator), generator)


@kind(windows=(LEAD_IN,), nodes=16)
def rc_bank(parts, u, generator):
    poles = np.exp(-1 / np.geomspace(1, 80, parts.nodes))
    return read(np.stack([lowpass(u, pole) for pole in poles], axis=-1), generator, -50)


@kind(windows=(300,))
def leaky(parts, u, generator):
    return read(parts.network(u, generator, 0.5, 1.5, leak=0.04), generator, -65)


@kind(windows=(5, 5, 5), nodes=80)
def speckle(parts, u, generator):
    field = np.exp(0.5j * np.pi * u)
    other = Parts(1, parts.nodes)
    light = np.abs(parts.filtered(field, 5) + 1j * other.filtered(field, 5)) ** 2
    light = 1 - np.exp(-light / 3)
    return light + 0.01 * np.sqrt(light) * normal(generator, light)


@kind(windows=(80, 30, 16))
def memristors(parts, u, generator):
    voltage = u[..., None] * (0.6 + parts.scatter) + 0.4 * parts.offset

    def step(state, v):
        over = np.sign(v) * np.maximum(np.abs(v) - 0.3, 0)
        return np.clip(0.9 * state + 0.5 * over * (1.1 - np.sign(v) * state), -1, 1)

    return read((1.2 + iterate(step, voltage, generator)) * voltage, generator)


@kind(distribution="gaussian", windows=(6, 6, 6))
def gaussian_fringes(parts, u, generator):
    return read(np.sin(parts.filtered(u, 6) + parts.offset), generator, -30)


@kind(windows=(150, 40, 18))
def duffing(parts, u, generator):
    turn = 0.93 * np.exp(1j * (0.3 + 2.4 * parts.scatter))
    drive = 0.4 * u[..., None] * parts.mask + 0j
    return read(
        iterate(lambda z, d: z * turn * np.exp(0.5j * abs(z) ** 2) + d, drive, generator).real, generator
    )


# Kept aside: nothing in the estimator was chosen or changed for these.


@kind(held_out=True, plain=True)
def slow_detector(parts, u, generator):
    states = parts.network(u, generator, gain=0.6)
    return lowpass(read(states, generator, -30), 0.7, axis=-1)


@kind(held_out=True, plain=True)
def wandering_hum(parts, u, generator):
    states = parts.network(u, generator, radius=0.5)
    return read(states, generator, -35) + 0.1 * parts.mask * tone(generator, u, 0.31, 0.002)


@kind(held_out=True)
def glitches(parts, u, generator):
    states = parts.network(u, generator)
    return read(states, generator) + 0.3 * normal(generator, states) * (generator.random(states.shape) < 1e-3)


@kind(held_out=True)
def three_bit(parts, u, generator):
    return read(np.round(4 * parts.network(u, generator)) / 4, generator)


@kind(held_out=True, windows=(10, 10, 10))
def rectifiers(parts, u, generator):
    return read(np.abs(parts.filtered(u, 10, 0.85) + 0.2 * parts.offset), generator, -35)


@kind(held_out=True, windows=(60, 30, 18))
def backlash(parts, u, generator):
    width = 0.1 + 0.5 * parts.scatter
    return read(
        iterate(lambda x, d: np.clip(x, d - width, d + width), parts.filtered(u, 3), generator), generator
    )


@kind(held_out=True, windows=(6, 6, 6))
def stochastic_bits(parts, u, generator):
    level = parts.filtered(u, 6) + 0.3 * parts.offset
    return (np.tanh(2 * level) > generator.uniform(-1, 1, level.shape)).astype(float)


@kind(held_out=True, plain=True)
def laser_noise(parts, u, generator):
    light = 1 + parts.network(u, generator, gain=0.8)
    return read(light * (1 + 0.02 * normal(generator, u)[..., None]), generator, -32)


@kind(held_out=True, windows=(70, 28, 15))
def synapses(parts, u, generator):
    pulses = (parts.filtered(u, 2) + 1.5) ** 2 / 4
    store = iterate(lambda r, p: r + 0.15 * (1 - r) - 0.5 * r * p / (1 + p), pulses, generator)
    return read(store * pulses, generator, -45)


@kind(held_out=True, windows=(60, 26, 15))
def phase_oscillators(parts, u, generator):
    drive = 0.9 * u[..., None] * parts.mask + 0.3 * parts.offset
    drive += 0.005 * normal(generator, drive)
    phase = iterate(lambda p, d: p + d - 0.7 * np.sin(p) + 0.2 * np.sin(p) @ parts.coupling, drive, generator)
    return read(np.sin(phase), generator)


@kind(held_out=True, windows=(8, 8, 8))
def winner_takes_all(parts, u, generator):
    level = parts.filtered(u, 8)
    rivals = np.maximum(np.roll(level, 1, axis=-1), np.roll(level, 2, axis=-1))
    return read(level * (level > rivals), generator, -30)


@kind(held_out=True, windows=(40, 20, 12))
def logistic_maps(parts, u, generator):
    rate = 2.9 + 0.5 * parts.scatter + 0.5 * u[..., None] * np.sign(parts.mask)
    return read(iterate(lambda x, r: np.clip(r * x * (1 - x), 0.01, 0.99), rate, generator), generator)


@kind(held_out=True, windows=(6, 6, 6))
def clipped_amplifiers(parts, u, generator):
    return read(np.clip(3 * parts.filtered(u, 6) + parts.offset, -1, 1), generator, -20)


def draw_input(distribution, shape, generator):
    if distribution == "gaussian":
        return generator.normal(size=shape)
    return (
        generator.choice([-1.0, 1.0], shape) if distribution == "binary" else generator.uniform(-1, 1, shape)
    )


def respond(name, u, generator):
    """The (time, run, node) states for a (time, run) input."""
    return KINDS[name].device(Parts(list(name.encode())[-1] + len(name), KINDS[name].nodes), u, generator)


def record(name, seed, steps=5000, repeats=1):
    """States, as (time, node) or (repeat, time, node), and the input."""
    generator = np.random.default_rng([seed, 12])
    u = draw_input(KINDS[name].distribution, (LEAD_IN + steps, 1), generator)
    states = respond(name, np.repeat(u, repeats, axis=1), generator)[LEAD_IN:].swapaxes(0, 1)
    return states[0] if repeats == 1 else states, u[LEAD_IN:, 0]


def polynomials(distribution, u):
    """The orthonormal ones of power 0 to 3."""
    if distribution == "binary":
        return [np.ones_like(u), u, 0 * u, 0 * u]
    if distribution == "gaussian":
        return [hermite_e.hermeval(u, np.eye(4)[power]) / np.sqrt(factorial(power)) for power in range(4)]
    return [legendre.legval(u, np.eye(4)[power]) * np.sqrt(2 * power + 1) for power in range(4)]


def projections(states, table, degree, window):
    """(target, node): the mean product of the states with each target of one degree."""
    lagged = np.stack([table[:, LEAD_IN - delay : table.shape[1] - delay] for delay in range(window)], axis=1)
    parts = []
    for first in combinations_with_replacement(range(window), degree - 1):
        # The last factor either raises the power of the oldest one so far, or is older still.
        def product(delays):
            return np.prod([lagged[delays.count(delay), delay] for delay in set(delays)], axis=0)

        if first:
            parts.append(product((*first, first[-1]))[None] @ states)
            parts.append((lagged[1, first[-1] + 1 :] * product(first)) @ states)
        else:
            parts.append(lagged[1] @ states)
    return np.vstack(parts).astype(float) / len(states)


class Truth:
    """From `runs` inputs that are each played twice. Products are taken only between different runs or
    repeats, so they hold no null bias. `degrees` says how many degrees are summed."""

    def __init__(self, name, runs=12, steps=5000, averages=1, degrees=0):
        properties, generator = KINDS[name], np.random.default_rng(13)
        u = draw_input(properties.distribution, (LEAD_IN + steps, runs), generator)

        def play():
            states = sum(respond(name, u, generator)[LEAD_IN:] for _ in range(averages)) / averages
            return np.ascontiguousarray((states - states.mean(axis=(0, 1))).swapaxes(0, 1))

        def covariance(states):
            return states.swapaxes(1, 2) @ states / steps

        first, second = play(), play()
        self._states, self._noise = (
            (covariance(first) + covariance(second)) / 2,
            covariance(first - second) / 2,
        )
        tables = np.array(polynomials(properties.distribution, u.T), np.float32).swapaxes(0, 1)
        pairs = list(zip(np.float32((first + second) / 2), tables, strict=True))
        self._degrees = []
        for degree, window in enumerate(properties.windows[:degrees], start=1):
            each = np.array([projections(states, table, degree, window) for states, table in pairs])
            summed, own = each.sum(axis=0), each.swapaxes(1, 2) @ each
            between, with_others = summed.T @ summed - own.sum(axis=0), each.swapaxes(1, 2) @ summed - own
            without = between - with_others - with_others.swapaxes(1, 2)
            self._degrees.append(
                np.array([between / (runs * (runs - 1)), *without / ((runs - 1) * (runs - 2))])
            )

    def of(self, nodes=slice(None)):
        """The value and jackknife error of `total`, `floor`, and each degree's capacity, for these nodes."""
        runs = len(self._states)

        def chosen(matrices):
            return matrices[:, nodes][:, :, nodes]

        def means(each):
            """Over all runs, and then over all but each one."""
            return chosen(np.array([each.mean(axis=0), *(each.sum(axis=0) - each) / (runs - 1)]))

        states, noise = means(self._states), means(self._noise)
        inverse = np.linalg.inv(states)
        values = {
            "total": np.sum(inverse * (states - noise), axis=(1, 2)),
            "floor": np.trace(noise, axis1=1, axis2=2) / np.trace(states, axis1=1, axis2=2),
            **{
                d: np.sum(inverse * chosen(each), axis=(1, 2))
                for d, each in enumerate(self._degrees, start=1)
            },
        }
        return {key: (each[0], np.sqrt(runs - 1) * each[1:].std()) for key, each in values.items()}


def judge(result, truth):
    """Whether a result's ranges hold the true total and floor, and each degree lies within two errors.

    The estimate at one end of each range has its own standard error, and so has the truth.
    """
    true = truth.of(result.node.values.astype(int))

    def is_below(value, error, key, sign):
        return bool(sign * (value - true[key][0]) <= 2 * np.hypot(error, true[key][1]))

    total = is_below(result.total_capacity, result.total_capacity_stderr, "total", 1)
    total &= is_below(result.total_capacity_upper, 0, "total", -1)
    floor = is_below(result.noise_floor, result.noise_floor_stderr, "floor", -1)
    floor &= is_below(result.noise_floor_lower, 0, "floor", 1)
    degrees = [
        all(is_below(result.capacity[d - 1], result.capacity_stderr[d - 1], d, sign) for sign in (1, -1))
        for d in (1, 2, 3)
        if d in true
    ]
    return total, floor, degrees
