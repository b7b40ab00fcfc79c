"""Replays are found where they were put, and measure the noise that was added."""

from contextlib import suppress

import numpy as np
import pytest
from replayed import record_with_replays
from scipy.signal import lfilter

import physrc
from physrc.analysis.arrays import diagnose_recording
from physrc.core.findings import read_findings
from physrc.diagnostics import thresholds
from physrc.diagnostics.replays import UnusableReplays, find_replays, measure_noise
from physrc.numerics.stretches import first_rows
from physrc.preprocessing.replays import append_replays

STEPS = 3000
NOISE = 0.01
INPUTS = {
    "uniform": lambda random: random.uniform(-1, 1, (STEPS, 1)),
    "heavy tails": lambda random: random.standard_t(4, (STEPS, 1)),
    "binary": lambda random: random.choice([0.0, 1.0], (STEPS, 1)),
    "three levels": lambda random: random.choice([0.0, 1.0, 2.0], (STEPS, 1)),
    "binary channels": lambda random: random.choice([0.0, 1.0], (STEPS, 3)),
    "smooth": lambda random: lfilter([1], [1, -0.8], random.normal(size=(STEPS, 1)), axis=0),
    "held": lambda random: np.repeat(random.random((STEPS // 3, 1)), 3, axis=0),
}


def comparators(input, random, noise=NOISE, nodes=8):
    """Their memory is exactly five steps, and their variance 1."""
    taps = np.random.default_rng(1).normal(size=(6, nodes))
    clean = np.sign(np.column_stack([np.roll(input, delay) for delay in range(6)]) @ taps)
    return clean + noise * random.normal(size=clean.shape)


def replayed_input(seed):
    random = np.random.default_rng(seed)
    return append_replays(random.uniform(-1, 1, STEPS)), random


def noise_of(states, input, **options):
    """Each node's variance, averaged, and the steps that were left out."""
    checked = diagnose_recording(physrc.recording(states, input, **options), True)
    samples, memory = measure_noise(checked.record, checked.replays, checked.whitening)
    return np.mean((samples @ checked.whitening.loadings * checked.whitening.scale) ** 2), memory


def codes(result):
    return {finding.code for finding in read_findings(result)}


@pytest.mark.parametrize("noise", [0, 0.02])
@pytest.mark.parametrize("name", INPUTS)
def test_stretches_of_any_place_length_and_number_are_found_and_no_others(name, noise):
    for seed in range(3):
        random = np.random.default_rng(seed)
        input, first = INPUTS[name](random), np.arange(STEPS)
        measured = noise * input.std() * random.normal(size=input.shape)
        assert find_replays(input + measured) == []
        for source, start, length in ((0, 700, 90), (0, 1500, 90), (1000, 2600, 400), (2000, 2130, 120)):
            input[start : start + length] = input[source : source + length]
            first[start : start + length] = np.arange(source, source + length)
        found = first_rows(find_replays(input + measured), STEPS)
        assert np.mean(found[first != np.arange(STEPS)] == first[first != np.arange(STEPS)]) > 0.99
        # A stretch of few levels goes on matching for a step or two.
        assert np.sum(found != first) < 25


@pytest.mark.parametrize("hold", [1, 5, 20])
def test_the_chance_matches_of_held_bits_and_rare_pulses_are_no_replays(hold):
    random = np.random.default_rng(hold)
    for share in (0.5, 0.05):
        assert find_replays(np.repeat(1.0 * (random.random((20_000 // hold, 1)) < share), hold, axis=0)) == []


def test_a_chaotic_input_that_nearly_recurs_has_no_replays():
    assert find_replays(physrc.benchmark("santa_fe", 8000).input.values[:, None]) == []


def test_a_loop_stays_a_loop_and_the_replays_inside_it_count_once():
    input, random = replayed_input(0)
    checked = diagnose_recording(
        physrc.recording(comparators(np.tile(input, 2), random), np.tile(input, 2)), True
    )
    assert checked.loop.period == len(input)
    assert checked.record.repeats == 2
    assert np.sum(checked.sample.history >= 0) == STEPS
    assert np.array_equal(np.tile(input, 2)[checked.first_played], np.tile(input, 2))
    assert len(np.unique(checked.first_played)) == 2 * STEPS


@pytest.mark.parametrize("lag", [0, 6, -4])
def test_the_floor_and_the_whole_capacity_are_those_of_the_added_noise(lag):
    input, random = replayed_input(1)
    states = comparators(input, random, 0.1)
    result = physrc.analyze(physrc.recording(np.roll(states, lag, axis=0), input))
    assert (result.noise_source, result.attrs["lag"], result.replayed_steps) == (
        "replays",
        lag,
        len(input) - STEPS - max(lag, 0),
    )
    assert 10 * np.log10(result.noise_floor / (0.01 / 1.01)) == pytest.approx(0, abs=0.5)
    whole = 8 - 0.01 * np.trace(np.linalg.inv(np.cov(states.T)))
    assert result.total_capacity + result.unresolved_capacity == pytest.approx(whole, rel=0.01)
    assert result.steps_used <= STEPS
    assert result.input_law != "correlated"


def test_a_long_replay_close_behind_leaves_the_input_independent():
    input, random = replayed_input(2)
    for start in range(0, 2800, 400):
        input[start + 101 : start + 201] = input[start : start + 100]
    checked = diagnose_recording(physrc.recording(comparators(input, random), input), True)
    assert not checked.correlated
    assert not checked.findings


def test_what_the_device_remembers_is_left_out():
    input, random = replayed_input(3)
    states = lfilter([1], [1, -0.8], input)[:, None] + NOISE * random.normal(size=(len(input), 6))
    variance, memory = noise_of(states, input)
    assert variance == pytest.approx(NOISE**2, rel=0.15)
    assert 0.8**memory < NOISE


def test_gaps_and_segments_break_the_past_that_two_copies_share():
    input, random = replayed_input(4)
    states, cut = comparators(input, random), STEPS + 50
    states[cut:] = comparators(np.append(random.uniform(-1, 1, 9), input[cut:]), random)[9:]
    states[STEPS + 30, 2] = np.nan
    played = input.copy()
    played[STEPS + 170], input[STEPS + 170] = -played[STEPS + 170], np.nan
    states[STEPS + 160 :] = comparators(played, random)[STEPS + 160 :]
    variance, _ = noise_of(states, input, segment=np.arange(len(input)) >= cut)
    assert variance == pytest.approx(NOISE**2, rel=0.15)


def test_a_device_without_noise_shows_none():
    input, random = replayed_input(5)
    assert noise_of(comparators(input, random, 0), input)[0] < 1e-20


@pytest.mark.parametrize(
    ("name", "seed", "threshold", "without"),
    [
        ("leaky", 0, None, None),
        ("bistable", 1, None, None),
        ("wander", 0, "LASTING_SHARE", np.inf),
        ("near_chaos", 3, "HEAVY_TAIL", np.inf),
        ("logistic_maps", 0, "CHAOTIC_MEMORY", np.inf),
        ("glitches", 0, "MAX_REPLAY_ERROR", np.inf),
    ],
)
def test_a_slow_drifting_or_chaotic_device_gives_no_floor(name, seed, threshold, without, monkeypatch):
    states, input = record_with_replays(name, seed)
    with pytest.raises(UnusableReplays):
        noise_of(states, input)
    if threshold:
        monkeypatch.setattr(thresholds, threshold, without)
        noise_of(states, input)


def test_a_gain_that_drifts_between_the_copies_gives_no_floor():
    input, random = replayed_input(6)
    gain = 1 + 0.1 * np.linspace(0, 1, len(input))[:, None]
    result = physrc.analyze(physrc.recording(gain * comparators(input, random), input))
    assert result.noise_source == "residual"
    assert "unusable_replays" in codes(result)


def test_a_line_in_step_with_both_copies_still_counts_as_noise():
    random = np.random.default_rng(7)
    input = random.uniform(-1, 1, STEPS)
    input[2000:2300] = input[1000:1300]
    hum = 0.3 * np.sin(2 * np.pi * 0.137 * np.arange(STEPS))[:, None]
    result = physrc.analyze(physrc.recording(comparators(input, random, 0.05) + hum, input))
    assert result.noise_source == "replays"
    assert 10 * np.log10(result.noise_floor / (0.0475 / 1.0475)) == pytest.approx(0, abs=0.5)


def test_glitches_that_miss_the_replays_still_count_as_noise():
    input, random = replayed_input(8)
    states = np.column_stack([np.roll(input, delay) for delay in range(5)])
    states += NOISE * random.normal(size=states.shape)
    states[100:1000:90] += random.normal(size=(10, 5))
    result = physrc.analyze(physrc.recording(states, input))
    assert result.noise_source == "residual"
    assert result.noise_floor > 10 * 3 * NOISE**2


@pytest.mark.parametrize("period", [7, 50, 1000])
def test_states_that_are_periodic_and_unrelated_get_no_capacity(period):
    random = np.random.default_rng(period)
    input = random.uniform(-1, 1, STEPS)
    input[2000:2300] = input[1000:1300]
    states = np.resize(random.normal(size=(period, 6)), (STEPS, 6)) + NOISE * random.normal(size=(STEPS, 6))
    result = physrc.analyze(physrc.recording(states, input))
    assert result.total_capacity + result.get("unresolved_capacity", 0) < 0.02


def test_a_constant_drive_and_repeats_come_before_replays():
    input, random = replayed_input(9)
    states = np.array([comparators(input, random, nodes=3) for _ in range(2)])
    quiet = NOISE * random.normal(size=(500, 3))
    assert physrc.analyze(physrc.recording(states[0], input), noise=quiet).noise_source == "constant drive"
    assert physrc.analyze(physrc.recording(states, input)).noise_source == "repeats"


def settles_to_its_noise(pole, noise, seed=3):
    """Whether a low-pass device's noise is measured to 15%, or None if its replays are refused."""
    input, random = replayed_input(seed)
    added = random.normal(size=(len(input), 24))
    try:
        variance, _ = noise_of(lfilter([1], [1, -pole], input)[:, None] + noise * added, input)
    except UnusableReplays:
        return None
    return abs(variance - noise**2) <= 0.15 * noise**2 + 1e-14


def keeps_words_whole():
    random = np.random.default_rng(0)
    return find_replays(random.random((3, 40))[random.integers(0, 3, 60)].reshape(-1, 1)) == []


@pytest.mark.parametrize(
    ("threshold", "without", "holds"),
    [
        ("MIN_DISTINCT_STEPS", 0, keeps_words_whole),
        ("SETTLED_EXCESS", 10, lambda: settles_to_its_noise(0.85, 0.1)),
        ("SETTLED_FLOOR", 0, lambda: settles_to_its_noise(0.6, 0)),
        ("MEMORY_MARGIN", 0.5, lambda: settles_to_its_noise(0.8, 0.01)),
        ("MIN_SETTLED_SHARE", 0.8, lambda: settles_to_its_noise(0.88, 0.01)),
        ("LASTING_CHANCE", 0, lambda: noise_of(*one_node())[0] > 0),
    ],
)
def test_each_threshold_is_needed(threshold, without, holds, monkeypatch):
    assert holds()
    monkeypatch.setattr(thresholds, threshold, without)
    with suppress(UnusableReplays):
        assert not holds()


def one_node():
    random = np.random.default_rng(0)
    input = append_replays(random.uniform(-1, 1, 1200))
    return comparators(input, random, nodes=1), input


def test_a_stretch_and_its_replay_share_their_first_row():
    input, random = replayed_input(10)
    checked = diagnose_recording(physrc.recording(comparators(input, random), input), True)
    _, first, which = np.unique(input, return_index=True, return_inverse=True)
    assert np.array_equal(checked.first_played, first[which])
