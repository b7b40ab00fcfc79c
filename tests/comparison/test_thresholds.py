"""Each tuned number of a comparison decides one of these cases."""

import numpy as np
import pytest
import xarray as xr

import physrc
from physrc.analysis.arrays import diagnose_recording
from physrc.comparison.compare import _fit
from physrc.comparison.conditions import Conditions, Noise
from physrc.comparison.esn_search import Contest, Rival, distance_between, setting_ranges
from physrc.comparison.evolution import Candidate, Population
from physrc.comparison.fast_capacity import DEGREES, MEMORY, Sketch, _targets
from physrc.comparison.verdicts import with_verdicts


def judge(capacity, energy=None):
    capacity = xr.DataArray(capacity, dims=("system", "degree"))
    capacity["degree"] = 1 + np.arange(capacity.sizes["degree"])
    table = xr.Dataset({"capacity": capacity, "capacity_stderr": 0 * capacity + 1e-4})
    table = table.assign({f"total_{name}": table[name].sum("degree") for name in table})
    table = table.assign(capacity_upper=capacity, representation_energy=capacity.copy(data=energy))
    return with_verdicts(table, has_control=energy is not None)


def sketch(total, memory=()):
    capacity = total * (DEGREES == 1)
    return Sketch(capacity, 0 * capacity, np.pad(np.array(memory, float), (0, MEMORY - len(memory))))


def network(place, seed=0):
    return Candidate((place, 0.5, 0.5, 0.5), "tanh", seed, 5)


def test_a_sure_but_useless_difference_is_none():
    assert judge([[3.0], [2.98], [2.9]]).total_verdict.values.tolist() == ["", "indistinguishable", "ahead"]


@pytest.mark.parametrize(("distortion", "verdict"), [(0.015, "inherited"), (0.03, "ahead")])
def test_a_little_more_distortion_than_the_controls_is_still_the_controls(distortion, verdict):
    judged = judge([[4.0, 2.0], [0.9, 0.1]], energy=[[1, distortion], [1, 0.01]])
    assert judged.verdict[-1].sel(degree=2) == verdict


def test_a_twin_has_the_shape_of_the_memory_as_well_as_its_sum():
    device, alike, long_and_faint = sketch(2, [1, 1]), sketch(1.8, [1, 0.8]), sketch(2, [0.5] * 4)
    assert distance_between(device, alike) < distance_between(device, long_and_faint)


@pytest.fixture
def contest():
    recording = physrc.simulate(3, 300)
    result = physrc.analyze(recording, delays={1: 4})
    contest = Contest(Conditions.of(diagnose_recording(recording, True), Noise(0.01)), result, {}, seed=0)
    contest._device, contest._twin_loss = sketch(10), lambda other: distance_between(other, sketch(10))
    return contest


def test_a_setting_that_does_not_matter_is_found_open_although_the_search_stood_on_one_spot(contest):
    contest._population.tried = {network(0.5, seed): sketch(10) for seed in range(5)}
    contest._population.sketcher = lambda networks: [sketch(10)] * len(networks)
    assert setting_ranges(contest.plausible(Rival(network(0.5), None, {}))).setting_open.all()


def test_plausible_networks_are_those_that_fit_as_the_twins_usual_siblings_do(contest, monkeypatch):
    monkeypatch.setattr(Population, "explore", lambda *_: None)
    twin, near, far = network(0.5), network(0.6), network(0.7)
    # Nineteen siblings are 0.2 from the device, and one unlucky draw is 2 from it.
    siblings = {network(0.5, seed): sketch(8 if seed == 1 else 9.8) for seed in range(1, 21)}
    contest._population.tried = {twin: sketch(10), near: sketch(9.7), far: sketch(9), **siblings}
    plausible = contest.plausible(Rival(twin, None, {}))
    assert near in plausible
    assert far not in plausible


@pytest.mark.parametrize(("places", "is_open"), [((0.4, 0.6), False), ((0.2, 0.8), True), ((0.9, 1), True)])
def test_a_setting_is_open_if_much_of_its_range_fits_or_its_end_does(places, is_open):
    ranges = setting_ranges([network(place) for place in places])
    assert ranges.setting_open.values.tolist() == [is_open, False, False, False]


def test_the_first_networks_cover_each_range_and_include_no_bias_and_no_leak():
    population = Population(lambda networks: [None] * len(networks), 5, np.random.default_rng(0))
    population.scatter(100)
    radii = np.sort([tried.place[0] for tried in population.tried])
    np.testing.assert_array_equal(np.floor(100 * radii), np.arange(100))
    for name, plain in {"bias_scaling": 0, "leak_rate": 1}.items():
        assert sum(tried.settings[name] == plain for tried in population.tried) >= 10


@pytest.mark.parametrize(("ratio", "is_equal"), [(1, True), (4, False)])
def test_noise_is_copied_as_equal_unless_the_nodes_clearly_differ(ratio, is_equal):
    drive, *noise = np.random.default_rng(0).normal(size=(3, 2000))
    states = np.column_stack([drive + 0.1 * noise[0], np.roll(drive, 1) + 0.1 * ratio**0.5 * noise[1]])
    result = physrc.analyze(physrc.recording(states, drive), delays={1: 3})
    assert (Noise.of(result).covariance is None) == is_equal


@pytest.mark.parametrize(("twin", "fits"), [(9, True), (7, False)])
def test_a_twin_fits_if_it_is_close_even_where_the_error_bars_are_closer(twin, fits):
    table = judge([[10.0], [twin]])
    assert _fit(table.assign(memory=table.capacity))["twin_fits"] == fits


def test_a_quick_estimate_looks_further_back_than_the_device_remembers():
    device = xr.Dataset({"memory": ("delay", np.ones(60))}, {"target_degree": np.ones(60), "node": range(4)})
    assert ((100, 0, 1),) in _targets(600, device, (11,))
