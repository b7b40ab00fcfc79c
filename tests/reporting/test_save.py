"""`save` and `convert`: other programs can read the files, and physrc gets the same answer from them."""

import csv

import numpy as np
import pandas as pd
import pytest
import shown_results as shown
import xarray as xr
from scipy.io import loadmat, savemat

import physrc
from physrc.io.stored import open_stored

SUFFIXES = [".nc", ".mat", ".npz", ".csv"]
NAMES = ["=1+1", "time", "007", "input", 'µ, "x"', "node:a", "drive", "@b", "input:1", "E 1"]


def random_recording(seed):
    random = np.random.default_rng(seed)
    steps, nodes = random.integers(2, 60), random.integers(1, len(NAMES) + 1)
    states = random.normal(size=(*[3] * (seed % 2), steps, nodes)).astype(["f4", "f8", "f8"][seed % 3])
    states[..., steps // 2, :] = np.nan
    input = [None, random.random(steps), random.random((steps, 2))][seed // 2 % 3]
    return physrc.recording(
        states,
        input,
        nodes=random.permutation(NAMES)[:nodes] if seed % 5 else None,
        time=np.cumsum(random.random(steps)) if seed % 4 else None,
        segment=np.arange(steps) // 7 if seed % 3 else None,
        units="mV",
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_recording_loads_again_unchanged(tmp_path, suffix):
    for seed in range(14):
        recording = random_recording(seed)
        again = physrc.load(physrc.save(recording, tmp_path / f"{seed}{suffix}"))
        xr.testing.assert_equal(again, recording)
        assert (again.states.dtype, again.states.units) == (recording.states.dtype, "mV")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_words_and_a_task_are_kept(tmp_path, suffix):
    words = physrc.load(pd.DataFrame({"w": ["00", "01", "10", "11"] * 2, "x": np.sin(range(8))}), words="w")
    xr.testing.assert_equal(physrc.load(physrc.save(words, tmp_path / f"words{suffix}")), words)
    plain = physrc.simulate(nodes=2, steps=60)
    task = plain.assign(target=plain.input.shift(time=1)).assign_attrs(task="channel_equalization_20db")
    again = physrc.load(physrc.save(task, tmp_path / f"task{suffix}"))
    assert again.equals(task)
    assert again.task == task.task


def test_other_programs_find_plain_arrays(tmp_path):
    recording = physrc.simulate(nodes=3, steps=50).assign_coords(node=["a", "=b", "1-2"])
    matlab = loadmat(physrc.save(recording, tmp_path / "a.mat"))
    assert np.array_equal(matlab["states"], recording.states)
    assert matlab["input"].shape == (50, 1)
    assert [cell[0] for cell in matlab["node"].flat] == ["a", "=b", "1-2"]
    with np.load(physrc.save(recording, tmp_path / "a.npz"), allow_pickle=False) as arrays:
        assert np.array_equal(dict(arrays)["states"], recording.states)
    table = pd.read_csv(physrc.save(recording, tmp_path / "a.csv"))
    assert list(table) == ["physrc_step", "input", "a", "node:=b", "node:1-2"]
    assert np.allclose(table.iloc[:, 2:], recording.states, rtol=1e-12)


@pytest.mark.parametrize("suffix", SUFFIXES[:3])
@pytest.mark.parametrize("make", [shown.known, shown.tasks, shown.comparison, shown.sweep])
def test_a_result_opens_again_whole(tmp_path, make, suffix):
    again = open_stored(physrc.save(make(), tmp_path / f"result{suffix}"))
    xr.testing.assert_equal(again, make())
    assert str(physrc.summary(again)) == str(physrc.summary(make()))


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_scaled_states_never_meet_unscaled_noise(tmp_path, suffix):
    random = np.random.default_rng(0)
    u, noise = random.uniform(-1, 1, 500), 10 * random.normal(size=(2, 500, 2))
    scaled = physrc.standardize(physrc.recording(1000 * np.c_[u, u**2] + noise[0], u))
    again = physrc.load(physrc.save(scaled, tmp_path / f"a{suffix}"))
    if suffix == ".csv":
        with pytest.raises(physrc.PhysrcError, match="went through standardize"):
            physrc.analyze(again, noise=noise[1])
    else:
        assert physrc.analyze(again, noise=noise[1]).snr[0] == physrc.analyze(scaled, noise=noise[1]).snr[0]


def test_a_table_that_was_edited_in_a_spreadsheet(tmp_path):
    recording = physrc.simulate(nodes=3, steps=50)
    table = pd.read_csv(path := physrc.save(recording, tmp_path / "a.csv"))
    table.assign(remark="fine").drop(20).sort_values("input").to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig"
    )
    xr.testing.assert_allclose(physrc.load(path), recording.where(np.arange(50) != 20 + 0 * recording.input))
    pd.concat([table, table[:1]]).to_csv(path, index=False)
    with pytest.raises(physrc.PhysrcError, match="two rows"):
        physrc.load(path)


def test_arrays_that_were_cut_in_matlab_are_read_as_any_others(tmp_path):
    path = physrc.save(physrc.simulate(nodes=3, steps=50), tmp_path / "a.mat")
    arrays = {name: values for name, values in loadmat(path).items() if not name.startswith("__")}
    savemat(path, arrays | {name: arrays[name][:40] for name in ("states", "input")})
    assert physrc.load(path).states.shape == (40, 3)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_file_that_is_being_read_stays_whole(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("physrc.io.stored.EAGER_VALUES", 10)
    recording = physrc.simulate(nodes=3, steps=50)
    lazy = physrc.load(path := physrc.save(recording, tmp_path / f"a{suffix}"))
    with pytest.raises(physrc.PhysrcError, match="one of the inputs"):
        physrc.save(physrc.crop(lazy, 10), path, force=True)
    assert physrc.load(path).equals(recording)
    physrc.save(lazy.drop_attrs(deep=False), path, force=True)
    assert physrc.load(path).equals(recording)


def test_a_large_recording_can_be_open_several_times(tmp_path, monkeypatch):
    monkeypatch.setattr("physrc.io.stored.EAGER_VALUES", 10)
    path = physrc.save(recording := physrc.simulate(nodes=3, steps=50), tmp_path / "a.nc")
    assert all(again.equals(recording) for again in [physrc.load(path) for _ in range(4)])


@pytest.mark.parametrize("name", ["a.pkl", "a.xlsx", "a.npy"])
def test_other_formats_are_refused(tmp_path, name):
    with pytest.raises(physrc.PhysrcError, match=r"use \.mat, \.npz or \.csv"):
        physrc.save(physrc.simulate(nodes=2, steps=10), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_convert_folds_and_every_output_takes_the_same_suffixes(cli, sample_data, tmp_path):
    trace = [sample_data / "scope.csv", "--input", "CH1", "--samples-per-step", 20, "--virtual-nodes", 10]
    assert "10 nodes" in cli("convert", *trace, "-o", "states.mat").stdout
    assert "exists" in cli("convert", *trace, "-o", "states.mat").stderr
    cli("analyze", *trace, "-o", "direct.npz")
    cli("analyze", "states.mat", "-o", "saved.csv")
    cli("convert", "direct.npz", "-o", "direct.csv")
    direct, saved = (
        [*csv.DictReader((tmp_path / name).read_text().splitlines())] for name in ("direct.csv", "saved.csv")
    )
    assert direct == saved
    assert float(saved[0]["capacity"]) > 1
    assert "stored result" in cli("convert", "direct.npz", "--detrend", "-o", "b.nc").stderr


def test_a_source_is_kept_after_the_working_folder_has_changed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, values in zip("ux", np.random.default_rng(0).random((2, 60)), strict=True):
        pd.DataFrame({name: values}).to_csv(f"{name}.csv", index=False)
    recording = physrc.load("x.csv", input="u.csv:u")
    monkeypatch.chdir(tmp_path.parent)
    for name in ("x.csv", "u.csv"):
        with pytest.raises(physrc.PhysrcError, match="one of the inputs"):
            physrc.save(recording, tmp_path / name, force=True)


@pytest.mark.parametrize(
    "analyse",
    [
        lambda train, test: physrc.score_tasks(train, "delay1", test=test),
        lambda train, test: physrc.classify(train, train.input > 0, test=test, test_labels=test.input > 0),
    ],
)
def test_a_result_replaces_no_file_behind_it(analyse, tmp_path):
    made = physrc.simulate(nodes=3, steps=400)
    pd.DataFrame({"u": made.input}).to_csv(drive := tmp_path / "u.csv", index=False)
    pd.DataFrame(made.states.values, columns=list("abc")).to_csv(states := tmp_path / "x.csv", index=False)
    test = physrc.save(made.assign_coords(node=list("abc")), tmp_path / "test.nc")
    result = analyse(physrc.load(states, input=drive), physrc.load(test))
    for path in (drive, states, test):
        with pytest.raises(physrc.PhysrcError, match="one of the inputs"):
            physrc.save(result, path, force=True)
