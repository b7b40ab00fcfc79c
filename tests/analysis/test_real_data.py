import numpy as np
import pytest
from closed_forms import decibels, polynomial

import physrc


def nanowire(shared_data, number):
    path = next(shared_data.glob(f"nanowire/{number}_*"))
    return physrc.load(path, input="8_V[V]", nodes="*_V[V]", exclude="17_V[V]")


def test_nanowire_agrees_with_its_known_values(shared_data):
    result = physrc.analyze(nanowire(shared_data, "011"))
    assert result.sizes["node"] == 14
    assert result.mode_energy[0] == pytest.approx(0.72, abs=0.01)
    assert 3.2 <= result.capacity[0] <= 3.3
    np.testing.assert_allclose(result.memory[:4], [0.997, 0.996, 0.725, 0.243], atol=0.02)
    assert decibels(result.representation_energy[0]) == pytest.approx(-0.4, abs=0.05)
    floors = [result.noise_floor_published, result.noise_floor_weakest_mode, result.unexplained_energy]
    np.testing.assert_allclose(decibels(floors), [-48, -30, -10.5], atol=0.5)
    assert (result.representation_energy >= 0).all()


def test_nanowire_agrees_with_cross_validation(shared_data):
    """On the targets that were fitted. A readout trained on n rows loses about (1 − c)·N/n of each."""
    recording = nanowire(shared_data, "011")
    result = physrc.analyze(recording)
    drive = (recording.input.values - 0.7) / 0.3
    design = np.column_stack([recording.states.values, np.ones(len(drive))])[200:]
    held_out = np.zeros(result.sizes["degree"])
    for label, degree in zip(result.target.values, result.target_degree.values, strict=True):
        if label.startswith("remainder"):
            continue
        target = np.ones(len(drive))
        for factor in label.split("·"):
            power = int(factor[1 : factor.index("(")]) if factor[0] == "P" else 1
            target *= polynomial(np.roll(drive, int(factor.partition("-")[2].rstrip(")") or 0)), power)
        target, errors = target[200:], []
        for fold in np.array_split(np.arange(len(design)), 10):
            weights = np.linalg.lstsq(np.delete(design, fold, axis=0), np.delete(target, fold))[0]
            errors.append(target[fold] - design[fold] @ weights)
        held_out[degree - 1] += 1 - np.mean(np.concatenate(errors) ** 2) / target.var() / (1 + 15 / 2520)
    assert (abs(result.capacity - held_out)[:3] < 2 * result.capacity_stderr[:3]).all()
    assert abs(result.total_capacity - held_out.sum()) < 2 * result.total_capacity_stderr


def test_a_smooth_drive_stays_within_the_nodes(shared_data, findings):
    result = physrc.analyze(nanowire(shared_data, "837"))
    assert 1 < result.capacity.sum() <= 14
    assert "correlated_input" in findings(result)


def test_the_tetrahymena_control_computes_nothing(shared_data):
    def capacity(nodes):
        recording = physrc.load(
            shared_data / "tetrahymena/d_all5.csv", input="temperature_input", nodes=nodes
        )
        return physrc.analyze(recording).capacity.sum()

    assert capacity("run11_*") == 0
    assert capacity("run1_*") > 0.3


def test_one_node_holds_at_most_one(shared_data):
    memory, narma = (physrc.analyze(physrc.load(path)) for path in sorted(shared_data.glob("mycelium/*.csv")))
    assert memory.capacity[0] == 0
    assert narma.capacity[0] == pytest.approx(0.754, abs=0.02)
    assert max(memory.capacity.sum(), narma.capacity.sum()) <= 1
