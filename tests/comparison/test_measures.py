"""A measure and its headroom hold the truth, and a task can be one."""

import numpy as np
import pytest
import shown_results as shown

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
    assert low[1] == high[1]
