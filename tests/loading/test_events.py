"""Lists of spikes, counted in the steps of a stimulus."""

import json

import numpy as np
import pandas as pd
import pytest

import physrc


def poisson_spikes(starts, rates, seed=0, length=1.0):
    """`rates` is (step, channel), in spikes a step."""
    random = np.random.default_rng(seed)
    counts = random.poisson(rates)
    step, channel = (index.ravel().repeat(counts.ravel()) for index in np.indices(counts.shape))
    time = starts[step] + length * random.uniform(0.001, 0.999, len(step))
    table = pd.DataFrame(
        {"time": time, "channel": [f"e{c}" for c in channel], "amplitude": -random.random(len(step))}
    )
    return table.sort_values("time", ignore_index=True), counts


@pytest.fixture
def experiment(tmp_path):
    levels = np.random.default_rng(1).random(120)
    pd.DataFrame({"time": np.arange(120.0), "level": levels}).to_csv(tmp_path / "stim.csv", index=False)
    spikes, counts = poisson_spikes(np.arange(120.0), np.outer(2 + levels, [1, 2, 3]))
    return spikes, counts, f"{tmp_path / 'stim.csv'}:level"


@pytest.mark.parametrize("bins", [1, 3])
def test_poisson_spikes_have_the_closed_form_capacity(tmp_path, bins):
    """With rates r + g·u, C₁ = s/(1 + s), where s = var(u)·Σ g²/(mean rate), however the steps are binned."""
    starts, levels = 0.25 * np.arange(6000), np.random.default_rng(0).random(6000)
    rest, gains = np.array([1, 2, 0.5, 3]), np.array([4, 6, 2, 0])
    spikes, _ = poisson_spikes(starts, rest + np.outer(levels, gains), length=0.25)
    spikes.to_csv(tmp_path / "spikes.csv", index=False)
    pd.DataFrame({"time": starts, "level": levels}).to_csv(tmp_path / "stim.csv", index=False)
    loaded = physrc.load(
        tmp_path / "spikes.csv", events="channel", input=f"{tmp_path}/stim.csv:level", bins=bins
    )
    result, snr = physrc.analyze(loaded), np.sum(gains**2 / (rest + gains / 2)) / 12
    assert loaded.states.shape == (6000, 4 * bins)
    assert result.capacity_stderr[0] < 0.02
    assert result.capacity[0] == pytest.approx(snr / (1 + snr), abs=3 * float(result.capacity_stderr[0]))
    assert result.capacity[1:].sum() == 0


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.sort_values(["channel", "time"]),
        lambda table: table.assign(time=1000 * table.time).rename(columns={"time": "Spike time (ms)"}),
        lambda table: table.assign(time=1e6 * table.time).rename(columns={"time": "time_us"}),
        lambda table: table.assign(channel=table.channel.str[1:].astype(int))[["channel", "time"]],
    ],
)
@pytest.mark.parametrize("suffix", [".csv", ".xlsx", None])
def test_every_spike_is_counted_once(experiment, tmp_path, change, suffix):
    spikes, counts, stimulus = experiment
    source = table = change(spikes)
    if suffix:
        (table.to_csv if suffix == ".csv" else table.to_excel)(source := tmp_path / f"a{suffix}", index=False)
    assert np.array_equal(physrc.load(source, events="channel", input=stimulus).states, counts)


def test_bins_and_their_edges(tmp_path):
    (tmp_path / "stim.csv").write_text("time,level\n0.1,1\n0.2,5\n0.3,2\n")
    spikes = pd.DataFrame({"t": [0.05, 0.1, 0.15, 0.299, 0.3, 0.35, 0.36, 0.4], "unit": list("aaabaaab")})
    loaded = physrc.load(spikes, events="unit", input=tmp_path / "stim.csv", bins=2)
    assert loaded.node.values.tolist() == ["a_1", "a_2", "b_1", "b_2"]
    assert loaded.states.values.tolist() == [[1, 1, 0, 0], [0, 0, 0, 1], [1, 2, 0, 0]]
    assert physrc.load(spikes, events="unit", input=tmp_path / "stim.csv", exclude="a").states.sum() == 1


