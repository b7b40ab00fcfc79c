import json
import tracemalloc
from functools import partial

import numpy as np
import pytest
import xarray as xr

import physrc
from physrc import PhysrcError, recording, summary
from physrc.tasks.ridge import RIDGES

score_tasks = partial(physrc.score_tasks, baselines=False)


def delay_line(steps=3000, taps=6, noise=0.0, repeats=(), seed=0):
    """Taps of a unit-variance input; with noise of variance v each has a capacity of 1 / (1 + v)."""
    random = np.random.default_rng(seed)
    drive = random.uniform(-(3**0.5), 3**0.5, steps + taps)
    states = np.column_stack([drive[taps - delay : len(drive) - delay] for delay in range(taps)])
    return states + random.normal(0, noise, (*repeats, *states.shape)), drive[taps:]


def test_built_in_tasks_are_aligned_with_the_states():
    found = score_tasks(recording(*delay_line(12_000)), ["delay0", "delay5", "delay6", "forecast1"])
    np.testing.assert_allclose(found.target_capacity, [1, 1, 0, 0], atol=0.005)
    np.testing.assert_allclose(found.nmse, [0, 0, 1, 1], atol=0.01)
    np.testing.assert_allclose(found.nmse_input, [0, 1, 1, 1], atol=0.01)
    np.testing.assert_allclose(found.nmse_delay_line, [0, 0, 1, 1], atol=0.01)


def test_published_scores_are_the_papers_squared_cosines():
    made = physrc.simulate(12, 1500)
    target = np.roll(made.input.values, 2) + made.input.values**2
    found = score_tasks(made, {"y": target}, estimator="published").isel(target=0)
    rows = np.isfinite(found.truth.values)
    states, target = made.states.values[rows], target[rows] - target[rows].mean()
    series, strengths, _ = np.linalg.svd(states - states.mean(axis=0), full_matrices=False)
    np.testing.assert_allclose(found.mode_score, (target @ series) ** 2 / (target @ target), atol=1e-9)
    np.testing.assert_allclose(found.mode_energy, strengths**2 / np.sum(strengths**2))


def test_a_target_is_found_in_the_modes_that_hold_it():
    states, drive = delay_line(8000)
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(6, 6)))[0]
    made = recording(states * 3.0 ** -np.arange(6) @ rotation, drive)
    found = score_tasks(made, {"y": states[:, 2] + 2 * states[:, 4]}).isel(target=0)
    np.testing.assert_allclose(found.mode_score, [0, 0, 0.2, 0, 0.8, 0], atol=0.02)
    assert (found.onset_mode, found.offset_mode, found.modes_used) == (2, 4, 3)
    assert found.mode_score.sum() == pytest.approx(found.target_capacity)


def test_the_held_out_error_equals_a_plain_nested_cross_validation():
    random = np.random.default_rng(0)
    states = random.normal(size=(210, 30)) * random.uniform(0.1, 9, 30)
    target = states[:, 0] / states[:, 0].std() + random.normal(size=210)
    found = score_tasks(recording(states, random.random(210)), {"y": target}).dropna("time")
    count = found.sizes["time"]
    states, target = states[-count:], target[-count:]
    states = states / states.std(axis=0)
    fold = np.arange(count) * 5 // count

    def squared_error(left_out, tested, ridge):
        train = ~np.isin(fold, left_out)
        x = states - states[train].mean(axis=0)
        gram = x[train].T @ x[train]
        weights = np.linalg.solve(
            gram + ridge * np.linalg.norm(gram, 2) * np.eye(30), x[train].T @ target[train]
        )
        return np.sum((x @ weights + target[train].mean() - target)[fold == tested] ** 2)

    total = 0
    for outer in range(5):
        inner = [sum(squared_error([outer, j], j, ridge) for j in range(5) if j != outer) for ridge in RIDGES]
        total += squared_error([outer], outer, RIDGES[np.argmin(inner)])
    assert found.nmse.item() == pytest.approx(total / count / target.var())
    assert np.mean((found.prediction.values[:, 0] - target) ** 2) == pytest.approx(total / count)


