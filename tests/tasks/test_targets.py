import numpy as np
import pytest

from physrc import PhysrcError, recording, score_tasks
from physrc.benchmarks.input_channel import InputChannel
from physrc.tasks.targets import make_targets


def derive(task, values, segment=10**9):
    return make_targets(task, InputChannel(np.asarray(values, float), np.arange(len(values)) % segment))[0]


def uniform(steps, low=0.0, high=0.5, seed=0):
    return np.random.default_rng(seed).uniform(low, high, steps)


def plain_narma(u, order, a=0.3, b=0.05, d=0.1, squash=float):
    y = np.zeros(len(u) + 1)
    for t in range(order, len(u)):
        if order == 2:
            y[t + 1] = 0.4 * y[t] + 0.4 * y[t] * y[t - 1] + 0.6 * u[t] ** 3 + 0.1
        else:
            window = y[t - order + 1 : t + 1].sum()
            y[t + 1] = squash(a * y[t] + b * y[t] * window + 1.5 * u[t - order + 1] * u[t] + d)
    return y[1:]


@pytest.mark.parametrize(
    ("order", "form"),
    [
        (2, {}),
        (5, {}),
        (10, {}),
        (20, {"d": 0.01, "squash": np.tanh}),
        (30, {"a": 0.2, "b": 0.04, "d": 0.001}),
    ],
)
def test_narma_follows_its_recursion(order, form):
    drive = uniform(1500)
    found = derive(f"narma{order}", drive).values
    np.testing.assert_allclose(found[700:], plain_narma(drive, order, **form)[700:], atol=1e-6)
    settled = plain_narma(np.concatenate([uniform(500, seed=1), drive]), order, **form)[500:]
    assert np.nanmax(np.abs(found - settled)) < 0.3 * settled[500:].std()


def test_narma_scales_an_input_in_any_units():
    drive = np.concatenate([[0, 0.5], uniform(600)])
    np.testing.assert_allclose(derive("NARMA-10", 7 + 3e4 * drive).values, derive("narma10", drive).values)


def test_a_narma_that_runs_away_is_restarted():
    drive = uniform(6000)
    drive[3000:3060] = 0.5
    found = derive("narma10", drive)
    assert "restarted" in found.remark
    assert np.isnan(found.values[3010:3050]).all()
    assert np.nanmax(found.values) < 1.2
    np.testing.assert_allclose(found.values[4000:], plain_narma(drive[3200:], 10)[800:], atol=1e-6)


def test_a_slow_input_gets_the_range_in_which_narma_is_stable():
    wave = np.sin(2 * np.pi * np.arange(2000) / 400)
    found = derive("narma10", wave)
    assert "0–0.2" in found.remark
    np.testing.assert_allclose(found.values[300:], plain_narma(0.1 * (wave + 1), 10)[300:], atol=1e-6)


@pytest.mark.parametrize("order", [3, 11, 15, 25, 50, 100])
def test_narma_of_any_order_is_stable(order):
    assert np.isfinite(derive(f"narma{order}", uniform(4000)).values).mean() > 0.9


def test_parity_is_the_exclusive_or_of_the_last_bits():
    bits = np.random.default_rng(0).integers(0, 2, 500)
    odd = bits ^ np.roll(bits, 1) ^ np.roll(bits, 2)
    np.testing.assert_array_equal(derive("parity3", 1 + 4 * bits).values[40:], 2 * odd[40:] - 1)


@pytest.mark.parametrize(
    ("task", "unknown"),
    [
        ("delay2", [0, 1, 100, 101, 152]),
        ("forecast2", [98, 99, 148, 198, 199]),
        ("parity2", [0, 100, 150, 151]),
        ("narma2", [*range(10), *range(100, 110), *range(150, 160)]),
    ],
)
def test_no_task_reaches_across_a_break_or_a_hole(task, unknown):
    drive = uniform(200)
    drive[150] = np.nan
    assert np.flatnonzero(np.isnan(derive(task, drive, 100).values)).tolist() == unknown


@pytest.mark.parametrize(("period", "noise"), [(37.3, 0), (200, 0.02), (8.4, 0)])
def test_waveforms_keep_the_phase_of_the_input(period, noise):
    angle = 2 * np.pi * np.arange(1500) / period + 1
    drive = 3 + 2 * (np.sin(angle) + np.random.default_rng(0).normal(0, noise, 1500))
    expected = {
        "square": np.sign(np.sin(angle)),
        "triangle": 2 / np.pi * np.arcsin(np.sin(angle)),
        "sawtooth": angle / np.pi % 2 - 1,
        "cosine": np.cos(angle),
        "double": np.sin(2 * angle),
    }
    for task, wave in expected.items():
        assert np.abs(derive(task, drive).values - wave)[40:].mean() < 0.05


@pytest.mark.parametrize(
    ("drive", "task"),
    [
        (uniform(900), "narma10"),
        (uniform(900) > 0.25, "parity4"),
        (uniform(900, -1, 1).cumsum(), "forecast1"),
        (np.sin(np.arange(900) / 9), "square"),
    ],
)
def test_the_usual_tasks_suit_the_input(drive, task):
    states = drive + np.random.default_rng(0).normal(size=len(drive))
    assert task in score_tasks(recording(states, 1.0 * drive)).target


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ("square", "periodic"),
        ("parity", "parityN"),
        ("mackey_glass", "its own input"),
        ("narma1", "at least 2"),
        ([], "number of targets"),
        (np.zeros(200), "names"),
        ({"y": np.zeros(7)}, "200 steps"),
        ({"y": ["a"] * 200}, "numbers"),
    ],
)
def test_bad_targets_are_refused(wanted, cause):
    with pytest.raises(PhysrcError, match=cause):
        derive(wanted, uniform(200))
