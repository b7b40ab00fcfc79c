import numpy as np
import pytest
import xarray as xr

import physrc
from physrc import PhysrcError

RANDOM = np.random.default_rng(0)
STATES, INPUT = RANDOM.standard_normal((2, 60, 3)), RANDOM.random(60)
NAMES = ["a[V]", "b[V]", "c[A]"]


def made(states=STATES, **more):
    return physrc.recording(states, INPUT, nodes=NAMES, units="V", **more)


@pytest.mark.parametrize("name", ["select", "crop", "detrend", "standardize", "average_repeats"])
def test_each_step_notes_itself_and_leaves_its_argument(name, tmp_path):
    recording = made(STATES.copy())
    result = getattr(physrc, name)(recording)
    assert result.history.startswith(name)
    xr.testing.assert_identical(recording, made())
    result.to_netcdf(tmp_path / "result.nc")


def test_select_takes_brackets_literally():
    assert physrc.select(made(), "*[V]", exclude="a*").node.values.tolist() == ["b[V]"]
    np.testing.assert_array_equal(physrc.select(made(), ["c[A]", "a[V]"]).states, STATES[..., [2, 0]])
    with pytest.raises(PhysrcError, match="No node is called 'aV'"):
        physrc.select(made(), "aV")
    with pytest.raises(PhysrcError, match="no nodes"):
        physrc.select(made(), exclude="*")


def test_crop_is_a_slice_of_states_input_and_segments():
    cropped = physrc.crop(made(segment=np.arange(60) // 20), 10, -15)
    np.testing.assert_array_equal(cropped.states, STATES[:, 10:45])
    np.testing.assert_array_equal(cropped.input, INPUT[10:45])
    np.testing.assert_array_equal(cropped.segment, np.arange(10, 45) // 20)
    with pytest.raises(PhysrcError, match="leaves none"):
        physrc.crop(made(), 70)


def test_detrend_fits_each_repeat_and_segment_around_its_holes():
    states = STATES + np.arange(60)[:, None] * [0.1, -0.2, 0]
    states[0, 5, 1] = np.nan
    result = physrc.detrend(made(states, segment=np.arange(60) >= 25)).states.values
    for repeat, node, rows in ((0, 1, np.r_[0:5, 6:25]), (1, 0, np.r_[25:60])):
        values = states[repeat, rows, node]
        truth = values - np.polyval(np.polyfit(rows, values, 1), rows) + np.nanmean(states[..., node])
        np.testing.assert_allclose(result[repeat, rows, node], truth)
    assert np.argwhere(np.isnan(result)).tolist() == [[0, 5, 1]]


def test_standardize_shares_one_scale_and_does_not_inflate_a_dead_node():
    states = STATES * [1e-9, 5, 0] + [0, 3, 0.1]
    states[1, 7, 0] = np.nan
    result = physrc.standardize(made(states))
    live = states[..., :2]
    truth = (live - np.nanmean(live, (0, 1))) / np.nanstd(live, (0, 1))
    np.testing.assert_allclose(result.states[..., :2], truth)
    assert not result.states[..., 2].any()
    assert result.states.units == ""


def test_average_repeats_fills_a_hole_from_the_other_plays():
    states = STATES.copy()
    states[0, 3, 2] = np.nan
    np.testing.assert_allclose(physrc.average_repeats(made(states)).states, np.nanmean(states, 0))
    with pytest.raises(PhysrcError, match="no repeats"):
        physrc.average_repeats(made(STATES[0]))


def test_resample_gives_each_step_only_its_own_samples():
    times = np.sort(RANDOM.uniform(0, 10, 60))
    times[(times >= 4) & (times < 5)] = 3.9999
    starts, input = np.arange(1.0, 9), np.arange(8.0)
    groups = [STATES[:, (times >= start) & (times < start + 1)] for start in starts]
    for method, pick in (("mean", lambda group: group.mean(1)), ("last", lambda group: group[:, -1])):
        result = physrc.resample(made(time=times), input, starts, method=method)
        truth = [pick(group) if group.size else np.full((2, 3), np.nan) for group in groups]
        np.testing.assert_allclose(result.states, np.stack(truth, 1))
        np.testing.assert_array_equal(result.input, input)
    with pytest.raises(PhysrcError, match="one clock"):
        physrc.resample(made(time=times), input, starts + 100)


def test_resample_never_averages_across_segments():
    recording = made(time=np.arange(60.0), segment=np.arange(60) >= 25)
    result = physrc.resample(recording, np.arange(6.0), np.arange(0.0, 60, 10))
    np.testing.assert_allclose(result.states[:, 2], STATES[:, 20:25].mean(1))


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("holds", [[4], [9, 10, 11], [2, 3]])
def test_resample_finds_the_steps_of_a_held_input(binary, holds):
    random = np.random.default_rng(1)
    input = random.random(200).round(0 if binary else 9)
    lengths = np.resize(holds, 200)
    held = np.repeat(input, lengths)
    result = physrc.resample(physrc.recording(held**2 + 1, held))
    np.testing.assert_array_equal(result.input, input)
    np.testing.assert_allclose(result.states[:, 0], input**2 + 1)


def test_resample_refuses_an_input_that_is_not_held():
    with pytest.raises(PhysrcError, match="not held"):
        physrc.resample(made())
