"""Stimuli with replays, a mask matrix or a task, from the waveform file to the folded capture."""

import json

import numpy as np
import pytest
from multiplexed import capture

import physrc
from physrc import PhysrcError
from physrc.io.waveforms import write_stimulus
from physrc.preprocessing.folding.fold import fold_trace

SLOTS, PERIOD = 12, 61.3
LEAD = 108


def respond(levels):
    """Each slot answers its own level, and the slot before it in the step before."""
    line = levels.ravel()
    return np.tanh(line + 0.4 * np.append(np.zeros(SLOTS + 1), line[: -SLOTS - 1]) + 0.2).reshape(
        levels.shape
    )


def traces(levels, start=400.3, noise=0.003):
    shape, random = (
        (PERIOD * (1 + 5e-5), start, int(start + (len(levels) + 6) * PERIOD)),
        np.random.default_rng(1),
    )
    drive, response = capture(levels, *shape, edge="rc", width=0.08), capture(respond(levels), *shape)
    return (each + noise * random.normal(size=len(each)) for each in (drive, response))


def play(folder, with_drive=True):
    """Capture wave.csv, of 1,000 steps a second, as trace.npz. Returns the states of the steps that count."""
    levels = np.loadtxt(folder / "wave.csv").reshape(-1, SLOTS)
    drive, response = traces(levels)
    channels = {"CH1": drive, "CH2": response} if with_drive else {"CH2": response}
    np.savez(folder / "trace.npz", time=np.arange(len(drive)) / PERIOD / 1000, **channels)
    return respond(levels)[LEAD:]


def load(folder):
    return physrc.load(folder / "trace.npz", stimulus=folder / "wave.json")


def several_channels(seed, channels=3, steps=700):
    random = np.random.default_rng(seed)
    return random.uniform(-0.3, 0.3, (steps, channels)), random.uniform(-1, 1, (SLOTS, channels))


@pytest.mark.parametrize("with_drive", [True, False])
def test_a_default_stimulus_folds_whole_and_measures_the_noise(cli, tmp_path, with_drive):
    cli("stimulus", "-o", "wave.csv", "--steps", 1000, "--virtual-nodes", SLOTS)
    states = play(tmp_path, with_drive)
    folded = load(tmp_path)
    assert len(states) == 1075
    assert folded.states.values == pytest.approx(states, abs=0.015)
    result = physrc.analyze(folded, delays={1: 3})
    floor = np.var(folded.states.values - states) / states.var(axis=0).mean()
    assert result.noise_source == "replays"
    assert 10 * np.log10(result.noise_floor / floor) == pytest.approx(0, abs=0.5)


def test_only_independent_steps_are_replayed_and_only_if_wanted(cli, tmp_path):
    def written(input, **options):
        write_stimulus(tmp_path / "wave.csv", input, rate=1, force=True, **options)
        return json.loads((tmp_path / "wave.json").read_text())["input"]

    input = np.random.default_rng(0).random(1000).round(4)
    assert len(written(input)) == 1075
    assert written(input)[:1000] == written(input, replay=False) == input.tolist()
    assert (
        len(written(np.convolve(input, np.ones(9), "same"))) == len(written(np.tile(input[:500], 2))) == 1000
    )
    cli("stimulus", "-o", "plain.csv", "--no-replay")
    assert len(json.loads((tmp_path / "plain.json").read_text())["input"]) == 4000


@pytest.mark.parametrize("with_drive", [True, False])
def test_a_mask_matrix_goes_through_the_companion(tmp_path, with_drive):
    input, mask = several_channels(0)
    waveform = write_stimulus(tmp_path / "wave.csv", input, mask, rate=1000, offset=0.1)
    levels = 0.1 + np.einsum("tc,nc->tn", input, mask)
    assert waveform.samples[waveform.start :][: levels.size] == pytest.approx(levels.ravel(), abs=1e-6)
    states, folded = play(tmp_path, with_drive), load(tmp_path)
    assert folded.states.values == pytest.approx(states, abs=0.015)
    assert folded.input.values[:700] == pytest.approx(input, abs=1e-6)
    folded.to_netcdf(tmp_path / "folded.nc")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("given", ["mask", "input", "mask input", "nothing", "input alone"])
