"""A measure and its headroom hold the truth, and a task can be one."""

import numpy as np
import pytest
import shown_results as shown

import physrc
from physrc.comparison.measures import measure_named
from physrc.comparison.stack import row_of, stacked


def span(name, results):
    measure = measure_named(name)
    value = measure.evaluate(results)[0]
    return value.values, (value + measure.headroom(results)).values


def test_six_comparators_have_a_capacity_of_six_within_the_range():
    results = stacked([row_of(shown.sharp(1)), row_of(shown.sharp(2)), {}], "point")
    low, high = span("total_capacity", results)
    assert low[0] < 5.5 < 5.95 < high[0]
    assert low[1] == high[1] == pytest.approx(6, abs=0.05)
    assert np.isnan(low[2])
    linear, most = span("linear_capacity", results)
    np.testing.assert_array_equal(linear, most)
    assert span("nonlinear_capacity", results)[0][1] == pytest.approx(6 - linear[1], abs=0.05)


@pytest.mark.parametrize("name", ["snr_1", "noise_aware_capacity", "noise_aware_capacity_3"])
def test_a_single_runs_range_reaches_what_repeats_measure(name):
    low, high = span(name, stacked([row_of(shown.sharp(1)), row_of(shown.sharp(2)), {}], "point"))
    assert low[0] < 0.95 * low[1] < high[0]
    assert (low[1] == high[1]) == (name != "noise_aware_capacity")


def test_noise_aware_ranges_hold_shares_of_the_whole_capacity():
    """40 dB above the noise the index is the share itself, C_d / 6, and the shares add up to 1."""
    results = stacked([row_of(shown.sharp(1)), row_of(shown.sharp(2))], "point")
    low, high = span("noise_aware_capacity", results)
    assert (low < 0.95).all()
    assert (high > 0.99).all()
    low, high = span("noise_aware_capacity_1", results)
    assert low[0] < results.capacity[0, 0] / 6 < high[0]


def test_unresolved_energy_may_lie_in_any_high_degree():
    results = stacked([row_of(shown.sharp(2))], "point")
    low, high = span("snr_5", results)
    assert (high - low) * 1e-4 == pytest.approx(results.unexplained_energy.values, rel=0.1)
    np.testing.assert_array_equal(*span("snr_3", results))


def delay_line(first, noise):
    u = shown.drive(1000)
    states = np.column_stack([np.roll(u, delay) for delay in (0, first, first + 1)]) / u.std()
    return physrc.recording(states + noise * shown.noise(2, 1000, 3), u)


def test_recordings_are_compared_on_a_task():
    table = physrc.compare(delay_line(2, 0.5), delay_line(2, 1), delay_line(4, 0.1), measure="delay3")
    np.testing.assert_allclose(table.nmse, [0.2, 0.5, 1], atol=0.04)
    assert table.task_verdict.values.tolist() == ["", "ahead", "ahead"]
    assert table.total_verdict[2] == "behind"
    assert physrc.summary(table).rows[-1][0] == "delay3 NMSE"
    with pytest.raises(physrc.PhysrcError, match="Give recordings"):
        physrc.compare(delay_line(2, 1), shown.known(), measure="delay3")


def test_the_best_esn_is_the_best_at_the_task(tmp_path):
    table = physrc.compare(delay_line(1, 0.02), measure="sine")
    # The best straight line through sin(πu) leaves 1 − 6/π² of it.
    assert table.nmse[0] == pytest.approx(1 - 6 / np.pi**2, abs=0.04)
    assert table.nmse.sel(system="best") < 0.1
    assert table.task_verdict.sel(system="best") == "behind"
    assert "On sine" in physrc.report(table, tmp_path / "report.html").read_text(encoding="utf-8")
