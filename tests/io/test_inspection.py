import json
import runpy
import shlex

import numpy as np
import pytest

from physrc import read_channels
from physrc.io.inspect import inspect_files
from physrc.io.suggestions import quote


def test_each_problem_is_named_with_its_channel(tmp_path):
    input, good, other = np.random.default_rng(0).normal(size=(3, 1000))
    columns = {
        "time": np.arange(1000) / 50 + 60 * (np.arange(1000) > 500),
        "input": input,
        "good": good,
        "railed": np.minimum(other, 1),
        "flat": np.ones(1000),
        "holed": np.where(np.arange(1000) < 7, 9.9e37, other),
        "unplugged": np.full(1000, np.nan),
    }
    np.savetxt(tmp_path / "run.txt", np.column_stack(list(columns.values())), header=" ".join(columns))
    inspection = inspect_files(tmp_path / "run.txt")
    assert inspection.problems == [
        "No values: unplugged.",
        "Constant: flat.",
        "Missing or overflowed values: holed (7).",
        f"Piled at a limit, as by clipping: railed ({np.mean(other >= 1):.1%}).",
        "The clock pauses or goes back at 1 of the rows.",
    ]
    assert inspection.channels[0].sample_rate == pytest.approx(50)


def test_a_noisy_held_drive_suggests_folding(sample_data):
    assert "--input CH1 --samples-per-step 20 " in inspect_files(sample_data / "scope.csv").command


def test_the_command_prints_a_table_or_json(cli, sample_data):
    printed = cli("inspect", sample_data / "electrodes.csv").stdout
    assert "Current      µA    1,000          5 Hz" in printed
    suggested = shlex.split(printed.splitlines()[-1])
    assert suggested[-5:] == [str(sample_data / "electrodes.csv"), "--input", "Drive", "--nodes", "E*"]
    channels = json.loads(cli("inspect", sample_data / "repeats.mat", "--json").stdout)["channels"]
    assert [channel["shape"] for channel in channels] == [[1000], [3, 1000, 8]]


def test_the_samples_are_what_their_script_writes(tmp_path, sample_data):
    for name, write in runpy.run_path(sample_data / "write_samples.py")["WRITERS"].items():
        write(tmp_path / name)
        stored = read_channels(sample_data / name)
        for channel, values in read_channels(tmp_path / name).items():
            np.testing.assert_allclose(values, stored[channel], atol=2e-5)


@pytest.mark.parametrize(
    ("word", "typed"),
    [("CH1", "CH1"), ("CH*", '"CH*"'), ("D:\\my runs\\", '"D:\\my runs\\\\"'), ("$it's", "'$it''s'")],
)
def test_a_suggested_command_is_quoted_for_windows(monkeypatch, word, typed):
    with monkeypatch.context() as patched:
        patched.setattr("sys.platform", "win32")
        assert quote(word) == typed