def test_several_channels_fold_on_the_drive_or_the_known_input(given, seed):
    input, mask = several_channels(seed, channels=2 + seed)
    levels = input @ mask.T
    drive, response = traces(levels, start=400.3 + 17 * seed)
    options = {name: value for name, value in {"mask": mask, "input": input}.items() if name in given}
    options |= {"samples_per_step": PERIOD, "virtual_nodes": SLOTS}
    if given == "input alone":
        folded = fold_trace(response, **options)
    else:
        folded = physrc.fold(physrc.recording(response, drive), **options)
    assert folded.states.values == pytest.approx(respond(levels), abs=0.015)
    read = folded.input.values
    if given == "nothing":
        read = np.column_stack([read, np.ones(len(read))])
        read = read @ np.linalg.lstsq(read, input)[0]
    assert read == pytest.approx(input, abs=0.02)


def test_the_command_mixes_channels_within_their_range_and_reads_a_matrix(cli, tmp_path):
    cli("stimulus", "-o", "wave.csv", "--channels", 4, "--steps", 300)
    assert np.abs(np.loadtxt(tmp_path / "wave.csv")).max() <= 1
    input, mask = several_channels(0, steps=300)
    np.savetxt(tmp_path / "u.csv", input, delimiter=",", header="u1,u2,u3", comments="")
    np.savetxt(tmp_path / "mask.csv", mask, delimiter=",")
    cli("stimulus", "-o", "own.csv", "--input", "u.csv:u*", "--mask", "mask.csv")
    assert np.loadtxt(tmp_path / "own.csv").reshape(-1, SLOTS)[LEAD:] == pytest.approx(
        input @ mask.T, abs=1e-6
    )


def test_a_mask_that_does_not_go_with_the_channels_is_refused(tmp_path):
    input, mask = several_channels(0)
    for wrong in (mask.T, mask[:, 0]):
        with pytest.raises(PhysrcError, match="a column for each channel"):
            write_stimulus(tmp_path / "wave.csv", input, wrong, rate=1)
    drive, response = traces(input @ mask.T)
    trace = physrc.recording(response, drive)
    with pytest.raises(PhysrcError, match="does not follow the given mask"):
        physrc.fold(trace, samples_per_step=PERIOD, mask=several_channels(1)[1])
    with pytest.raises(PhysrcError, match="cannot tell 3 channels apart"):
        physrc.fold(trace, samples_per_step=PERIOD, mask=mask[:, [0, 1, 1]])
    with pytest.raises(PhysrcError, match="does not carry the given input"):
        physrc.fold(trace, samples_per_step=PERIOD, mask=mask, input=several_channels(1)[0])


def test_two_steps_taken_for_one_are_not_two_channels():
    input, mask = several_channels(0, channels=1)
    drive, response = traces(input @ mask.T)
    with pytest.raises(PhysrcError, match="Cannot lock"):
        physrc.fold(physrc.recording(response, drive), samples_per_step=2 * PERIOD, virtual_nodes=2 * SLOTS)


@pytest.mark.parametrize("name", ["mackey_glass", "channel_equalization"])
def test_a_task_is_played_unaltered_and_its_target_reaches_the_capture(cli, tmp_path, name):
    cli("stimulus", "-o", "wave.csv", "--task", name, "--steps", 800, "--virtual-nodes", SLOTS, "--seed", 2)
    play(tmp_path)
    task, folded = physrc.benchmark(name, 800, low=-1, high=1, seed=2), load(tmp_path)
    assert folded.input.values == pytest.approx(task.input.values, abs=1e-6)
    assert np.array_equal(folded.target, task.target, equal_nan=True)
    assert folded.attrs["task"] == task.attrs["task"]
