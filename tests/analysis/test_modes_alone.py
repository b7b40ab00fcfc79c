"""`analyze` on states with no input."""

import json

import numpy as np
import pytest

import physrc
from physrc.core.findings import read_findings


def states_of(steps, nodes, noise, repeats=(), seed=0):
    random = np.random.default_rng(seed)
    clean = random.normal(size=(steps, 3)) @ random.normal(size=(3, nodes))
    return 5 + clean + noise * random.normal(size=(*repeats, steps, nodes))


@pytest.mark.parametrize(("steps", "nodes"), [(2000, 20), (150, 80), (60, 300)])
def test_modes_are_the_singular_values_and_the_floor_is_the_noise(steps, nodes):
    states = states_of(steps, nodes, 0.1)
    result = physrc.analyze(physrc.recording(states))
    squares = np.linalg.svd(states - states.mean(axis=0), compute_uv=False)[: steps - 1] ** 2
    energy = squares / squares.sum()
    assert np.allclose(result.mode_energy, energy, rtol=1e-6, atol=0)
    assert result.effective_rank == pytest.approx(np.exp(-energy @ np.log(energy)))
    floor = nodes * 0.1**2 / states.var(axis=0).sum()
    assert abs(10 * np.log10(result.noise_floor_weakest_mode / floor)) < 1.5
    assert "capacity" not in result


def test_about_as_many_steps_as_nodes_show_no_floor():
    result = physrc.analyze(physrc.recording(states_of(100, 95, 0.1)))
    assert result.noise_floor_weakest_mode.isnull()
    assert "cannot be told" in str(physrc.summary(result))


def test_noiseless_states_have_no_floor():
    result = physrc.analyze(physrc.recording(states_of(200, 10, 0)))
    assert (result.sizes["mode"], result.noise_floor_weakest_mode) == (3, 0)


def test_repeats_measure_the_noise_whatever_their_offsets():
    states = states_of(3000, 6, np.linspace(0.1, 0.6, 6), (3,))
    result = physrc.analyze(physrc.recording(states + np.arange(3)[:, None, None]))
    floor = np.sum(np.linspace(0.1, 0.6, 6) ** 2) / states.var(axis=1).mean(axis=0).sum()
    assert result.noise_floor == pytest.approx(floor, rel=0.03)


def test_the_usual_checks_apply():
    clean = states_of(500, 5, 0.1)
    states = np.c_[clean, np.ones(500), 2 * clean[:, 0]]
    states[7, 1] = np.nan
    result = physrc.analyze(physrc.recording(states))
    assert {finding.code for finding in read_findings(result)} == {
        "dead_node",
        "duplicate_node",
        "missing_values",
    }
    assert np.allclose(
        result.mode_energy, physrc.analyze(physrc.recording(np.delete(clean, 7, 0))).mode_energy
    )
    with pytest.raises(physrc.PhysrcError, match="no input"):
        physrc.analyze(physrc.recording(states), delays={1: 5})


def test_optical_states_without_their_drive(cli, shared, tmp_path):
    path = shared("experiments") / "optical/LorenzReservoirTrace.mat"
    assert "--input none" in cli("analyze", path).stderr
    values = json.loads(cli("analyze", path, "--input", "none", "--json", "--report", "a.html").stdout)
    assert (values["nodes"], values["steps"]) == (10, 4000)
    assert "need the input" in (tmp_path / "a.html").read_text(encoding="utf-8")
