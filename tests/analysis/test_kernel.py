import math

import numpy as np
import pytest
from closed_forms import INPUT_LAWS, polynomial

from physrc.analysis.joint.leverage import Leverage
from physrc.numerics.correlation import run_sums
from physrc.numerics.least_squares import Fit
from physrc.numerics.polynomials import Basis
from physrc.numerics.products import TargetRows
from physrc.numerics.record import Sample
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


@pytest.mark.parametrize("gaps", [0, 9, 200])
def test_a_fit_that_grows_and_shrinks_equals_plain_least_squares(gaps):
    generator, steps = np.random.default_rng(gaps), 9000
    drive, states = generator.uniform(-1, 1, (steps, 2)), generator.normal(size=(steps, 3))
    factors, history = Basis.of(drive).factors(drive, np.float64), np.arange(steps)
    history[generator.integers(steps, size=gaps)] = history[steps - gaps : steps] = -1
    # In any order and with holes, so that a target's predecessor may come later, or never.
    targets = targets_of(window_runs({1: 30, 2: 12, 3: 5}, (11, 11), 10**6))
    targets = [targets[index] for index in generator.permutation(len(targets))[:500]]
    fit = Fit.of(Sample(factors, states, history), 30, targets[:220]).without_dependent(0.02)
    fit = fit.kept([*range(200), *range(205, 221)]).extended(targets[220:])
    plain = np.array([plain_product(factors, target) for target in fit.targets])[:, history >= 30]
    gram = plain @ plain.T
    np.testing.assert_allclose(fit.gram, gram, atol=1e-8)
    expected = np.linalg.solve(gram, plain @ states[history >= 30])
    np.testing.assert_allclose(fit.coefficients, expected, atol=1e-10)
    assert len(fit.extended(targets[:1]).without_dependent(0.02).targets) == len(fit.targets)


@pytest.mark.parametrize("law", ["uniform", "gaussian", "skewed", "binary", "correlated"])
def test_estimated_leverages_match_the_hat_matrix(law):
    generator, steps = np.random.default_rng(0), 6000
    drive = INPUT_LAWS["uniform" if law == "correlated" else law](generator, steps)[:, None]
    drive += 0.8 * np.roll(drive, 1) * (law == "correlated")
    basis = Basis.of(drive)
    targets = targets_of(window_runs({1: 30, 2: 18, 3: 11, 4: 5}, basis.max_powers, 10**6))[:450]
    factors = basis.factors(drive, np.float64)
    fit = Fit.of(Sample(factors, generator.normal(size=(steps, 1)), np.arange(steps)), 30, targets)
    plain = np.array([plain_product(factors, target) for target in fit.targets])[:, 30:]
    exact = np.sum(plain * np.linalg.solve(plain @ plain.T, plain), axis=0)
    errors = Leverage(fit)(plain, plain**2) - exact
    assert np.std(errors) < 0.011
    assert abs(errors.sum()) < 0.02 * len(targets)
    assert np.abs(errors[exact > 0.3]).max(initial=0) < 1e-6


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
