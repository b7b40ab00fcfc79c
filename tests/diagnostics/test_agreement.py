"""Every analysis starts from the same checked record."""

import numpy as np
import pytest
from closed_forms import decibels, delay_line
from scipy.signal import lfilter

import physrc
from physrc.core.findings import decode_findings, read_findings
from physrc.diagnostics.bad_nodes import find_live_nodes

FAULTS = ("loop", "lag", "repeats", "nodes", "transient", "gaps", "outlier")
WINDOWS = {1: 33, 2: 3}
# These come from the joint fit's residual, which the others do not have.
OF_THE_FIT = ("structured_residual", "signal_dependent_noise", "search_truncated")


def checks(findings):
    return [each for each in findings if each.code not in OF_THE_FIT and "slow trend" not in each.message]


def faulty_recording(seed):
    """A delay line with a random choice of faults, its lag, and the codes that those faults call for."""
    generator = np.random.default_rng(seed)
    has = dict(zip(FAULTS, generator.random(7) < 0.5, strict=True))
    drive = np.tile(generator.uniform(-1, 1, 800), 3) if has["loop"] else generator.uniform(-1, 1, 2400)
    lag = int(generator.choice([-7, -1, 1, 60])) * has["lag"]
    line = np.column_stack([np.roll(drive, lag + delay) for delay in range(5)])
    states = line + 0.01 * generator.normal(size=(3 if has["repeats"] else 1, *line.shape))
    states[2:] = np.roll(states[2:], 8, axis=1)
    if has["transient"] and not has["loop"]:
        states += 20 * np.exp(-np.arange(2400) / 40)[:, None]
    if has["nodes"]:
        loose = 1e-5 * generator.normal(size=(*states.shape[:2], 1))
        states = np.concatenate([states, loose, 0 * loose, -2 * states[..., :1]], axis=2)
    if has["gaps"]:
        states[:, generator.integers(0, 2400, 10), 1] = np.nan
    if has["outlier"]:
        drive[generator.integers(2400)] = -999
    codes = {
        "repeating_input": has["loop"],
        "misaligned": has["lag"] or has["repeats"],
        "dead_node": has["nodes"],
        "duplicate_node": has["nodes"],
        "drift": has["transient"] and not has["loop"],
        "missing_values": has["gaps"],
        "input_outlier": has["outlier"],
    }
    made = physrc.recording(states if has["repeats"] else states[0], drive)
    return made, lag, {code for code in codes if codes[code]}


@pytest.mark.parametrize("seed", range(12))
def test_all_analyses_agree_on_a_faulty_recording(seed):
    made, lag, codes = faulty_recording(seed)
    joint, published = (
        physrc.analyze(made, delays=WINDOWS, estimator=name) for name in ("joint", "published")
    )
    tasks = physrc.score_tasks(made, "delay2")
    compared = physrc.compare(made, joint, delays=WINDOWS).isel(system=0)

    found = checks(read_findings(joint))
    assert {each.code for each in found} == codes
    assert read_findings(published) == read_findings(tasks) == found
    assert checks(decode_findings(compared.findings.item())) == found
    assert joint.lag == published.lag == tasks.lag == lag
    assert joint.washout == published.washout == tasks.washout
    assert joint.node.values.tolist() == published.node.values.tolist() == list("01234")
    assert tasks.nodes == compared.node_count == 5
    assert compared.steps_used == joint.steps_used
    if "repeating_input" not in codes:
        assert tasks.steps_scored.item() == joint.steps_used
    # The published estimator reads one repeat, and so loses no rows to the others.
    assert published.steps_used == joint.steps_used or joint.plays > 1
    assert tasks.nmse.item() == pytest.approx(3e-4, rel=0.2)
    assert joint.capacity[0] == pytest.approx(5, abs=0.01)


def test_the_published_floor_ignores_a_loose_node():
    clean = physrc.simulate(20, 4000, snr_db=20)
    loose = np.column_stack([clean.states, 1e-5 * np.random.default_rng(0).normal(size=4000)])
    result = physrc.analyze(
        physrc.recording(loose, clean.input.values), estimator="published", delays={1: 10}
    )
    assert decibels(result.noise_floor) == pytest.approx(-20, abs=1.5)
    assert [each.code for each in read_findings(result)] == ["dead_node"]


def test_tasks_align_the_repeats_of_a_looping_input():
    drive = np.tile(np.random.default_rng(0).uniform(-1, 1, 1000), 3)
    repeats = [delay_line(drive, noise=0.01, seed=seed) for seed in range(3)]
    states = np.stack([repeats[0][0], repeats[1][0], np.roll(repeats[2][0], 8, axis=0)])
    assert physrc.score_tasks(physrc.recording(states, repeats[0][1]), "delay2").nmse.item() < 4e-4


@pytest.mark.parametrize("lag", [5, 40])
def test_a_faint_first_response_sets_the_lag_everywhere(lag):
    generator = np.random.default_rng(0)
    drive = generator.uniform(-1, 1, 4000)
    states = np.column_stack([0.03 * drive + np.roll(drive, 1), np.roll(drive, 2)])
    made = physrc.recording(np.roll(states + 0.001 * generator.normal(size=states.shape), lag, axis=0), drive)
    lags = [physrc.analyze(made, estimator=name, delays={1: 5}).lag for name in ("joint", "published")]
    assert [*lags, physrc.score_tasks(made, "delay1").lag] == [lag] * 3


def test_a_faintly_correlated_input_is_correlated_for_tasks_too():
    drive = lfilter([1], [1, -0.25], np.random.default_rng(0).uniform(-1, 1, 4000))
    tasks = physrc.score_tasks(physrc.recording(*delay_line(drive, noise=0.01)), "delay1")
    assert np.isnan(tasks.generalization_rank_upper)
    assert [each.code for each in read_findings(tasks)] == ["correlated_input"]


def test_a_brief_transient_stays_out_of_a_short_published_window():
    states, drive = delay_line(np.random.default_rng(0).uniform(-1, 1, 3000), taps=4, noise=0.01)
    states = states + 1e3 * np.exp(-np.arange(len(states)) / 2.0)[:, None]
    result = physrc.analyze(physrc.recording(states, drive), estimator="published", delays={1: 4})
    assert result.capacity[0] == pytest.approx(4, abs=0.05)


def test_the_networks_of_a_comparison_get_the_checked_input():
    made = physrc.simulate(4, 1000, snr_db=30)
    drive = made.input.values.copy()
    drive[500] = 1e4
    compared = physrc.compare(physrc.recording(np.roll(made.states, 9, axis=0), drive), delays={1: 8, 2: 3})
    assert float(compared.input_scale.strip("[]")) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("options", [{"measure": "linear_capacity"}, {"snr_db": 5}, {"seed": 3}], ids=str)
def test_options_of_the_network_search_are_refused_without_one(options):
    made = physrc.simulate(4, 300)
    with pytest.raises(physrc.PhysrcError, match="beside ESNs"):
        physrc.compare(made, made, **options)


def test_a_noise_recording_is_refused_where_repeats_measure_the_noise():
    with pytest.raises(physrc.PhysrcError, match="with repeats"):
        physrc.analyze(
            physrc.simulate(4, 300, repeats=2), noise=np.random.default_rng(0).normal(size=(99, 4))
        )


def test_nodes_that_fire_once_in_the_same_step_are_not_copies():
    counts = np.random.default_rng(0).poisson([2, 0, 0], (1, 200, 3)).astype(float)
    counts[0, 17, 1:] = 1
    assert find_live_nodes(counts, "abc")[0].tolist() == [0, 1, 2]
