"""Own targets and labels on a stimulus that ends in replays, and error rates over a sweep."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import physrc
from physrc.benchmarks.benchmark import with_task
from physrc.plot.style import make_column_axes

RANDOM = np.random.default_rng(0)
OWN = RANDOM.uniform(-1, 1, 1000)
SIGNS = np.where(OWN > 0, "up", "down")


def play(folder, input=OWN):
    played = physrc.write_stimulus(folder / "wave.csv", input, rate=1).input
    assert len(played) > len(input)
    return physrc.recording(np.column_stack([played, np.roll(played, 1), np.sign(played)]), played)


@pytest.mark.parametrize("steps", [1003, 1075], ids=["cut short", "whole"])
def test_targets_labels_and_groups_end_where_the_replays_begin(tmp_path, steps):
    made = physrc.crop(play(tmp_path), 0, steps)
    assert physrc.score_tasks(made, {"y": np.roll(OWN, 1)}, baselines=False).nmse < 1e-9
    found = physrc.classify(made, SIGNS, groups=np.arange(1000) // 100, test=made, test_labels=SIGNS)
    assert (found.accuracy, found.samples.sum(), found.samples_trained) == (1, 1000, 1000)


def test_labels_that_are_merely_too_few_are_refused(tmp_path):
    longer = np.r_[OWN, RANDOM.uniform(-1, 1, 75)]
    for made, labels in ((physrc.recording(longer, longer), SIGNS), (play(tmp_path), SIGNS[:-1])):
        with pytest.raises(physrc.PhysrcError, match="one for each step"):
            physrc.classify(made, labels)


@pytest.mark.parametrize(("crop", "count"), [([], 1000), (["--crop", "100:"], 900)])
def test_the_commands_take_files_as_long_as_the_own_input(tmp_path, cli, crop, count):
    physrc.save(play(tmp_path), tmp_path / "run.nc")
    pd.DataFrame({"way": SIGNS}).to_csv(tmp_path / "ways.csv", index=False)
    pd.DataFrame({"y": np.roll(OWN, 1)}).to_csv(tmp_path / "y.csv", index=False)
    found = json.loads(cli("classify", "run.nc", "--labels", "ways.csv", "--json", *crop).stdout)
    assert (found["accuracy"], sum(found["samples"])) == (1, count)
    assert (
        json.loads(cli("tasks", "run.nc", "--target", "y.csv", "--no-baselines", "--json", *crop).stdout)[
            "nmse"
        ][0]
        < 1e-9
    )


def test_a_drive_among_the_columns_of_one_array_is_no_node(tmp_path):
    drive = physrc.write_stimulus(
        tmp_path / "wave.csv", OWN[:300], [1, -1, 0.5], rate=1, samples_per_node=4
    ).samples
    both = np.column_stack([np.tanh(3 * np.convolve(drive, [0.3, 0.3, 0.2, 0.2])[:-3] + 1), drive])
    physrc.save(physrc.recording(both, nodes=["CH2", "CH1"]), tmp_path / "scope.csv")
    np.save(tmp_path / "scope.npy", both)
    for file, name in (("scope.csv", "CH2"), ("scope.npy", "scope[0]")):
        made = physrc.load(tmp_path / file, stimulus=tmp_path / "wave.json", samples_per_step=12)
        assert made.node.values.tolist() == [f"{name}_{slot}" for slot in (1, 2, 3)]


def test_a_sweep_gives_the_error_rate_over_snr():
    symbols, spreads = RANDOM.choice([-3.0, -1, 1, 3], 4000), np.array([0.8, 0.5, 0.1])
    runs = [
        with_task(physrc.recording(heard, heard), f"channel_equalization_{snr}db", symbols)
        for snr, spread in zip((9, 13, 27), spreads, strict=True)
        for heard in [symbols + RANDOM.normal(0, spread, 4000)]
    ]
    swept = physrc.sweep(runs, table={"snr": [9, 13, 27]}, measure="channel_equalization", workers=1)
    # The error rate of four equally spaced levels in Gaussian noise.
    np.testing.assert_allclose(swept.error_rate, 1.5 * norm.sf(1 / spreads), rtol=0.2, atol=1e-9)
    ax = physrc.plot.sweep(swept, make_column_axes(), measure="error_rate")
    assert ax.get_yscale() == "log"
    np.testing.assert_allclose(ax.lines[0].get_ydata(), swept.error_rate[:2])
    np.testing.assert_allclose(ax.collections[-1].get_offsets(), [[27, 3 / 4000]], rtol=0.02)
    assert physrc.summary(swept).rows[0][2].startswith("< 7.")