@pytest.mark.parametrize("smoothing", [1, 15])
def test_two_standard_errors_cover_the_truth_even_when_errors_are_coloured(smoothing):
    random = np.random.default_rng(0)
    states, _ = delay_line(4000, taps=200)
    hits = []
    for tap in range(0, 200, 20):
        signal = states[:, tap]
        noise = random.normal(size=(4000, 12))
        noise = sum(np.roll(noise, shift, axis=0) for shift in range(smoothing)) / smoothing**0.5
        found = score_tasks(recording(signal, signal), dict(enumerate((signal[:, None] + noise).T)))
        hits.extend(np.abs(found.nmse - 0.5).values < 2 * found.nmse_stderr.values)
    assert 0.88 <= np.mean(hits) <= 0.995


@pytest.mark.parametrize("repeats", [(), (4,)])
def test_a_short_noisy_record_gives_the_capacity_of_one_play(repeats):
    states, drive = delay_line(600, taps=40, noise=1, repeats=repeats)
    found = score_tasks(recording(states, drive), [f"delay{delay}" for delay in range(40)])
    assert found.target_capacity.mean() == pytest.approx(0.5, abs=0.02)
    assert 0.49 < found.nmse.mean() < 0.58


@pytest.mark.parametrize("nodes", [50, 160, 200, 900])
@pytest.mark.parametrize("repeats", [1, 3])
def test_unrelated_states_compute_nothing_however_many(nodes, repeats):
    random = np.random.default_rng(nodes)
    states = random.normal(size=(200, nodes)) + random.normal(0, 0.01, (repeats, 200, nodes))
    found = score_tasks(recording(states, random.random(200)), dict(enumerate(random.normal(size=(8, 200)))))
    assert 0.98 < found.nmse.mean() < 1.08
    assert found.target_capacity.mean() < 0.04


def test_drifting_states_are_not_credited_with_a_slow_target():
    random = np.random.default_rng(0)
    made = recording(random.normal(size=(2000, 30)).cumsum(axis=0), random.random(2000))
    found = score_tasks(made, dict(enumerate(np.sin(np.outer([0.02, 0.03, 0.05], np.arange(2000))))))
    assert found.nmse.min() > 0.9
    assert found.target_capacity.max() < 0.1


def test_more_nodes_than_steps_still_find_what_is_there():
    states, drive = delay_line(120, taps=3)
    random = np.random.default_rng(1)
    pixels = states @ random.normal(size=(3, 1500)) + random.normal(size=(120, 1500))
    found = score_tasks(recording(pixels, drive), "delay2")
    assert found.nmse.item() < 0.02
    assert found.target_capacity.item() > 0.98
    assert "strongest modes" in " ".join(summary(found).notes)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x * 1e-12,
        lambda x: x * 1e9 + 1e12,
        lambda x: x.astype(np.float32),
        lambda x: x * 10.0 ** np.arange(-9, 9, 3),
        lambda x: np.column_stack([x, np.full(len(x), 0.1), np.full(len(x), np.nan), x[:, 0]]),
        lambda x: np.where(np.random.default_rng(5).random(x.shape) < 0.01, np.nan, x),
        lambda x: np.where(np.arange(len(x))[:, None] == 700, np.inf, x),
    ],
)
def test_units_dead_nodes_and_holes_change_nothing(spoil):
    states, drive = delay_line(6000, noise=0.5)
    found = score_tasks(
        recording(spoil(states), 1e-6 * drive + 1), {"a": "delay0", "b": 1e20 * np.roll(drive, 5)}
    )
    np.testing.assert_allclose(found.target_capacity, 0.8, atol=0.015)
    np.testing.assert_allclose(found.nmse, 0.2, atol=0.015)


