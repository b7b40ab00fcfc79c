import numpy as np
import pytest
import scipy.linalg
from closed_forms import Reservoir, decibels

import physrc

KINDS = ["equal", "unequal", "band-limited", "common"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("snr_db", [10, 35, 60])
def test_the_floor_is_right_for_any_shape_of_noise(analyze, kind, snr_db):
    reservoir = Reservoir.draw(snr_db, nodes=20, snr_db=snr_db, noise=kind)
    result = analyze(*reservoir.record(0, 3000))
    assert decibels(result.noise_floor) == pytest.approx(decibels(reservoir.floor), abs=1)
    assert result.noise_floor_weakest_mode <= result.noise_floor
    if kind in ("equal", "unequal"):
        assert decibels(result.noise_floor_weakest_mode) == pytest.approx(decibels(reservoir.floor), abs=1)
    # Noise that the nodes share is shown to be noise too, so its range is closed.
    assert -1 < decibels(result.noise_floor_lower / reservoir.floor) < 0.1
    assert "…" not in str(physrc.summary(result))


@pytest.mark.parametrize("kind", KINDS)
def test_repeats_or_a_constant_drive_close_the_range(analyze, kind):
    reservoir = Reservoir.draw(2, nodes=20, snr_db=30, noise=kind, energies=(1, 1e-2, 1e-3))
    states, drive = reservoir.record(2, 4000, repeats=3)
    quiet = 7 + reservoir.draw_noise(np.random.default_rng(0), 8000)
    for result in (analyze(states, drive), analyze(states[0], drive, noise=quiet)):
        assert decibels(result.noise_floor) == pytest.approx(decibels(reservoir.floor), abs=0.3)
        np.testing.assert_allclose(result.capacity[:3], reservoir.capacity(), rtol=0.04)
        assert "…" not in str(physrc.summary(result))


def test_measured_noise_is_right_where_the_residual_is_mostly_response(tmp_path):
    settings = {"nodes": 20, "steps": 3000, "spectral_radius": 0.9}
    clean = physrc.simulate(**settings, snr_db=None)
    spread = np.sqrt(float(clean.states.var("time").mean()) * 1e-6)
    noise = spread * np.random.default_rng(0).normal(size=(4, 3000, 20))
    np.savetxt(
        tmp_path / "quiet.csv", noise[3], delimiter=",", header=",".join("abcdefghijklmnopqrst"), comments=""
    )
    for states, quiet in (
        (clean.states.values + noise[:3], None),
        (clean.states.values + noise[0], tmp_path / "quiet.csv"),
    ):
        recording = physrc.recording(states, clean.input, nodes=list("abcdefghijklmnopqrst"))
        assert decibels(physrc.analyze(recording, noise=quiet).noise_floor) == pytest.approx(-60, abs=0.3)


def test_repeats_give_consistency_and_eigentasks(analyze):
    reservoir = Reservoir.draw(3, nodes=12, snr_db=15, noise="band-limited", energies=(1, 0.3))
    result = analyze(*reservoir.record(3, 8000, repeats=4))
    ratios, weights = scipy.linalg.eigh(reservoir.weights.T @ reservoir.weights, reservoir.noise)
    np.testing.assert_allclose(result.eigentask_snr[:8], ratios[::-1][:8], rtol=0.08)
    assert abs(result.eigentask_weight[0].values @ weights[:, -1]) > 0.98 * np.linalg.norm(weights[:, -1])
    assert result.consistency == pytest.approx(1 - reservoir.floor, abs=2e-3)
    assert result.consistent_capacity == pytest.approx(reservoir.capacity().sum(), abs=0.05)


def test_a_quiet_recording_that_does_not_match_is_reported(analyze, findings):
    reservoir = Reservoir.draw(0, snr_db=25, energies=(1,))
    quiet = reservoir.draw_noise(np.random.default_rng(0), 1000)
    assert "signal_dependent_noise" in findings(analyze(*reservoir.record(0, 1500), noise=3 * quiet))
    assert "structured_residual" in findings(analyze(*reservoir.record(0, 1500), noise=quiet / 3))


@pytest.mark.parametrize(
    ("seed", "kind", "repeats"), [(0, "equal", None), (1, "unequal", None), (2, "common", 3)]
)
def test_the_forecast_for_sixteen_averages(analyze, seed, kind, repeats):
    reservoir = Reservoir.draw(seed, snr_db=25, noise=kind, energies=(1, 1e-2, 1e-3))
    result = analyze(*reservoir.record(seed, 10_000, repeats))
    forecast = physrc.predict(result, averages=16)
    np.testing.assert_allclose(forecast.capacity[:3], reservoir.capacity(16), rtol=0.1)
    assert (
        abs(forecast.capacity[:3] - reservoir.capacity(16)) < 4 * forecast.capacity_stderr[:3] + 1e-3
    ).all()
    np.testing.assert_allclose(
        physrc.predict(result, 4, noise_reduction_db=decibels(4)).capacity, forecast.capacity
    )
    np.testing.assert_allclose(physrc.predict(result, [1, 16]).capacity.sel(averages=1), result.capacity)


def test_the_forecast_for_an_esn():
    settings = {"nodes": 30, "steps": 10_000, "seed": 2}
    forecast = physrc.predict(physrc.analyze(physrc.simulate(**settings, snr_db=25)), averages=16)
    averaged = physrc.analyze(physrc.average_repeats(physrc.simulate(**settings, snr_db=25, repeats=16)))
    np.testing.assert_allclose(forecast.capacity[:3], averaged.capacity[:3], rtol=0.1)


def test_the_averages_that_a_degree_needs(analyze):
    # One quadratic target at a signal-to-noise ratio of 1 has c = M / (M + 1) after M averages.
    reservoir = Reservoir([{0: 1}, {0: 2}], np.array([[30.0, 0], [0, 1]]), np.eye(2))
    forecast = physrc.predict(analyze(*reservoir.record(0, 20_000)), share=0.95)
    np.testing.assert_allclose(forecast.averages_needed, [1, 19, 0, 0, 0], rtol=0.1)


def test_the_forecast_admits_what_the_record_cannot_show(analyze):
    reservoir = Reservoir.draw(0, nodes=12, snr_db=20, energies=(1, 1e-5))
    forecast = physrc.predict(analyze(*reservoir.record(0, 2000)), averages=1000)
    missed = reservoir.capacity(1000).sum() - forecast.capacity.sum()
    assert 1 < missed < 2 * forecast.capacity_stderr.sum()
