import numpy as np
import pytest

import physrc
from physrc.core.options import LoadOptions
from physrc.io.stored import store
from physrc.loading.load import load_files

STATES = np.random.default_rng(0).normal(size=(80, 4))


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "states.csv"
    rows = np.delete(np.c_[np.arange(80) / 10, STATES], 30, axis=0)
    np.savetxt(path, rows, delimiter=",", header="time,a,b,c,d", comments="")
    return path


def test_arrays_need_no_input():
    recording = physrc.recording(STATES)
    assert list(recording.data_vars) == ["states"]
    assert physrc.recording(STATES.tolist()).states.shape == (80, 4)
    assert physrc.recording(np.stack([STATES, STATES])).sizes["repeat"] == 2


@pytest.mark.parametrize("cut", [30, 40])
def test_a_list_holds_trials(cut):
    recording = physrc.recording([STATES[:cut], STATES[cut:]])
    assert np.array_equal(recording.states, STATES)
    assert np.array_equal(recording.segment, np.arange(80) >= cut)


def test_what_describes_an_input_is_refused_without_one():
    with pytest.raises(physrc.PhysrcError, match="there is none"):
        physrc.recording(STATES, channels=["u"])


def test_load_takes_no_input_only_when_told(table):
    with pytest.raises(physrc.PhysrcError, match="--input none"):
        physrc.load(table)
    recording = physrc.load(table, input="none")
    assert "input" not in recording
    assert np.array_equal(recording.states, np.where(np.arange(80)[:, None] == 30, np.nan, STATES), True)
    assert load_files(table, LoadOptions(), needs_input=False).recording.equals(recording)


def test_a_stored_recording_stays_without_input(table, tmp_path):
    recording = physrc.load(table, input="none")
    store(recording, tmp_path / "run.nc", False)
    assert physrc.load(tmp_path / "run.nc").equals(recording)
    assert physrc.load(tmp_path / "run.nc", input=STATES[:, 0]).input.size == 80


@pytest.mark.parametrize("option", [{"samples_per_step": 4}, {"resample": "mean"}])
def test_folding_needs_an_input(table, option):
    with pytest.raises(physrc.PhysrcError, match="without an input"):
        physrc.load(table, input="none", **option)


def test_what_needs_an_input_says_so():
    recording = physrc.recording(STATES)
    for call in (physrc.score_tasks, physrc.compare, physrc.predict, physrc.resample):
        with pytest.raises(physrc.PhysrcError, match="needs the input"):
            call(recording)