def test_each_target_keeps_its_own_steps():
    states, drive = delay_line(noise=0.5)
    made, early = recording(states, drive), np.arange(3000) < 1000
    targets = {
        "early": np.where(early, drive, np.nan),
        "late": np.where(early, np.nan, drive),
        "x": "parity2",
    }
    together = score_tasks(made, targets)
    assert together.target.values.tolist() == list(targets)
    assert together.steps_scored.values[1] == 2000
    alone, names = (
        score_tasks(made, {"late": targets["late"]}),
        ["nmse", "mode_score", "prediction", "weight"],
    )
    xr.testing.assert_allclose(together[names].sel(target=["late"]), alone[names])


def test_accuracy_counts_the_right_side_of_a_two_valued_target():
    random = np.random.default_rng(0)
    bits = random.choice([-1.0, 1.0], 8000)
    found = score_tasks(recording(bits * np.roll(bits, 1) + random.normal(size=8000), bits), "parity2")
    assert found.accuracy.item() == pytest.approx(0.8413, abs=0.015)


def test_built_in_tasks_use_the_chosen_channel():
    states, drive = delay_line()
    both = np.column_stack([np.random.default_rng(9).random(3000), drive])
    found = score_tasks(recording(states, both, channels=["a", "b"]), "delay2", channel="b")
    assert found.target_capacity.item() == pytest.approx(1)
    assert "channel b" in " ".join(summary(found).notes)


@pytest.mark.parametrize("binary", [False, True])
def test_ranks_count_the_directions_in_use_and_those_that_the_far_past_moves(binary):
    states, drive = delay_line(taps=7)
    states, drive = (np.sign(states), np.sign(drive)) if binary else (states, drive)
    features = np.column_stack([states, states[:, 0] * states[:, 2], 1e-4 * states[:, 5] * states[:, 6]])
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(20, 9)))[0]
    found = score_tasks(recording(features @ rotation.T, drive), "delay1")
    assert (found.kernel_rank, found.generalization_rank_upper) == (8, 4)


def test_a_smooth_input_says_nothing_of_generalisation():
    made = physrc.simulate(8, input=np.sin(np.arange(600) / 7))
    found = score_tasks(made)
    assert np.isnan(found.generalization_rank_upper)
    assert "cannot be told" in str(summary(found))
    assert found.nmse_input.sel(target="square") == pytest.approx(1 - 8 / np.pi**2, abs=0.01)


def test_memory_does_not_grow_with_the_square_of_the_steps():
    made = recording(*delay_line(40_000))
    tracemalloc.start()
    score_tasks(made, "delay1")
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 150e6


def test_scores_save_reopen_and_print(tmp_path):
    found = physrc.score_tasks(physrc.simulate(10, 800, repeats=2))
    found.to_netcdf(tmp_path / "tasks.nc")
    reopened = xr.load_dataset(tmp_path / "tasks.nc")
    xr.testing.assert_identical(reopened, found)
    assert "narma10" in str(summary(reopened))
    assert json.loads(summary(reopened).to_json())["nmse"] == found.nmse.values.tolist()


@pytest.mark.parametrize(
    ("made", "options", "cause"),
    [
        (recording(*delay_line(20)), {}, "20 steps"),
        (recording(delay_line(99)[0], np.ones(99)), {}, "constant"),
        (recording(np.ones((99, 2)), delay_line(99)[1]), {}, "Every node"),
        (recording(*delay_line(99)), {"targets": {"y": np.ones(99)}}, "'y' is constant"),
        (recording(*delay_line(99)), {"targets": "delay90"}, "usable steps"),
        (recording(*delay_line(99)), {"targets": "narma200"}, "usable steps"),
        (recording(*delay_line(99)), {"folds": 1}, "folds"),
        (recording(*delay_line(99)), {"channel": "b"}, "channel"),
        (np.zeros((99, 2)), {}, "needs a recording"),
    ],
)
def test_what_cannot_be_scored_is_refused(made, options, cause):
    with pytest.raises(PhysrcError, match=cause):
        score_tasks(made, **options)


