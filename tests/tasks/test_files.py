import json

import numpy as np
import pytest
import xarray as xr

from physrc import PhysrcError
from physrc.loading.targets import load_with_targets


@pytest.fixture
def table(tmp_path):
    """Two nodes that hold the last two inputs, and a wanted output of which they hold half."""
    drive = np.random.default_rng(0).uniform(-1, 1, 2000)
    columns = np.column_stack([drive, drive, np.roll(drive, 1), np.roll(drive, 1) + np.roll(drive, 9)])
    np.savetxt(tmp_path / "run.csv", columns, delimiter=",", header="input,a,b,wanted", comments="")
    return columns


def test_the_command_scores_a_column_without_taking_it_for_a_node(cli, tmp_path, table):
    outputs = ("--json", "-o", "tasks.nc", "--report", "tasks.html")
    done = cli("tasks", "run.csv", "--target", "wanted", "--task", "delay1", *outputs)
    printed = json.loads(done.stdout)
    assert printed["target"] == ["delay1", "wanted"]
    assert printed["nmse"] == pytest.approx([0, 0.5], abs=0.04)
    assert xr.load_dataset(tmp_path / "tasks.nc").mode_score.shape == (2, 2)
    assert "delay1" in (tmp_path / "tasks.html").read_text(encoding="utf-8")


def test_a_target_from_another_file_is_cropped_with_the_recording(tmp_path, table):
    np.save(tmp_path / "y.npy", table[:, 3])
    _, targets = load_with_targets([tmp_path / "run.csv"], [str(tmp_path / "y.npy")], crop=(100, -50))
    np.testing.assert_array_equal(list(targets.values()), [table[100:-50, 3]])


def test_a_target_of_another_length_is_refused_even_if_cropping_would_hide_it(tmp_path, table):
    np.save(tmp_path / "y.npy", table[:900, 3])
    with pytest.raises(PhysrcError, match="900 values"):
        load_with_targets([tmp_path / "run.csv"], [str(tmp_path / "y.npy")], crop=(0, 500))


def test_a_target_is_turned_round_with_a_log_whose_newest_row_comes_first(tmp_path, table):
    rows = np.column_stack([np.arange(len(table)), table])[::-1]
    np.savetxt(tmp_path / "log.csv", rows, delimiter=",", header="time,input,a,b,wanted", comments="")
    recording, targets = load_with_targets([tmp_path / "log.csv"], ["wanted"])
    np.testing.assert_array_equal(recording.input, table[:, 0])
    np.testing.assert_array_equal(targets["wanted"], table[:, 3])
