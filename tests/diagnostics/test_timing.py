import numpy as np
import pytest
from drives import FLAWS, RULES, STEPS, in_step, predictable_drive, random_device, white
from scipy.signal import lfilter

import physrc
from physrc.analysis.arrays import diagnose_recording
from physrc.core.findings import read_findings

RANDOM = {
    "uniform": lambda generator: generator.uniform(-1, 1, STEPS),
    "binary": lambda generator: generator.choice([-1.0, 1.0], STEPS),
    "sparse": lambda generator: 1.0 * (generator.random(STEPS) < 0.03),
    "filtered": lambda generator: lfilter([0.4], [1, -0.9], generator.normal(size=STEPS)),
}
HONEST = {
    "Cauchy": lambda generator: generator.standard_cauchy(STEPS),
    "Student": lambda generator: generator.standard_t(3, STEPS),
    "lognormal": lambda generator: generator.lognormal(0, 1.5, STEPS),
    "counts": lambda generator: 1.0 * generator.poisson(0.05, STEPS),
    "pulses": lambda generator: (generator.random(STEPS) < 0.005) + 0.003 * generator.normal(size=STEPS),
}


def checked(states, drive):
    return diagnose_recording(physrc.recording(states, drive), True)


def codes(findings):
    return [finding.code for finding in findings]


@pytest.mark.parametrize("name", RULES)
def test_no_lag_is_invented_under_a_predictable_drive(name):
    for seed, flaw in enumerate(FLAWS):
        found = checked(*in_step(name, flaw, seed))
        assert found.lag == 0
        assert not {"input_leak", "input_outlier"} & set(codes(found.findings))


@pytest.mark.parametrize("name", RANDOM)
def test_real_lags_are_corrected(name):
    for seed, lag in enumerate([2, 150, -40, -1]):
        drive = RANDOM[name](np.random.default_rng(seed))
        found = checked(np.roll(random_device(drive, seed), lag, axis=0), drive)
        assert (found.lag, "input_leak" in codes(found.findings)) == (lag, False)


@pytest.mark.parametrize("lag", [0, -3])
@pytest.mark.parametrize("leak", [0.002, 0.1])
def test_a_leak_is_named_and_not_followed(lag, leak):
    drive = np.random.default_rng(0).choice([-1.0, 1.0], 4000)
    states = physrc.simulate(30, input=drive, snr_db=40).states.values.copy()
    states[:, -1] += leak * np.roll(drive, -1)
    tasks = physrc.score_tasks(physrc.recording(np.roll(states, lag, axis=0), drive), "parity2")
    assert (tasks.lag, tasks.accuracy.item()) == (lag, 1)
    assert "1 step ahead" in dict(read_findings(tasks))["input_leak"]


def test_a_forecast_and_its_baselines_are_those_of_the_rows_as_given():
    drive = predictable_drive("Mackey-Glass")
    made, target = physrc.simulate(30, input=drive / 2, snr_db=40), {"next": np.append(drive[1:], np.nan)}
    default, as_given = (physrc.score_tasks(made, target, align=align) for align in (True, False))
    assert default.equals(as_given)
    assert default.nmse_input.item() == pytest.approx(
        1 - np.corrcoef(drive[1:], drive[:-1])[0, 1] ** 2, rel=0.1
    )


@pytest.mark.parametrize("lag", [-3, 20])
def test_own_targets_stay_on_the_rows_of_the_states(lag):
    drive = white()
    states = np.column_stack([np.roll(drive, lag + delay) for delay in range(3)])
    tasks = physrc.score_tasks(physrc.recording(states, drive), {"own": states[:, 0]}).isel(target=0)
    scored = np.isfinite(tasks.truth.values)
    np.testing.assert_array_equal(tasks.truth[scored], states[scored, 0])
    np.testing.assert_allclose(tasks.prediction[scored], states[scored, 0], atol=1e-6)
    assert max(tasks.nmse_input, tasks.nmse_delay_line) < 1e-9


@pytest.mark.parametrize("name", ["three tones", "resonant"])
@pytest.mark.parametrize("rows", [[0], [700, 701, 1500], slice(100, 1900, 97), slice(900, 930)], ids=str)
def test_wild_input_samples_are_treated_as_missing(name, rows):
    states, drive = in_step(name, "measured", 1)
    wild, missing = 1775 + 8 * drive, 1775 + 8 * drive
    wild[rows], missing[rows] = 0, np.nan
    found = checked(states, wild)
    np.testing.assert_array_equal(found.timeline.input[:, 0], missing)
    assert "input_outlier" in codes(found.findings)


@pytest.mark.parametrize("name", HONEST)
def test_heavy_tails_and_rare_pulses_are_no_outliers(name):
    for seed in range(4):
        drive = HONEST[name](np.random.default_rng(seed))
        found = checked(np.roll(random_device(drive, seed), 30 * (seed % 2), axis=0), drive)
        assert not {"input_leak", "input_outlier"} & set(codes(found.findings))
        # Ten pulses are too few to prove a lag.
        assert found.lag == 30 * (seed % 2) or (name, found.lag) == ("pulses", 0)
