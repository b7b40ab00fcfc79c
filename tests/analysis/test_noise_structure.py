"""Lines, wander and glitches in a bare residual, and what must not pass for them."""

import numpy as np
import pytest
from noisy_chains import line, wander
from scipy.signal import butter, lfilter

from physrc.analysis.noise.structure import find_structure
from physrc.numerics.least_squares import Fit
from physrc.numerics.polynomials import Basis
from physrc.numerics.record import Sample
from physrc.numerics.weighted_fit import WeightedFit
from physrc.numerics.weights import Weights

STEPS = 3000


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def structure_of(residual, response=None):
    if response is None:
        response = 10 * np.random.default_rng(1).normal(size=residual.shape)
    residual = residual - residual.mean(axis=0)
    return find_structure(residual, response, np.ones(len(residual), bool), np.eye(residual.shape[1]))


def test_white_noise_has_no_structure(generator):
    for _ in range(100):
        steps, nodes = generator.choice([100, 500, 3000]), generator.choice([1, 3, 10, 30])
        found = structure_of(generator.normal(size=(steps, nodes)) @ generator.normal(size=(nodes, nodes)))
        assert (found.lines, found.wander, found.glitches.any()) == ([], None, False)


def test_a_line_far_above_the_noise_leaks_nowhere(generator):
    found = structure_of(
        generator.normal(size=(STEPS, 1)) + 1000 * line(generator, STEPS, 0.2137, 0)[:, None]
    )
    assert found.line_covariance.item() == pytest.approx(1e6, rel=0.01)
    assert found.broadband_covariance.item() == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize(("frequency", "wandering"), [(0.2, 0.03), (0.49, 0.02), (0.06, 0.03), (0.01, 0.005)])
def test_a_line_may_wander_far(frequency, wandering):
    for seed in range(10):
        generator = np.random.default_rng(seed)
        pickup = 10 * line(generator, STEPS, frequency, wandering)
        found = structure_of(generator.normal(size=(STEPS, 3)) + pickup[:, None])
        assert np.trace(found.broadband_covariance) - 3 < 0.02 * 300


COLOURS = {
    "a broad, low peak": ([1], [1, 0, 0.65]),
    "high-passed wander": ([1, -1], np.polymul([1, -0.95], [1, -0.97])),
    "one pole": ([1], [1, -0.85]),
    "two poles": butter(4, 0.12),
}


@pytest.mark.parametrize("colour", COLOURS)
def test_coloured_noise_is_no_line(generator, colour):
    for _ in range(5):
        noise = lfilter(*COLOURS[colour], generator.normal(size=(10 * STEPS, 1)), axis=0)
        assert not structure_of(noise).lines


def test_a_few_slow_swings_are_wander(generator):
    found = structure_of(generator.normal(size=(STEPS, 1)) + 10 * line(generator, STEPS, 0.0025, 0)[:, None])
    assert not found.lines
    assert found.wander_covariance.item() == pytest.approx(100, rel=0.05)


def test_what_is_no_slower_than_the_response_is_no_wander(generator):
    missed, response = (wander(generator, STEPS, 30)[:, None] for _ in range(2))
    assert structure_of(missed, 10 * response).wander_covariance.item() < 0.2


def test_frequent_glitches_do_not_pass_for_variance(generator):
    residual = generator.normal(size=(STEPS, 30))
    residual[::50, 4] += 100
    assert structure_of(residual).glitches.sum() == 60


def test_a_gentle_slope_is_no_wander(generator):
    noise = lfilter([1], [1, -0.4], generator.normal(size=(100_000, 2)), axis=0)
    assert structure_of(noise).wander is None


def test_what_a_fit_picks_up_of_a_wander_is_no_slow_response(generator):
    slow = 5 * wander(generator, STEPS, 50)[:, None]
    found = structure_of(
        slow + generator.normal(size=(STEPS, 1)), 0.5 * wander(generator, STEPS, 50)[:, None]
    )
    assert found.wander_covariance.item() > 0.8 * slow.var()


@pytest.mark.parametrize("nodes", [1, 200])
def test_long_tails_are_no_glitches(generator, nodes):
    tails = generator.laplace(size=(STEPS, 1)) if nodes == 1 else generator.lognormal(0, 0.1, (STEPS, 1))
    assert not structure_of(
        tails * (generator.normal(size=(STEPS, nodes)) if nodes > 1 else 1)
    ).glitches.any()


def test_outliers_at_the_largest_response_are_no_glitches(generator):
    response, noise = generator.normal(size=(2, STEPS, 1))
    residual = 0.01 * (noise + 15 * (abs(response) > 3))
    assert not structure_of(residual, response).glitches.any()
    assert structure_of(residual, response[::-1]).glitches.sum() == np.sum(abs(response) > 3)
    residual[response.argmax()] = 50
    assert structure_of(residual, response).glitches[response.argmax()]


def test_the_weighted_fit_is_generalised_least_squares(generator):
    """Against the textbook formula, with the missing steps struck from each frame's covariance."""
    drive = generator.uniform(-1, 1, (400, 1))
    history = np.where(generator.random(400) < 0.2, -1, np.arange(400))
    states = generator.normal(size=(400, 2)) * (history >= 0)[:, None]
    factors = Basis.of(drive).factors(drive, np.float64)
    plain = Fit.of(Sample(factors, states, history), 1, [((0, 0, 1),), ((1, 0, 1),)])
    spectrum = 1 + 100 * (abs(np.arange(1000) - 300) < 20)
    weights = Weights.of(np.array([[1.0], [0]]), np.array([[1.0, 0]]), spectrum)
    fit = WeightedFit(plain, [weights], 32)

    rows = np.flatnonzero(history >= 1)
    frequencies, lags = (np.arange(1000) + 0.5) / 2000, np.subtract.outer(rows, rows)
    covariance = (np.cos(2 * np.pi * np.outer(range(400), frequencies)) @ spectrum)[abs(lags)]
    covariance *= np.equal.outer(rows // fit.frame, rows // fit.frame)
    targets = np.column_stack([np.ones(len(rows)), factors[0, 1, rows], factors[0, 1, rows - 1]])
    weighted = np.linalg.solve(covariance, targets)
    truth = np.linalg.solve(weighted.T @ targets, weighted.T @ states[rows, 0])
    np.testing.assert_allclose(fit.coefficients[:, 0], truth, atol=1e-9)
    np.testing.assert_allclose(
        fit.coefficients[:, 1], np.linalg.lstsq(targets, states[rows, 1])[0], atol=1e-9
    )