def test_uneven_steps_are_counted_over_equal_times(tmp_path):
    starts = np.cumsum(np.random.default_rng(0).uniform(1, 3, 100))
    np.savetxt(tmp_path / "pulses.csv", starts)
    steady = pd.DataFrame({"time": np.arange(0, starts[-1] + 3, 0.01), "channel": "a"})
    loaded = physrc.load(steady, events="channel", input=tmp_path / "pulses.csv")
    assert np.ptp(loaded.states.values) <= 1
    assert "input" not in loaded


def test_steps_outside_the_recording_are_no_zeros(experiment):
    spikes, counts, stimulus = experiment
    loaded = physrc.load(spikes.query("20.5 < time < 90.5"), events="channel", input=stimulus)
    assert np.array_equal(loaded.states, counts[21:90])


def test_a_step_missing_from_the_log_is_missing(experiment, tmp_path):
    spikes, counts, stimulus = experiment
    pd.read_csv(tmp_path / "stim.csv").drop(50).to_csv(tmp_path / "stim.csv", index=False)
    loaded = physrc.load(spikes, events="channel", input=stimulus)
    assert np.array_equal(loaded.states, counts)
    assert np.flatnonzero(loaded.input.isnull()).tolist() == [50]


@pytest.mark.parametrize(
    "clock", [lambda time: 1000 * time, lambda time: time / 1000, lambda time: time + 1e4]
)
def test_two_clocks_are_refused(experiment, clock):
    spikes, _, stimulus = experiment
    with pytest.raises(physrc.PhysrcError, match="one clock"):
        physrc.load(spikes.assign(time=clock(spikes.time)), events="channel", input=stimulus)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"input": None}, "steps of a stimulus"),
        ({"input": np.arange(5.0)}, "steps of a stimulus"),
        ({"events": "electrode"}, "no column called"),
        ({"resample": "mean"}, "--resample"),
        ({"words": "channel"}, "--events"),
        ({"events": None, "bins": 2}, "without --events"),
        ({"events": None}, "is a list of events"),
    ],
)
def test_refusals(experiment, options, cause):
    spikes, _, stimulus = experiment
    with pytest.raises(physrc.PhysrcError, match=cause):
        physrc.load(spikes, **{"events": "channel", "input": stimulus} | options)


def test_a_steady_log_with_a_channel_column_is_no_list_of_events():
    random = np.random.default_rng(0)
    time = np.arange(200) + 50 * (np.arange(200) // 40) + 0.05 * random.normal(size=200)
    table = pd.DataFrame({"time": time, "channel": "A", "input": random.random(200), "x": random.random(200)})
    assert physrc.load(table).sizes["time"] == 200


def test_inspect_finds_the_stimulus(experiment, cli, tmp_path):
    experiment[0].to_csv(tmp_path / "spikes.csv", index=False)
    assert "analyze spikes.csv --events channel --input stim.csv" in cli("inspect", "spikes.csv").stdout
    (tmp_path / "stim.csv").unlink()
    assert "Count them with --events channel" in cli("inspect", "spikes.csv").stdout


def test_the_organoid(shared, cli):
    spikes, pulses = sorted((shared("experiments") / "organoid").iterdir())
    loaded = physrc.load(spikes, events="channel", input=pulses, bins=100)
    by_bin = loaded.states.values.reshape(175, 584, 100).sum(axis=(0, 1))
    # As the data's description has them, but for spikes on an edge.
    assert [by_bin[0], by_bin[:10].sum()] == pytest.approx([6906, 26587], abs=10)
    values = json.loads(cli("analyze", spikes, "--events", "channel", "--input", pulses, "--json").stdout)
    assert values["steps"] == 175
    assert "capacity" not in values
