import re

import numpy as np
import pytest
from closed_forms import INPUT_LAWS, LEAD_IN, decibels, delay_line, target_columns

import physrc

STEPS = 4000
NOISE = 0.01
LINE = [8, 0, 0, 0, 0]


@pytest.fixture
def generator():
    return np.random.default_rng(0)


@pytest.fixture
def line(generator):
    return delay_line(generator.uniform(-1, 1, STEPS + LEAD_IN), noise=NOISE)


@pytest.mark.parametrize(
    "options",
    [{}, {"snr_db": 10}, {"snr_db": 55}, {"noise": "common"}, {"repeats": 3}, {"activation": "sin2"}],
    ids=str,
)
def test_a_clean_record_has_no_findings(findings, options):
    assert not findings(physrc.analyze(physrc.simulate(nodes=20, steps=4000, seed=1, **options)))


@pytest.mark.parametrize("law", ["uniform", "binary", "correlated"])
@pytest.mark.parametrize("lag", [-3, 1, 300])
def test_misalignment_is_corrected(analyze, findings, generator, law, lag):
    states, drive = delay_line(INPUT_LAWS[law](generator, STEPS), noise=1e-3)
    result = analyze(np.roll(states, lag, axis=0), drive)
    assert result.attrs["lag"] == lag
    assert f"{abs(lag)} step" in findings(result)["misaligned"]
    np.testing.assert_allclose(result.memory[:10], [1] * 8 + [0] * 2, atol=0.01)


def test_alignment_can_be_declined(analyze, line):
    states, drive = line
    assert analyze(np.roll(states, -3, axis=0), drive, align=False).capacity[0] == pytest.approx(5, abs=0.1)


def test_dead_and_duplicated_nodes_leave_the_floor(analyze, findings, generator, line):
    states, drive = line
    faulty = [
        np.full(STEPS, 3.3),
        1 - 2 * states[:, 2],
        np.full(STEPS, np.nan),
        1e-5 * generator.normal(size=STEPS),
    ]
    result = analyze(np.column_stack([states, *faulty]), drive)
    assert result.node.values.tolist() == list("01234567")
    assert set(findings(result)) == {"dead_node", "duplicate_node"}
    np.testing.assert_allclose(result.capacity, LINE, atol=0.01)
    assert decibels(result.noise_floor_weakest_mode) == pytest.approx(-40, abs=0.5)


def test_a_faint_node_that_computes_is_kept(analyze, line):
    states, drive = line
    assert analyze(np.column_stack([states, 1e-6 * drive**2]), drive).capacity[1] == pytest.approx(
        1, abs=0.01
    )


def test_holes_shift_no_delay(analyze, findings, generator, line):
    states, drive = (array.copy() for array in line)
    states[generator.random(states.shape) < 0.01] = np.nan
    states[77, 0], drive[::250] = np.inf, np.nan
    result = analyze(states, drive)
    assert set(findings(result)) == {"missing_values"}
    np.testing.assert_allclose(result.memory[:9], [1] * 8 + [0], atol=0.01)
    assert decibels(result.noise_floor) == pytest.approx(-40, abs=0.3)


@pytest.mark.parametrize(("size", "lifetime"), [(5, 30), (50, 80), (1, 20)])
def test_a_transient_is_left_out(analyze, generator, line, size, lifetime):
    states, drive = line
    transient = size * np.outer(np.exp(-np.arange(STEPS) / lifetime), generator.normal(size=8))
    result = analyze(states + transient, drive)
    np.testing.assert_allclose(result.capacity, LINE, atol=0.01)
    assert decibels(result.noise_floor) == pytest.approx(-40, abs=0.3)
    assert result.attrs["washout"] < lifetime * np.log(size / NOISE) * 1.5


def test_no_delay_reaches_across_segments(generator):
    pieces = [
        delay_line(generator.uniform(-1, 1, 100 + LEAD_IN), noise=NOISE, seed=seed) for seed in range(40)
    ]
    states, drive = map(np.concatenate, zip(*pieces, strict=True))
    result = physrc.analyze(physrc.recording(states, drive, segment=np.repeat(np.arange(40), 100)))
    np.testing.assert_allclose(result.capacity, LINE, atol=0.01)
    assert decibels(result.noise_floor) == pytest.approx(-40, abs=0.3)


