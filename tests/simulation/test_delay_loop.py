"""The delay loop against its equations, stepped one sample at a time."""

import json

import numpy as np
import pytest
import xarray as xr

import physrc
from physrc.simulation.simulations import simulate_many


def stepped(levels, loop):
    """A low-pass filter, then a high-pass one."""
    fine = loop.samples_per_level
    fast, slow = np.exp(-1 / (fine * np.array([loop.response_time, loop.coupling_time])))
    light = [np.sin(loop.bias) ** 2] * ((loop.nodes + loop.detuning) * fine)
    low, phase = loop.feedback * light[0], 0.0
    for index, level in enumerate(np.repeat(levels, fine)):
        before, low = (
            low,
            fast * low + (1 - fast) * (loop.feedback * light[index] + loop.input_scaling * level),
        )
        phase = slow * (phase + low - before)
        light.append(np.sin(phase + loop.bias) ** 2)
    return light[-len(levels) * fine :]


@pytest.mark.parametrize(("nodes", "detuning", "fine"), [(1, 0, 1), (7, -2, 1), (30, 1, 1), (40, 3, 5)])
def test_the_trace_follows_the_equations_however_it_is_cut(nodes, detuning, fine):
    settings = {
        "feedback": -0.7,
        "bias": 0.9,
        "input_scaling": 0.6,
        "response_time": 0.8,
        "coupling_time": 90,
    }
    loop = physrc.DelayLoop(nodes, detuning=detuning, samples_per_level=fine, laser_noise=0, **settings)
    levels = np.random.default_rng(nodes).uniform(-1, 1, 500)
    trace = np.concatenate([loop.play(part) for part in np.split(levels, [1, 1, 33, 34, 290])])
    np.testing.assert_allclose(trace, stepped(levels, loop), atol=1e-10)


@pytest.mark.parametrize(("feedback", "oscillates"), [(0.95, False), (1.1, True)])
def test_it_oscillates_above_unit_loop_gain(feedback, oscillates):
    loop = physrc.DelayLoop(10, feedback=feedback, bias=np.pi / 4, laser_noise=1e-4)
    assert (loop.run(np.zeros(2000))[-500:].std() > 0.1) == oscillates


@pytest.mark.parametrize("fine", [1, 4])
def test_the_laser_noise_is_that_of_one_slot(fine):
    loop = physrc.DelayLoop(feedback=0, bias=np.pi / 2, laser_noise=0.01, samples_per_level=fine)
    assert loop.play(np.zeros(20_000)).reshape(-1, fine).mean(axis=1).std() == pytest.approx(0.01, rel=0.03)


def test_an_open_loop_is_the_modulator_alone():
    quiet = {"laser_noise": 0, "snr_db": None, "response_time": 0.001, "coupling_time": 1e9}
    made = physrc.simulate(500, 50, device="delay_loop", feedback=0, seed=3, **quiet)
    mask = physrc.DelayLoop(500, seed=3).mask
    np.testing.assert_allclose(made.states, np.sin(0.5 + np.outer(made.input, mask)) ** 2, atol=1e-4)
    xr.testing.assert_equal(physrc.simulate(**json.loads(made.attrs["simulate_options"])), made)


def test_both_devices_share_a_batch_and_repeats_have_their_own_noise():
    settings = [{"device": "delay_loop"}, {}]
    for own, made in zip(settings, simulate_many(settings, nodes=5, steps=99, repeats=2), strict=True):
        xr.testing.assert_allclose(made, physrc.simulate(5, 99, repeats=2, **own))
    assert physrc.simulate(5, 99, device="delay_loop", repeats=2, snr_db=None).states.diff("repeat").any()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"device": "delay_loop", "leak_rate": 0.5}, "leak_rate"),
        ({"feedback": 0.5}, "feedback"),
        ({"device": "delay_loop", "detuning": -5}, "delay"),
        ({"device": "delay_loop", "input": np.ones((9, 2))}, "channels"),
    ],
)
def test_what_does_not_apply_is_refused(settings, named):
    with pytest.raises(physrc.PhysrcError, match=named):
        physrc.simulate(5, **settings)


def test_the_command(cli, tmp_path):
    assert cli("simulate", "--device", "delay_loop", "--steps", 50, "--bias", 1, "-o", "a.nc").returncode == 0
    made = physrc.simulate(steps=50, device="delay_loop", bias=1.0)
    np.testing.assert_array_equal(physrc.load(tmp_path / "a.nc").states, made.states)
