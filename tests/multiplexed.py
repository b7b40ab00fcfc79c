"""A time-multiplexed reservoir seen through an oscilloscope, with the truth that folding should recover."""

from itertools import combinations_with_replacement

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.signal import lfilter

FINE = 64


def network(input, nodes, seed=0):
    random = np.random.default_rng(seed)
    weights = random.standard_normal((nodes, nodes))
    weights *= 0.6 / np.abs(np.linalg.eigvals(weights)).max()
    gains, bias = random.uniform(-1, 1, nodes), random.uniform(-0.5, 0.5, nodes)
    states = np.zeros((len(input) + 1, nodes))
    for step, value in enumerate(input):
        states[step + 1] = np.tanh(weights @ states[step] + gains * value + bias)
    return states[1:]


def capture(levels, period, start=0.0, samples=None, edge="sharp", width=0.15):
    """Sample (step, slot) levels. Step 0 begins at `start`, and sample i is taken at i + 0.5.

    `period` is in samples, or a function from samples to steps. Edges are "sharp", "area" (averaged over
    each sample), or "rc" and "gaussian" with a `width` in slots. The signal idles at 0.
    """
    steps, slots = levels.shape
    samples = int(start + steps * period + 1e-6) if samples is None else samples
    line = np.pad(levels.ravel(), 8)

    def place(moment):
        since = np.arange(samples) + moment - start
        return np.clip((period(since) if callable(period) else since / period) * slots + 8, 0, len(line) - 1)

    if edge == "sharp":
        return line[place(0.5).astype(int)]
    if edge == "area":
        total = np.append(0, np.cumsum(line))
        return (
            (
                np.interp(place(1), np.arange(len(total)), total)
                - np.interp(place(0), np.arange(len(total)), total)
            )
            * period
            / slots
        )
    where = place(0.5)
    slot = where.astype(int)
    if edge == "rc":
        decay = np.exp(-1 / width)
        before = lfilter([0, 1 - decay], [1, -decay], line)
        return line[slot] + (before - line)[slot] * np.exp((slot - where) / width)
    fine = gaussian_filter1d(np.repeat(line, FINE // 2), width * FINE // 2)
    return np.interp(where * (FINE // 2) - 0.5, np.arange(len(fine)), fine)


def capacity(states, input):
    """Adjusted R² summed over Legendre products to degree 3, for an input that is uniform on ±1."""
    rows = np.arange(20, len(input))
    scaled = 2 * (input - input.min()) / np.ptp(input) - 1
    targets = []
    for degree, window in ((1, 12), (2, 6), (3, 4)):
        for delays in combinations_with_replacement(range(window), degree):
            factors = [np.polynomial.Legendre.basis(delays.count(d))(scaled[rows - d]) for d in set(delays)]
            targets.append(np.prod(factors, 0))
    targets = np.transpose(targets) - np.mean(targets, 1)
    basis = np.linalg.qr(states[rows] - states[rows].mean(0))[0]
    shares = np.sum((basis.T @ targets) ** 2, 0) / np.sum(targets**2, 0)
    return np.sum(1 - (1 - shares) * (len(rows) - 1) / (len(rows) - 1 - states.shape[1]))


def floor_db(repeats):
    """The variance between (repeat, step, node) plays, over the whole variance."""
    return 10 * np.log10(repeats.var(0, ddof=1).mean() / repeats.var(1).mean())
