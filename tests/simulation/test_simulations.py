import json

import numpy as np
import pytest
import xarray as xr

from physrc import ESN, PhysrcError, simulate
from physrc.simulation.simulations import simulate_many

NODES, STEPS = 8, 20_000


@pytest.fixture(scope="module")
def clean():
    return simulate(NODES, STEPS, snr_db=None).states.values


def test_a_row_holds_what_its_own_input_caused():
    made, network = simulate(6, 300, snr_db=None, seed=3), ESN(6, seed=3)
    states, drive = made.states.values, made.input.values
    inside = states[:-1] @ network.weights.T + np.outer(drive[1:], network.input_weights) + network.bias
    np.testing.assert_allclose(states[1:], np.tanh(inside), atol=1e-14)


def test_the_input_is_white_and_uniform():
    drive = simulate(1, STEPS).input.values
    np.testing.assert_allclose(np.sort(drive), np.linspace(-1, 1, STEPS), atol=0.03)
    assert abs(np.corrcoef(drive[1:], drive[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize(("spectral_radius", "leak_rate"), [(0.5, 1), (0.95, 1), (0.9, 0.02)])
def test_there_is_no_transient(spectral_radius, leak_rate):
    settings = {"spectral_radius": spectral_radius, "leak_rate": leak_rate, "weight_law": "tables"}
    states = simulate(10, input=np.full(50, 0.3), activation="linear", snr_db=None, **settings).states.values
    network = ESN(10, **settings)
    resting = np.linalg.solve(np.eye(10) - network.weights, 0.3 * network.input_weights[:, 0] + network.bias)
    np.testing.assert_allclose(states[0], resting, atol=1e-6)


@pytest.mark.parametrize("noise", ["equal", "unequal", "bandlimited", "common"])
def test_additive_noise_has_the_stated_size_and_shape(clean, noise):
    correlation = {"noise_correlation": 0.8} if noise in ("bandlimited", "common") else {}
    added = simulate(NODES, STEPS, snr_db=17, noise=noise, **correlation).states.values - clean
    assert 10 * np.log10(clean.var(axis=0).sum() / added.var(axis=0).sum()) == pytest.approx(17, abs=0.1)
    deviations = added.std(axis=0)
    assert deviations.max() / deviations.min() == pytest.approx(10 if noise == "unequal" else 1, rel=0.03)
    distance = np.abs(np.subtract.outer(range(NODES), range(NODES)))
    expected = {"bandlimited": 0.8**distance, "common": 0.8 ** (distance > 0)}.get(noise, np.eye(NODES))
    np.testing.assert_allclose(np.corrcoef(added.T), expected, atol=0.03)
    assert abs(np.corrcoef(added[1:, 0], added[:-1, 0])[0, 1]) < 0.03


def test_multiplicative_noise_is_a_gain(clean):
    gain = simulate(NODES, STEPS, snr_db=None, multiplicative_noise=0.05).states.values / clean
    assert (gain.mean(), gain.std()) == pytest.approx((1, 0.05), abs=0.001)


def test_quantisation_rounds_to_the_nearest_level(clean):
    states = simulate(NODES, STEPS, snr_db=None, bits=4).states.values
    np.testing.assert_allclose(np.unique(states), np.linspace(clean.min(), clean.max(), 16))
    assert np.abs(states - clean).max() == pytest.approx(np.ptp(clean) / 30, rel=1e-3)


def test_repeats_share_the_signal_and_not_the_noise(clean):
    added = (simulate(NODES, STEPS, snr_db=20, repeats=7).states.values - clean).reshape(7, -1)
    variance = clean.var(axis=0).mean() / 100
    np.testing.assert_allclose(np.cov(added) / variance, np.eye(7), atol=0.02)


def test_loop_noise_differs_between_repeats_of_the_same_network(clean):
    added = simulate(NODES, STEPS, snr_db=None, loop_noise=1e-3, repeats=2).states.values - clean
    assert 3e-4 < added.std() < 2e-3
    assert abs(np.corrcoef(added.reshape(2, -1))[0, 1]) < 0.02


def test_a_seed_fixes_everything_and_a_shorter_run_is_the_start_of_a_longer(clean):
    noisy = {"noise": "common", "loop_noise": 0.1, "multiplicative_noise": 0.1, "repeats": 2}
    xr.testing.assert_identical(simulate(5, 200, **noisy), simulate(5, 200, **noisy))
    assert not np.allclose(simulate(5, 200, seed=1).states, simulate(5, 200).states)
    np.testing.assert_array_equal(simulate(NODES, 500, snr_db=None).states, clean[:500])


def test_a_given_input_is_played_as_it_is_and_keeps_its_holes():
    drive = np.random.default_rng(0).normal(1, 0.2, (400, 2))
    drive[50, 1] = np.nan
    made = simulate(5, input=drive, snr_db=None)
    np.testing.assert_array_equal(made.input, drive)
    assert np.isfinite(made.states).all()
    np.testing.assert_allclose(made.states[200:], ESN(5, channels=2).run(drive[60:])[140:])


def test_many_are_what_each_would_be_alone(monkeypatch):
    monkeypatch.setattr("physrc.simulation.simulations.HELD_VALUES", 9_000)
    drive = np.random.default_rng(0).uniform(-1, 1, 300)
    settings = [
        {"seed": seed, "nodes": 4 + seed % 2, "spectral_radius": 0.4 * seed, "loop_noise": 0.1 * (seed % 3)}
        for seed in range(7)
    ]
    for own, made in zip(settings, simulate_many(settings, input=drive, repeats=2), strict=True):
        xr.testing.assert_identical(made, simulate(input=drive, repeats=2, **own))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"nodes": 0}, "nodes"),
        ({"nodes": 10**6}, "at most 5,000"),
        ({"steps": 10.5}, "whole number"),
        ({"steps": 10**12}, "at most"),
        ({"steps": 10**6, "nodes": 4_000}, "limit"),
        ({"repeats": 0}, "repeats"),
        ({"spectral_radius": np.nan}, "spectral_radius"),
        ({"leak_rate": 0}, "leak_rate"),
        ({"activation": "relu"}, "tanh, sin2"),
        ({"noise": "pink"}, "equal"),
        ({"snr_db": "high"}, "snr_db"),
        ({"bits": 0}, "bits"),
        ({"seed": -1}, "seed"),
        ({"input": []}, "two steps"),
        ({"input": [np.nan] * 9}, "two steps"),
        ({"input": "u.csv"}, "array of numbers"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(PhysrcError, match=cause):
        simulate(**settings)


def test_a_recording_holds_the_arguments_that_make_it_again_unless_its_input_came_from_elsewhere():
    made = simulate(np.int64(4), 99, snr_db=None, bits=8, seed=3)
    xr.testing.assert_equal(simulate(**json.loads(made.attrs["simulate_options"])), made)
    assert "simulate_options" not in simulate(4, input=made.input).attrs
    assert "simulate_options" not in next(simulate_many([{"seed": 1}], nodes=4, steps=99)).attrs


def test_the_command_saves_the_recording_with_its_settings_and_does_not_overwrite(cli, tmp_path):
    done = cli("simulate", "-o", "run.nc", "--nodes", 4, "--steps", 99, "--snr-db", "none", "--bits", 8)
    assert done.returncode == 0
    refused = cli("simulate", "-o", "run.nc")
    assert refused.returncode == 1
    assert "--force" in refused.stderr
    saved = xr.load_dataset(tmp_path / "run.nc")
    xr.testing.assert_identical(saved, simulate(4, 99, snr_db=None, bits=8))
    assert (saved.attrs["spectral_radius"], saved.attrs["bits"]) == (0.5, 8)
