"""The benchmarks' series against their defining equations."""

import numpy as np
import pytest

from physrc import PhysrcError, benchmark

NAMES = ["mackey_glass", "lorenz", "santa_fe", "narma10", "channel_equalization", "xor", "header"]


@pytest.mark.parametrize("name", NAMES)
def test_a_longer_series_begins_with_a_shorter_one_and_keeps_to_its_range(name):
    short, long = (benchmark(name, steps, low=0.1, high=0.3, seed=3) for steps in (100, 700))
    np.testing.assert_allclose(short.input, long.input[:100], atol=1e-6)
    np.testing.assert_allclose(short.target, long.target[:100], atol=1e-4)
    assert long.input.min() >= 0.1
    assert 0.25 < long.input.max() <= 0.3
    assert name == "santa_fe" or not np.allclose(benchmark(name, 100, low=0.1, high=0.3).input, short.input)


def test_mackey_glass_obeys_its_equation():
    task = benchmark("mackey_glass", 1000, horizon=5)
    x = task.input.values
    slope = 0.2 * x[:-18] / (1 + x[:-18] ** 10) - 0.1 * x[17:-1]
    simpson = (slope[:-2] + 4 * slope[1:-1] + slope[2:]) / 3
    assert abs(x[19:-1] - x[17:-3] - simpson).max() < 0.04 * abs(simpson).max()
    np.testing.assert_array_equal(task.target[:-5], x[5:])
    assert task.attrs["task"] == "mackey_glass_ahead5"


def test_lorenz_has_the_attractors_spread_and_its_fastest_turn():
    x = benchmark("lorenz", 5000).input.values
    assert np.sqrt(np.mean(x**2)) == pytest.approx(7.9, abs=0.2)
    peaks = np.flatnonzero((abs(x[1:-1]) > abs(x[2:])) & (abs(x[1:-1]) > abs(x[:-2])) & (abs(x[1:-1]) > 8))
    # A turn around either wing takes 0.75 time units on average.
    assert np.diff(peaks).mean() * 0.02 == pytest.approx(0.75, abs=0.03)


def test_santa_fe_begins_as_published():
    assert benchmark("Santa Fe", 5).input.values.tolist() == [86, 141, 95, 41, 22]


def test_narma_obeys_its_recursion():
    task = benchmark("NARMA-10", 200)
    u, y = task.input.values, task.target.values
    for t in range(40, 200):
        right = 0.3 * y[t - 1] + 0.05 * y[t - 1] * y[t - 10 : t].sum() + 1.5 * u[t] * u[t - 9] + 0.1
        assert y[t] == pytest.approx(right)


@pytest.mark.parametrize("snr_db", [12, 28])
def test_the_channel_has_its_taps_and_its_noise(snr_db):
    task = benchmark("channel-equalisation", 20_000, snr_db=snr_db)
    taps = [0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01]
    q = sum(tap * np.roll(task.target.values, delay - 4) for delay, tap in enumerate(taps))
    clean = (q + 0.036 * q**2 - 0.011 * q**3)[10:-10]
    noise = task.input.values[10:-10] - clean
    assert 10 * np.log10(clean.var() / noise.var()) == pytest.approx(snr_db, abs=0.15)
    assert benchmark(task.attrs["task"], 20_000).identical(task)


def test_bit_tasks():
    task = benchmark("header0111", 500)
    word = "".join(f"{bit:.0f}" for bit in task.input.values)
    assert task.target.values[3:].tolist() == [word[t - 3 : t + 1] == "0111" for t in range(3, 500)]
    task = benchmark("xor3", 500)
    np.testing.assert_array_equal(task.target[3:], task.input.values[3:] != task.input.values[:-3])
    assert task.target[:3].isnull().all()


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("henon", {}, "Choose from"),
        ("xor", {"snr_db": 3}, "cannot be used"),
        ("lorenz_ahead2", {"horizon": 3}, "cannot be used"),
        ("lorenz", {"horizon": 0}, "horizon"),
        ("xor", {"low": 0}, "both"),
        ("xor", {"low": 1, "high": 0}, "below"),
        ("santa_fe", {"steps": 20_000}, "at most 10,092"),
        ("lorenz", {"steps": 10**7}, "at most"),
        ("header" + "1" * 17, {}, "16 bits"),
    ],
)
def test_refusals(name, given, words):
    with pytest.raises(PhysrcError, match=words):
        benchmark(name, **given)
