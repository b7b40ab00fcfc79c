"""Files of format 1, as a release stored them, still open and work. The truth is each file's raw content."""

import json
import shutil

import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import physrc
from physrc.cli.analysis import report
from physrc.io.netcdf_files import open_dataset, open_netcdf
from physrc.io.stored import open_own

WHOLE = ["comparison", "forecast", "recording", "result", "sweep", "tasks"]


@pytest.fixture
def stored(shared, tmp_path):
    """Copies that may be written to."""
    for path in shared("stored").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    return tmp_path


def raw_stream(path):
    with open_netcdf(path) as file:
        return file["states"][:, 0].data, file["input"][:].data


def test_every_stored_file_is_tried_here(stored):
    others = {"README.md", "rig.toml", "stream.nc", "stimulus.csv", "stimulus.json", "sweep.checkpoint"}
    assert {path.name for path in stored.iterdir()} == others | {f"{kind}.nc" for kind in WHOLE}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_stored_file_opens_whole(stored, kind):
    loaded = open_own(stored / f"{kind}.nc")
    with open_dataset(stored / f"{kind}.nc") as raw:
        assert loaded.attrs["physrc_kind"] == kind
        assert {name: loaded.attrs[name] for name in raw.attrs} == raw.attrs
        for name, variable in raw.variables.items():
            xr.testing.assert_identical(
                loaded.variables[name].to_base_variable(), variable.to_base_variable()
            )


def test_the_stream_opens_whole(stored):
    states, input = raw_stream(stored / "stream.nc")
    loaded = physrc.load(stored / "stream.nc")
    assert loaded.states.shape == (1000, 4)
    np.testing.assert_array_equal(loaded.states, states)
    np.testing.assert_array_equal(loaded.input, input)
    assert [session["status"] for session in json.loads(loaded.sessions)] == ["complete"]


@pytest.mark.parametrize("kind", [*WHOLE, "stream"])
def test_a_stored_file_gets_its_report(stored, kind):
    run = CliRunner().invoke(report, [str(stored / f"{kind}.nc"), "-o", str(stored / "page.html")])
    assert run.exit_code == 0, run.exception
    page = (stored / "page.html").read_text(encoding="utf-8")
    assert "<table" in page
    assert "<figure" in page


def test_the_stream_resumes(stored):
    states, input = raw_stream(stored / "stream.nc")
    resumed = physrc.acquire(stored / "rig.toml", stored / "stream.nc", steps=1500, resume=True)
    np.testing.assert_array_equal(resumed.states[:1000], states)
    np.testing.assert_array_equal(resumed.input[:1000], input)
    assert resumed.segment.values.tolist() == [0] * 1000 + [1] * 500
    assert not np.isin(resumed.input[1000:], input).any()


@pytest.mark.parametrize("kept", [1, 2])
def test_the_sweep_resumes(stored, caplog, kept):
    checkpoint, whole = stored / "sweep.checkpoint", open_own(stored / "sweep.nc")
    lines = checkpoint.read_bytes().splitlines()[: 1 + kept]
    checkpoint.write_bytes(b"\n".join(lines))
    grid = {"spectral_radius": whole.spectral_radius.values.tolist()}
    resumed = physrc.sweep(grid=grid, checkpoint=checkpoint, workers=1, **json.loads(whole.settings))
    assert f"{kept} of 2 points are taken from" in caplog.text
    totals = [json.loads(line)[1]["variables"]["total_capacity"][1] for line in lines[1:]]
    assert set(totals) <= set(resumed.total_capacity.values)
    assert (abs(resumed.total_capacity - whole.total_capacity) <= whole.total_capacity_stderr).all()


def test_the_companion_folds_a_capture(stored):
    """A scope takes eight samples of each of the generator's, from a device that gives tanh(2 × drive)."""
    companion = json.loads((stored / "stimulus.json").read_text(encoding="utf-8"))
    drive = np.pad(np.repeat(np.loadtxt(stored / "stimulus.csv"), 8), 333)
    capture = np.column_stack([np.arange(len(drive)) / 40_000, drive, np.tanh(2 * drive)])
    np.savetxt(stored / "capture.csv", capture, delimiter=",", header="Time (s),CH1,CH2", comments="")
    folded = physrc.load(stored / "capture.csv", stimulus=stored / "stimulus.json", nodes="CH2")
    np.testing.assert_array_equal(folded.input, companion["input"])
    truth = np.tanh(2 * np.outer(companion["input"], companion["mask"]))
    np.testing.assert_allclose(folded.states, truth, atol=1e-6)
