"""Reading a stream. stored/stream_v1.nc is from a resumed run, killed before it committed its last block."""

import json
import pickle
import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pytest
from acquisition.rig_tables import esn_rig

import physrc
from physrc.core.findings import read_findings
from physrc.io.stream import is_stream, read_stream

STORED = Path(__file__).parent / "stored" / "stream_v1.nc"


@pytest.fixture
def copy(tmp_path):
    return Path(shutil.copy(STORED, tmp_path))


@pytest.fixture
def _lazy(monkeypatch):
    monkeypatch.setattr("physrc.io.stream.EAGER_VALUES", 1)


def test_a_stream_of_version_1_still_opens():
    recording = physrc.load(STORED)
    states = np.arange(6.0)[:, None] + np.array([0, 0.5])[:, None, None] + [0, 100]
    states[0, 4, 1] = np.nan
    np.testing.assert_equal(recording.states.transpose("repeat", "time", "node").values, states)
    assert set(recording.variables) == {"states", "input", "node", "time", "segment"}
    assert recording.input.values.tolist() == [0, 0.1, 0.2, 0.3, 0.4, 0.5]
    assert recording.segment.values.tolist() == [0, 0, 0, 1, 1, 1]
    assert recording.node.values.tolist() == ["a", "µ"]
    assert (recording.rig, json.loads(recording.instruments)) == ("[source]", {"source": "maker,model"})
    assert [session.get("status") for session in json.loads(recording.sessions)] == ["stopped", None]
    assert [(finding.code, finding.message[-22:]) for finding in read_findings(recording)] == [
        ("missing_values", "in 1 of 6 steps, on µ."),
        ("clipping", "in 1 of 6 steps, on a."),
    ]


def test_a_loaded_stream_is_saved_as_an_ordinary_recording(tmp_path):
    physrc.load(STORED).to_netcdf(tmp_path / "plain.nc")
    assert not is_stream(tmp_path / "plain.nc")
    assert physrc.load(tmp_path / "plain.nc").states.equals(physrc.load(STORED).states)


def test_a_cut_stream_is_refused_and_never_padded(copy):
    whole = STORED.read_bytes()
    # A row takes 48 bytes, of which the last two are padding. Three rows were never committed.
    needed = len(whole) - 3 * 48
    for size in [*range(120, needed, 97), needed - 1]:
        copy.write_bytes(whole[:size])
        with pytest.raises(physrc.PhysrcError, match="truncated"):
            physrc.load(copy)
    copy.write_bytes(whole[:needed])
    assert physrc.load(copy).states.equals(physrc.load(STORED).states)


def test_a_stream_of_a_later_version_is_refused(copy):
    with netCDF4.Dataset(copy, "a") as file:
        file.physrc_stream = 2
    with pytest.raises(physrc.PhysrcError, match="Upgrade physrc"):
        physrc.load(copy)


@pytest.mark.parametrize(
    "picks",
    [
        {},
        {"time": -1},
        {"time": slice(None, None, -2)},
        {"time": [4, 1], "node": 1},
        {"repeat": 1, "node": [1, 0]},
    ],
)
def test_states_left_in_the_file_read_the_same(picks, request):
    eager = read_stream(STORED, 1)
    request.getfixturevalue("_lazy")
    assert pickle.loads(pickle.dumps(read_stream(STORED, 1))).isel(picks).equals(eager.isel(picks))


@pytest.mark.usefixtures("_lazy")
def test_an_earlier_load_hides_no_growth_and_mixes_no_runs(tmp_path):
    path = tmp_path / "run.nc"
    earlier = physrc.acquire(esn_rig(), path, steps=100)
    first_row = earlier.states[0].values
    physrc.acquire(esn_rig(), path, steps=300, resume=True)
    assert (physrc.load(path).sizes["time"], earlier.sizes["time"]) == (300, 100)
    assert (earlier.states[0].values == first_row).all()
    physrc.acquire(esn_rig(), path, steps=100, force=True)
    with pytest.raises(physrc.PhysrcError, match="replaced by another run"):
        earlier.states.load()