def test_drift_stays_in_and_its_cost_is_given(analyze, findings, line):
    states, drive = line
    # One tap has a ramp of its own variance, which halves that tap's capacity.
    result = analyze(states + np.outer(np.linspace(-1, 1, STEPS), np.eye(8)[3]), drive)
    assert result.capacity[0] == pytest.approx(7.5, abs=0.06)
    assert float(re.search(r"gain about ([\d.]+\d)", findings(result)["drift"])[1]) == pytest.approx(
        0.5, abs=0.06
    )


def test_clipping_stays_in(analyze, findings, line):
    states, drive = line
    result = analyze(states.clip(-0.8, 0.8), drive)
    share = np.mean(abs(states) >= 0.8, axis=0).max()
    assert f"8 nodes sat at a limit for up to {share:.1%}" in findings(result)["clipping"]
    assert result.capacity[2] > 0.02


def test_more_nodes_than_steps_gives_a_lower_limit(analyze, findings, generator):
    states, drive = delay_line(generator.uniform(-1, 1, 200 + LEAD_IN), taps=4)
    result = analyze(states @ generator.normal(size=(4, 900)) + generator.normal(size=(200, 900)), drive)
    np.testing.assert_allclose(result.capacity, [4, 0, 0, 0, 0], atol=0.1)
    assert decibels(result.noise_floor) == pytest.approx(decibels(1 / (1 + 4 / 3)), abs=1)
    assert "lower limits" in findings(result)["short_record"]


def test_slow_noise_is_reported(analyze, findings, generator, line):
    states, drive = line
    noise = generator.normal(size=(STEPS + 1, 8))
    assert set(findings(analyze(states + 0.1 * (noise[1:] + noise[:-1]), drive))) == {"structured_residual"}


@pytest.mark.parametrize("repeats", [1, 2])
def test_noise_that_follows_the_signal_is_reported(findings, repeats):
    recording = physrc.simulate(nodes=20, steps=4000, snr_db=None, multiplicative_noise=0.05, repeats=repeats)
    assert "signal_dependent_noise" in findings(physrc.analyze(recording))


def test_a_faint_first_response_is_not_taken_for_a_lag(analyze, findings, generator):
    states, drive = delay_line(generator.uniform(-1, 1, 2000 + LEAD_IN), taps=2)
    result = analyze(states @ [0.03, 1] + 0.001 * generator.normal(size=2000), drive)
    assert not findings(result)
    assert result.memory[0] == pytest.approx(0.03**2, rel=0.05)


@pytest.mark.parametrize("newest", [{0: 4}, {0: 1, 12: 1, 20: 1}], ids=str)
def test_alignment_discards_no_nonlinear_response(analyze, generator, newest):
    drive = generator.uniform(-1, 1, STEPS)
    states = target_columns(drive, [newest, {10: 1}, {11: 1}])
    result = analyze(states + NOISE * generator.normal(size=states.shape), drive[LEAD_IN:])
    assert (result.attrs["lag"], float(result.total_capacity)) == (0, pytest.approx(3, abs=0.01))


def test_a_quadratic_device_is_aligned_and_settled(analyze, generator):
    drive = generator.uniform(-1, 1, STEPS)
    states = target_columns(drive, [{0: 1, delay: 1} for delay in range(1, 5)])
    states += NOISE * generator.normal(size=states.shape)
    transient = 3 * np.exp(-np.arange(len(states)) / 60)[:, None]
    for faulty in (np.roll(states, -100, axis=0), states + transient):
        result = analyze(faulty, drive[LEAD_IN:])
        assert result.capacity[1] == pytest.approx(4, abs=0.01)
        assert decibels(result.noise_floor) == pytest.approx(-40, abs=0.3)


def test_a_repeat_that_is_out_of_step_is_moved(analyze, findings, generator):
    drive = generator.uniform(-1, 1, STEPS)
    plays = [
        np.roll(delay_line(drive, noise=NOISE, seed=play)[0], lag, axis=0)
        for play, lag in enumerate((0, 0, 2))
    ]
    result = analyze(np.stack(plays), drive[LEAD_IN:])
    assert "repeat 2 by +2" in findings(result)["misaligned"]
    assert decibels(result.noise_floor) == pytest.approx(-40, abs=0.3)


def test_a_glitch_is_pointed_out(analyze, findings, line):
    states, drive = line
    states[2000, 3] = 500
    assert "1 step (2000)" in findings(analyze(states, drive))["structured_residual"]