def test_nanowire_memory_agrees_with_its_known_fit(shared_data):
    file = next((shared_data / "nanowire").glob("011_*"))
    made = physrc.load(file, input="8_V[V]", nodes="*_V[V]", exclude="17_V[V]")
    found = score_tasks(made, [f"delay{delay}" for delay in range(4)])
    np.testing.assert_allclose(found.target_capacity, [0.997, 0.996, 0.725, 0.243], atol=0.03)
    rows = np.flatnonzero(np.isfinite(found.truth[:, 2]))
    states, target = np.column_stack([made.states, np.ones(3000)]), np.roll(made.input, 2)
    error = 0
    for fold in np.array_split(rows, 5):
        train = np.setdiff1d(rows, fold)
        error += np.sum((states[fold] @ np.linalg.lstsq(states[train], target[train])[0] - target[fold]) ** 2)
    assert found.nmse[2].item() == pytest.approx(error / len(rows) / target[rows].var(), abs=0.02)


def test_a_culture_that_heard_another_input_computes_nothing(shared_data):
    made = physrc.load(shared_data / "tetrahymena" / "d_all5.csv", input="temperature_input", nodes="run11_*")
    found = score_tasks(made, ["delay0", "delay1", "narma2", "parity2"])
    assert found.nmse.min() > 0.95
    assert found.target_capacity.max() < 0.05


@pytest.mark.parametrize("lag", [-3, 200])
def test_misaligned_states_are_moved_into_step_with_the_input_and_own_targets_stay(lag):
    states, drive = delay_line(noise=0.5)
    made = recording(np.roll(states, lag, axis=0), drive)
    found = score_tasks(made, {"own": np.roll(drive, 5 + lag), "built": "delay0", "future": "forecast1"})
    np.testing.assert_allclose(found.nmse, [0.2, 0.2, 1], atol=0.02)
    with_states = score_tasks(made, {"own": np.roll(drive, lag)})
    assert with_states.nmse.item() == pytest.approx(0.2, abs=0.02)
    assert score_tasks(made, {"own": np.roll(drive, lag - 1)}).nmse.item() > 0.98
    assert "not moved" in " ".join(summary(with_states).notes)
    assert "misaligned" in found.attrs["findings"]
    assert score_tasks(made, "delay5", align=False).nmse.item() > 0.98


@pytest.mark.parametrize("decay", [2, 25])
def test_a_start_up_transient_is_left_out(decay):
    states, drive = delay_line(noise=0.1)
    states += 50 * np.exp(-np.arange(3000) / decay)[:, None]
    found = score_tasks(recording(states, drive), {"y": drive})
    assert found.nmse.item() == pytest.approx(0.01 / 1.01, rel=0.15)


def test_a_looping_input_does_not_let_the_readout_learn_it_by_heart():
    random = np.random.default_rng(0)
    states = np.tile(random.normal(size=(300, 80)), (10, 1)) + random.normal(0, 0.01, (3000, 80))
    found = score_tasks(recording(states, np.tile(random.random(300), 10)), ["delay1", "delay2", "parity2"])
    assert found.nmse.min() > 0.95
    assert found.target_capacity.max() < 0.12


def test_a_triangle_wave_is_scored_although_it_loops():
    cycles = np.arange(1000) / 20
    drive = np.abs((cycles + 0.25) % 1 - 0.5)
    found = score_tasks(recording(np.cos(2 * np.pi * cycles), -drive), "cosine")
    assert found.nmse.item() < 1e-6


def test_a_repeat_that_is_out_of_step_is_scored_in_step():
    states, drive = delay_line()
    plays = np.stack([states, states, np.roll(states, 2, axis=0)])
    plays += np.random.default_rng(5).normal(0, 0.1, plays.shape)
    assert score_tasks(recording(plays, drive), "delay0").nmse.item() == pytest.approx(0.01 / 1.01, rel=0.15)
