"""A resumed sweep takes a point from its checkpoint only if nothing that it read has changed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import physrc
from physrc.sweeps.checkpoint import HEADER, Checkpoint, key_of
from physrc.sweeps.points import file_points

QUICK = {"delays": {1: 4}, "align": False, "workers": 1}


@pytest.fixture(autouse=True)
def _at_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))


@pytest.mark.parametrize("given", ["u.txt", "~/u.txt", ["u.txt"], Path("~/u.txt"), "~/u.txt:column_1"])
def test_a_corrected_input_is_noticed(given):
    wrong, right = np.random.default_rng(0).uniform(-1, 1, (2, 400))
    for taps in (1, 2):
        states = np.column_stack([np.roll(right, delay) for delay in range(taps)])
        np.save(f"taps{taps}.npy", states + np.random.default_rng(taps).normal(0, 1e-3, states.shape))
    for drive, capacities in ((wrong, [0, 0]), (right, [1, 2])):
        np.savetxt("u.txt", drive)
        found = physrc.sweep("taps*.npy", input=given, checkpoint="kept", **QUICK)
        assert found.total_capacity.values == pytest.approx(capacities, abs=0.05)


@pytest.mark.parametrize(
    ("source", "options", "changed"),
    [
        ("run.csv", {}, "run.json"),
        ("frames", {}, "frames/1.png"),
        ("frames", {}, "frames/input.csv"),
        ("run.csv", {"noise": "quiet"}, "quiet"),
        ("run.csv", {"mask": Path("quiet")}, "quiet"),
        ("run.csv", {"stimulus": "~/wave.json"}, "wave.json"),
        ("run.tif", {"dark": "frames"}, "frames/1.png"),
    ],
)
def test_every_file_of_a_point_is_in_its_key(source, options, changed):
    Path("frames").mkdir()
    for name in ("run.csv", "run.tif", changed):
        Path(name).write_text("1")
    [point] = file_points([Path(source)], options)
    before = point.key()
    assert point.key() == before
    Path(changed).write_text("22")
    assert point.key() != before


@pytest.mark.skipif(sys.platform == "win32", reason="Windows reports no time of the last change")
def test_a_change_that_keeps_the_size_and_the_date_is_noticed():
    (path := Path("run.csv")).write_text("1")
    [point], old = file_points([path], {}), path.stat()
    before = point.key()
    while path.stat().st_ctime_ns == old.st_ctime_ns:
        path.write_text("2")
    os.utime(path, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert point.key() != before


@pytest.mark.parametrize("wrap", [np.asarray, lambda values: physrc.recording(values[:, None], values)])
def test_one_value_deep_in_an_array_is_in_the_key(wrap):
    values = np.random.default_rng(0).random(5000)
    other = np.where(np.arange(5000) == 2500, values + 1e-12, values)
    assert key_of({"input": wrap(values)}) == key_of({"input": wrap(values.copy())})
    assert key_of({"input": wrap(values)}) != key_of({"input": wrap(other)})


def test_a_checkpoint_that_cannot_be_written_does_not_end_the_sweep(caplog):
    checkpoint = Checkpoint("kept")
    Path("kept").mkdir()
    for key in "ab":
        checkpoint.add(key, {"capacity": 1})
    assert list(checkpoint.rows) == ["a", "b"]
    assert caplog.text.count("Cannot write kept") == 1


def test_a_checkpoint_that_was_cut_in_its_header_goes_on():
    Path("kept").write_bytes(HEADER[:20])
    Checkpoint("kept").add("a", {"capacity": 1})
    assert Checkpoint("kept").rows == {"a": {"capacity": 1}}


def test_a_local_sweep_needs_no_dask():
    script = (
        "import sys; sys.modules['dask'] = None; import physrc;"
        "physrc.sweep(grid={'nodes': [2, 3]}, steps=300, workers=1, checkpoint='kept')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(Checkpoint("kept").rows) == 2
