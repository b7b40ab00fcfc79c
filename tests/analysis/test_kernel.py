import math

import numpy as np
import pytest
from closed_forms import INPUT_LAWS, polynomial

from physrc.numerics.correlation import run_sums
from physrc.numerics.polynomials import Basis
from physrc.numerics.products import TargetRows
from physrc.numerics.targets import patterns, targets_of, window_runs
from physrc.numerics.whitening import mode_span


def plain_product(factors, target):
    steps = factors.shape[-1]
    values = np.ones(steps)
    for delay, channel, power in target:
        source = np.arange(steps) - delay
        values *= np.where((source >= 0) & (source < steps), factors[channel, power, source % steps], 0)
    return values


@pytest.mark.parametrize("seed", range(8))
def test_both_ways_of_scoring_equal_a_plain_loop(seed):
    generator = np.random.default_rng(seed)
    steps, width = generator.integers(40, 900), generator.integers(1, 40)
    factors, columns = generator.normal(size=(2, 6, steps)), generator.normal(size=(steps, width))
    choices = [pattern for degree in range(1, 6) for pattern in patterns(degree, (5, 5), 6, 40)]
    counts = generator.choice([1, 2, 3, 5, 9, 20, 70, 300], 30)
    runs = [(choices[generator.integers(len(choices))], int(count)) for count in counts]
    targets = targets_of(runs)
    plain = np.array([plain_product(factors, target) for target in targets])
    np.testing.assert_allclose(run_sums(factors, runs, columns), plain @ columns, atol=1e-9)
    valid = generator.random(steps) < 0.8
    np.testing.assert_allclose(TargetRows(targets)(factors, slice(7, steps), valid), (plain * valid)[:, 7:])


@pytest.mark.parametrize(
    ("degree", "window", "channels"), [(1, 9, 2), (2, 7, 1), (3, 5, 2), (5, 4, 1), (4, 3, 3)]
)
def test_a_window_holds_each_product_once(degree, window, channels):
    targets = targets_of(window_runs({degree: window}, (11,) * channels, 10**6))
    assert len(targets) == len(set(targets)) == math.comb(window * channels + degree - 1, degree)
    binary = targets_of(window_runs({degree: window}, (1,) * channels, 10**6))
    assert len(binary) == math.comb(window * channels, degree)


def test_a_uniform_input_gets_legendre_polynomials():
    drive = np.random.default_rng(0).uniform(-1, 1, (3000, 1))
    table = Basis.of(drive).factors(drive, np.float64)
    np.testing.assert_allclose(table[0], [polynomial(drive[:, 0], power) for power in range(12)], atol=1e-10)


@pytest.mark.parametrize(
    ("law", "powers"), [("gaussian", 11), ("skewed", 11), ("binary", 1), ("three levels", 2)]
)
def test_other_inputs_get_polynomials_that_are_orthonormal_on_them(law, powers):
    drive = INPUT_LAWS[law](np.random.default_rng(1), 3000)[:, None]
    basis = Basis.of(drive)
    assert basis.max_powers == (powers,)
    table = basis.factors(drive, np.float64)[0, : powers + 1]
    np.testing.assert_allclose(table @ table.T / 3000, np.eye(powers + 1), atol=1e-6)


def test_onset_and_offset():
    scores = np.array([[0, 0.004, 0.007, 0.5, 0.001, 0.02, 0], [0.001] * 7, [0.006] * 7])
    onset, offset, used = mode_span(scores, 0.01, 0.01)
    assert (onset.tolist(), offset.tolist(), used.tolist()) == ([2, -1, 1], [5, -1, 1], [4, 0, 1])
