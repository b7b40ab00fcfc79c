"""A kept readout gives the same outputs however the other recording is stored, or refuses."""

import numpy as np
import pytest
import xarray as xr

import physrc
from physrc import PhysrcError, apply_readout
from physrc.tasks.ridge import RIDGES, fit_ridges


def in_volts(rec):
    return rec.assign(states=(rec.states * np.arange(1, 9) + 3).assign_attrs(units="V"))


@pytest.fixture(scope="module")
def runs():
    rec = in_volts(physrc.simulate(8, 1500, snr_db=60))
    return physrc.crop(rec, 0, 1000), physrc.crop(rec, 1000)


@pytest.fixture(scope="module", params=["tasks", "classification"])
def train(request):
    def scores(rec):
        target = rec.input.shift(time=1).values
        if request.param == "tasks":
            return physrc.score_tasks(rec, {"last": target})
        return physrc.classify(rec, np.sign(target))

    return scores


@pytest.fixture(scope="module")
def scores(train, runs):
    return train(runs[0])


def test_a_stored_readout_computes_its_target_on_new_steps(scores, runs, tmp_path):
    scores.to_netcdf(tmp_path / "scores.nc")
    outputs = apply_readout(xr.load_dataset(tmp_path / "scores.nc"), runs[1].drop_vars("input"))
    assert outputs.dims == ("time", "target")
    assert outputs.values == pytest.approx(
        runs[1].states.values @ scores.weight.values + scores.intercept.values
    )
    answer = outputs.idxmax("target") if outputs.sizes["target"] > 1 else np.sign(outputs[:, 0])
    assert np.mean(answer.values[1:] == np.sign(runs[1].input.values[:-1])) > 0.9


def test_order_units_and_standardisation_are_undone(scores, train, runs):
    expected, other = apply_readout(scores, runs[1]).values, runs[1].isel(node=slice(None, None, -1))
    millivolts = other.assign(states=(1000 * other.states).assign_attrs(units="mV"))
    for trained in (scores, train(physrc.standardize(runs[0]))):
        for rec in (other, millivolts, physrc.standardize(millivolts)):
            assert apply_readout(trained, rec).values == pytest.approx(expected, abs=1e-4)


def test_another_lag_is_undone_and_told(scores, runs, caplog):
    late = runs[1].assign(states=runs[1].states.shift(time=2))
    expected = apply_readout(scores, runs[1]).values
    assert apply_readout(scores, late).values[:-2] == pytest.approx(expected[:-2])
    assert "moved by -2" in caplog.text
    assert apply_readout(scores, late, align=False).values[2:] == pytest.approx(expected[:-2])


def test_repeats_and_missing_values_keep_their_places(scores, runs):
    states = np.stack([runs[1].states.values[:5]] * 2)
    states[1, 3, 2] = np.inf
    outputs = apply_readout(
        scores, physrc.recording(states, nodes=runs[1].node.values, time=np.arange(5) / 2)
    )
    assert np.argwhere(outputs.isnull().any("target").values).tolist() == [[1, 3]]
    assert outputs.time.values.tolist() == [0, 0.5, 1, 1.5, 2]


def test_states_of_another_size_and_no_units_are_pointed_out(scores, runs, caplog):
    apply_readout(scores, physrc.recording(1000 * runs[1].states.values, nodes=runs[1].node.values))
    assert "check the units" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rec: rec.isel(node=slice(1, None)), "lacks"),
        (lambda rec: rec.assign(states=rec.states.assign_attrs(units="A")), "same quantity"),
        (physrc.detrend, "detrended alike"),
    ],
)
def test_other_states_are_refused(scores, runs, change, message):
    with pytest.raises(PhysrcError, match=message):
        apply_readout(scores, change(runs[1]))


def test_only_scores_hold_a_readout(runs):
    with pytest.raises(PhysrcError, match="not a recording"):
        apply_readout(*runs)


@pytest.mark.parametrize("features", [1, 2, 3, 90])
def test_every_ridge_equals_its_own_direct_solution(features):
    table = np.random.default_rng(features).normal(1, 1, (200, 1 + features + 2))
    table[:, 0] = 1
    covariance = np.cov(table[:, 1:].T, bias=True)
    square, cross = covariance[:-2, :-2], covariance[:-2, -2:]
    for ridge, fit in zip(RIDGES, fit_ridges(table.T @ table, 2), strict=True):
        damped = square + ridge * np.linalg.norm(square, 2) * np.eye(features)
        assert fit[1:] == pytest.approx(np.linalg.solve(damped, cross), rel=1e-7, abs=1e-12)
        assert np.mean(table[:, :-2] @ fit - table[:, -2:], axis=0) == pytest.approx(0, abs=1e-10)


def test_copied_and_constant_features_leave_every_ridge_finite():
    random = np.random.default_rng(0)
    moving = random.normal(100, 1, (50, 1))
    for features in (np.c_[moving, moving, np.ones(50)], np.ones((50, 3))):
        table = np.c_[np.ones(50), features, moving]
        assert np.isfinite(fit_ridges(table.T @ table, 1)).all()
