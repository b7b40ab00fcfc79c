from collections import Counter
from itertools import combinations_with_replacement

import numpy as np
import pytest
from closed_forms import LEAD_IN, decibels, target_columns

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


def test_nanowire_agrees_with_plain_least_squares(shared_data):
    """Over fixed windows: all targets in one unweighted fit, and each read out alone as the field does."""
    recording, windows = nanowire(shared_data, "011"), {1: 16, 2: 5, 3: 4}
    drive, states = (recording.input.values - 0.7) / 0.3, recording.states.values[LEAD_IN:]
    by_degree = [
        target_columns(drive, list(map(Counter, combinations_with_replacement(range(window), degree))))
        for degree, window in windows.items()
    ]
    targets, rows = np.hstack(by_degree), np.arange(len(states))
    of_degree = np.repeat(np.eye(3), [each.shape[1] for each in by_degree], axis=1)
    capacity = physrc.analyze(recording.isel(time=slice(LEAD_IN - 15, None)), delays=windows).capacity

    design = np.column_stack([targets, np.ones(len(rows))])
    weights = np.linalg.lstsq(design, states)[0]
    noise = np.cov((states - design @ weights).T, ddof=design.shape[1])
    chance = np.diag(np.linalg.inv(design.T @ design))[:-1, None, None] * noise
    signal = np.einsum("ki,kj->kij", weights[:-1], weights[:-1]) - chance
    together = np.einsum("kij,ij->k", signal, np.linalg.inv(signal.sum(axis=0) + noise))
    # The two fits differ only in how they weight the line's band, so by less than either's error of 0.03.
    np.testing.assert_allclose(capacity, of_degree @ together, atol=0.03)

    design, errors = np.column_stack([states, np.ones(len(rows))]), np.empty_like(targets)
    adjusted = []
    for fold in np.array_split(rows, 10):
        kept = np.delete(rows, fold)
        weights, squares = np.linalg.lstsq(design[kept], targets[kept])[:2]
        adjusted.append(of_degree @ (1 - squares / (len(kept) - 15) / targets[kept].var(axis=0, ddof=1)))
        errors[fold] = targets[fold] - design[fold] @ weights
    # Adjusted R² is unbiased, and its error is the jackknife's over the folds.
    assert (abs(capacity - np.mean(adjusted, axis=0)) < 2 * 3 * np.std(adjusted, axis=0)).all()
    # A trained readout cannot get more than the device holds.
    assert (of_degree @ (1 - np.mean(errors**2, axis=0) / targets.var(axis=0)) < capacity).all()


def test_nanowire_has_a_named_line_and_weak_degrees_that_can_be_quoted(shared_data, findings):
    recording = nanowire(shared_data, "011")
    result = physrc.analyze(recording)
    states, drive = recording.states.values[32:], recording.input.values
    polynomials = np.column_stack([np.roll(drive, k) ** p for k in range(12) for p in range(4)])[32:]
    power = np.sum(
        abs(np.fft.rfft(states - polynomials @ np.linalg.lstsq(polynomials, states)[0], axis=0)) ** 2, 1
    )
    in_band = power[abs(np.fft.rfftfreq(len(states)) - 0.25) < 0.03].sum() / power.sum()
    assert result.line_energy[0] / result.unexplained_energy == pytest.approx(in_band, abs=0.03)
    assert result.line_frequency_hz[0] == pytest.approx(1.25, abs=0.03)
    assert "23_V" in findings(result)["spectral_line"]
    assert "14_V" in findings(result)["dominant_node"]
    assert "changing_device" in findings(result)
    assert decibels(result.noise_floor / result.noise_floor_lower) < 3
    assert (result.representation_energy_stderr[1:3] < 1.5e-4).all()
    first, second = (physrc.analyze(recording.isel(time=half)) for half in (slice(1500), slice(1500, None)))
    error = np.hypot(first.representation_energy_stderr[1:3], second.representation_energy_stderr[1:3])
    assert (abs(first.representation_energy - second.representation_energy)[1:3] < 2 * error).all()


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
