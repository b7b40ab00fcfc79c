import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from multiplexed import capacity, capture, floor_db, network

import physrc
from physrc import PhysrcError
from physrc.core.findings import Finding, add_findings, read_findings
from physrc.preprocessing.folding.fold import fold_trace

RANDOM = np.random.default_rng(7)
INPUT = RANDOM.uniform(-1, 1, 4001)
STATES = network(INPUT, 25)
SIGNS = RANDOM.permutation(np.resize([1.0, -1.0], 24)).tolist()
ZERO_MEAN = np.array([*SIGNS[:11], 0.0, *SIGNS[11:]])
PLAIN = np.ones(25)
U, X = INPUT[:600], STATES[:600]


def noisy(signal, size, seed=0):
    return signal + size * np.random.default_rng(seed).standard_normal(np.shape(signal))


def scope(input=U, states=X, mask=PLAIN, period=100.0, start=-37.0, lag=0.0, samples=None, **edges):
    drive = capture(np.outer(input, mask), period, start, samples, **edges)
    return capture(states, period, start + lag, len(drive), **edges), drive


def fold(trace, drive, **options):
    options = {"samples_per_step": 100, "virtual_nodes": 25} | options
    return physrc.fold(physrc.recording(trace, drive), **options)


def assert_steps(folded, first, count, states=X, input=U, atol=1e-9):
    """The fold holds the true steps from `first` on. The last may be cut by the trace's end."""
    steps = folded.sizes["time"]
    assert count - 1 <= steps <= count
    np.testing.assert_allclose(folded.states, states[first : first + steps], atol=atol)
    assert abs(np.corrcoef(folded.input, input[first : first + steps])[0, 1]) > 0.999


def test_tetrahymena_folds_exactly_to_the_authors_own_table(shared_data):
    raw, truth = (pd.read_csv(shared_data / "tetrahymena" / name) for name in ("d_all.csv", "d_all5.csv"))
    recording = physrc.recording(raw.filter(like="run"), raw.temperature_input)
    folded = physrc.fold(recording, samples_per_step=5, virtual_nodes=5)
    assert folded.sizes == {"time": 256, "node": 35}
    np.testing.assert_array_equal(folded.states, truth[folded.node.values])
    np.testing.assert_array_equal(folded.input, truth.temperature_input)
    alone = fold_trace(raw.filter(like="run"), truth.temperature_input, samples_per_step=5)
    np.testing.assert_array_equal(alone.states, folded.states)


@pytest.mark.parametrize(
    ("mask", "given", "ppm", "edge"),
    [
        (PLAIN, False, 80, "sharp"),
        (PLAIN, False, -80, "rc"),
        (ZERO_MEAN, True, 80, "rc"),
        (ZERO_MEAN, False, -80, "gaussian"),
    ],
)
def test_capacity_survives_a_late_start_on_a_wrong_clock(mask, given, ppm, edge):
    trace, drive = scope(INPUT, STATES, mask, 100 * (1 + ppm * 1e-6), -37.3, edge=edge)
    folded = fold(trace, noisy(0.5 * drive + 0.2, 0.002), mask=mask if given else None)
    assert folded.clock_ppm == pytest.approx(ppm, abs=0.5)
    kept = capacity(folded.states.values, folded.input.values) / capacity(STATES[1:], INPUT[1:])
    assert kept == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize(
    ("period", "edge", "width", "ppm", "own_drives"),
    [
        (50, "sharp", 0, 80, True),
        (50, "area", 0, 0, False),
        (50, "rc", 0.3, 80, True),
        (50, "gaussian", 0.3, 0, False),
        (100, "rc", 0.3, 0, True),
    ],
)
def test_trigger_jitter_leaves_the_noise_floor(period, edge, width, ppm, own_drives):
    def floor(jitters):
        shape = {"period": period * (1 + ppm * 1e-6), "samples": 598 * period, "edge": edge, "width": width}
        traces, drives = np.stack([scope(start=jitter - 18.2, **shape) for jitter in jitters], 1)
        traces = noisy(traces, 0.01 * np.sqrt(traces[0].reshape(598, period).var(0).mean() * (period // 50)))
        drive = drives if own_drives else drives[0]
        folded = fold_trace(traces[..., None], drive=drive, samples_per_step=period, virtual_nodes=25)
        return floor_db(folded.states.values)

    steady = floor([0, 0, 0, 0])
    assert steady == pytest.approx(-40, abs=1.6)
    assert floor([0, 0.5, -0.25, 0.4]) == pytest.approx(steady, abs=0.7)


def test_repeats_that_start_steps_apart_are_aligned():
    traces, drives = np.stack([scope(start=start, samples=55_000) for start in (-37, -1283, 215)], 1)
    folded = fold_trace(traces[..., None], drive=drives, samples_per_step=100, virtual_nodes=25)
    np.testing.assert_allclose(folded.repeat_offsets, [0, -1246, 252], atol=0.02)
    for play in folded.states:
        np.testing.assert_allclose(play, X[13:547])


def test_repeats_of_another_input_are_refused():
    traces, drives = np.stack([scope(), scope(INPUT[600:1200])], 1)
    with pytest.raises(PhysrcError, match="repeat 1 is not the one"):
        fold_trace(traces[..., None], drive=drives, samples_per_step=100)


@pytest.mark.parametrize("seed", range(16))
def test_any_rate_mask_start_and_lag_gives_the_true_states(seed):
    random = np.random.default_rng(seed)
    nodes = int(random.integers(3, 40))
    nominal = nodes * random.uniform(2.5, 9)
    period = nominal * (1 + random.uniform(-1e-4, 1e-4))
    mask = (np.ones(nodes), np.append(-1, random.choice([-1, 1], nodes - 1)), random.uniform(-1, 1, nodes))[
        seed % 3
    ]
    states, lag = network(U, nodes, seed), random.uniform(0, 0.8) * period
    trace, drive = scope(U, states, mask, period, -random.uniform(0.2, 0.8) * period, lag)
    given = mask if seed % 2 else None
    folded = fold(
        trace, noisy(3 * drive - 1, 0.01), samples_per_step=nominal, virtual_nodes=nodes, mask=given
    )
    assert_steps(folded, 1, 599, states)


def test_a_given_mask_recovers_the_input_in_volts():
    input = 0.3 + 0.2 * U
    trace, drive = scope(input, mask=ZERO_MEAN)
    folded = fold(trace, drive + 0.7, mask=ZERO_MEAN, virtual_nodes=None)
    np.testing.assert_allclose(folded.input, input[1:], atol=1e-9)
    estimated = fold(trace, drive + 0.7)
    np.testing.assert_allclose(estimated.attrs["mask"], ZERO_MEAN, atol=1e-9)
    np.testing.assert_allclose(estimated.input, input[1:], atol=1e-9)


@pytest.mark.parametrize("mask", [PLAIN, ZERO_MEAN, np.resize([1.0, -1.0], 25)])
def test_idle_ends_are_left_out_and_a_noisy_binary_input_keeps_two_levels(mask):
    bits = np.sign(U)
    trace, drive = scope(bits, mask=mask, period=100.008, start=41_234.5, samples=190_000)
    folded = fold(trace, noisy(drive, 0.05))
    assert_steps(folded, 0, 600, input=bits)
    assert len(np.unique(folded.input)) == 2


def test_a_smooth_input_locks():
    smooth = np.convolve(INPUT[:679], np.hanning(80), "valid")
    for mask in (PLAIN, ZERO_MEAN):
        trace, drive = scope(smooth / smooth.std(), mask=mask, period=99.995)
        assert_steps(fold(trace, noisy(drive, 0.005)), 1, 599, input=smooth)


def test_a_wandering_clock_is_followed():
    def steps(samples):
        return (samples + 3 * np.sin(2 * np.pi * samples / 300_000)) / 100

    trace, drive = scope(INPUT, STATES, ZERO_MEAN, steps, samples=399_000, edge="sharp")
    folded = fold(trace, drive)
    assert "wander" in folded.history
    assert_steps(folded, 1, 3989, STATES, INPUT)


def test_each_detector_has_its_own_lag_and_whole_steps_stay_with_the_device():
    traces = [scope(lag=lag)[0] for lag in (0, 17, -9, 206)]
    folded = fold(np.transpose(traces), scope()[1])
    np.testing.assert_allclose(folded.lag_samples, [0, 17, -9, 6], atol=0.1)
    np.testing.assert_allclose(folded.states[1:], np.hstack([X[2:599]] * 3 + [X[:597]]))
    assert folded.node.values[[0, 24, 25]].tolist() == ["0_1", "0_25", "1_1"]


def test_holes_stay_where_they_are():
    trace, drive = scope(period=100.0, start=0)
    trace[1005:1007], drive[2000:2100], drive[3050] = np.nan, np.nan, np.inf
    folded = fold(trace, drive)
    assert np.argwhere(np.isnan(folded.states.values)).tolist() == [[10, 1]]
    np.testing.assert_array_equal(folded.input, np.where(np.arange(600) == 20, np.nan, U))


def test_the_guard_sets_how_much_of_a_slot_is_averaged():
    trace, drive = np.random.default_rng(0).random(24_000), np.repeat(U, 40)
    slots = trace.reshape(600, 4, 10)
    for guard, used in ((0, slots), (0.55, slots[..., 6:])):
        folded = fold(trace, drive, samples_per_step=40, virtual_nodes=4, guard=guard)
        np.testing.assert_allclose(folded.states, used.mean(2))


def test_segments_are_locked_one_by_one():
    parts = [scope(mask=ZERO_MEAN, start=-37), scope(INPUT[600:1200], STATES[600:1200], ZERO_MEAN, start=-81)]
    trace, drive = np.hstack(parts)
    recording = physrc.recording(trace, drive, segment=np.arange(len(trace)) >= len(parts[0][0]))
    folded = physrc.fold(recording, samples_per_step=100, virtual_nodes=25)
    rows = np.r_[1:600, 601:1200]
    np.testing.assert_allclose(folded.states, STATES[rows])
    np.testing.assert_array_equal(folded.segment, rows > 600)
    assert abs(np.corrcoef(folded.input, INPUT[rows])[0, 1]) > 0.9999


@pytest.mark.parametrize(("start", "first", "count"), [(12_345.6, 0, 600), (-12_345.6, 124, 476)])
@pytest.mark.parametrize("squared", [False, True])
def test_a_known_input_is_found_in_the_response(start, first, count, squared):
    states = network(U**2, 25) if squared else X
    trace = capture(states, 99.992, start, 80_000 if start > 0 else None)
    folded = fold_trace(noisy(trace, 1e-3), U, samples_per_step=100, virtual_nodes=25)
    assert_steps(folded, first, count, states, atol=0.005)
    np.testing.assert_array_equal(folded.input, U[first:][: folded.sizes["time"]])


def test_loops_of_a_known_input_become_repeats():
    trace = capture(np.tile(X, (4, 1)), 100.005, -25_050, 200_000)
    folded = fold_trace(trace, U, samples_per_step=100, virtual_nodes=25)
    np.testing.assert_allclose(folded.states, [X, X])


def test_a_given_start_needs_no_lock():
    ramp = np.arange(1000.0)
    folded = fold(ramp, np.sin(ramp / 50), samples_per_step=10, virtual_nodes=10, start=3)
    np.testing.assert_array_equal(folded.states, ramp[3:993].reshape(99, 10))


def test_what_was_found_is_said_and_survives_saving(tmp_path, caplog):
    trace, drive = scope(period=100.008, start=-37, lag=8)
    times = np.arange(len(trace)) * 1e-9
    recording = physrc.recording(trace, drive, nodes=["CH2"], time=times, units="V", source="bench")
    physrc.fold(recording, samples_per_step=100, virtual_nodes=25).to_netcdf(tmp_path / "folded.nc")
    folded = xr.load_dataset(tmp_path / "folded.nc")
    assert "ppm" in caplog.text
    assert folded.history.startswith("fold: 598 steps of 25 virtual nodes")
    assert (folded.source, folded.states.units) == ("bench", "V")
    np.testing.assert_allclose(folded.time, (63.008 + 100.008 * np.arange(598)) * 1e-9, atol=3e-10)
    excerpt = json.loads(folded.folding)
    picked = np.interp(np.add(excerpt["window_starts"], 1), excerpt["position"], excerpt["response"])
    np.testing.assert_allclose(picked, excerpt["node_values"], atol=1e-4)


@pytest.mark.parametrize(
    ("mask", "options", "message"),
    [
        (PLAIN, {"samples_per_step": 93}, "Cannot lock"),
        (PLAIN, {"samples_per_step": 200}, "Cannot lock"),
        (PLAIN, {"samples_per_step": 50}, "samples_per_step=100"),
        (ZERO_MEAN, {"samples_per_step": 96}, "Cannot lock"),
        (ZERO_MEAN, {"samples_per_step": 50}, "Cannot lock|samples_per_step=100"),
        (ZERO_MEAN, {"mask": np.resize([1, 1, -1], 25)}, "given mask"),
        (PLAIN, {"input": INPUT[1000:1600]}, "does not carry"),
        (PLAIN, {"virtual_nodes": 101}, "do not fit"),
        (PLAIN, {"samples_per_step": 1e6}, "fewer than 4 steps"),
        (PLAIN, {"samples_per_step": np.nan}, "finite number"),
        (PLAIN, {"guard": 1}, "guard"),
        (PLAIN, {"mask": np.zeros(25)}, "not all of them zero"),
    ],
)
def test_wrong_settings_are_refused(mask, options, message):
    with pytest.raises(PhysrcError, match=message):
        fold(*scope(mask=mask), **options)


@pytest.mark.parametrize("kind", ["noise", "constant", "holes", "sine", "response"])
def test_a_channel_that_is_no_drive_is_refused(kind):
    trace = scope()[0]
    zeros, sine = np.zeros(len(trace)), np.sin(np.arange(len(trace)) / 731)
    drive = {"noise": noisy(zeros, 1), "constant": zeros, "holes": zeros * np.nan, "sine": sine}
    drive["response"] = capture(np.random.default_rng(0).random(X.shape), 100, -37)
    with pytest.raises(PhysrcError, match="Cannot lock"):
        fold(trace, drive[kind])


def test_a_response_to_another_input_is_refused():
    with pytest.raises(PhysrcError, match="does not follow the given input"):
        fold_trace(scope()[0], INPUT[1000:1500], samples_per_step=100, virtual_nodes=25)


@pytest.mark.parametrize("mask", [PLAIN, ZERO_MEAN])
@pytest.mark.parametrize("lost", [3, 42])
def test_a_jump_in_timing_is_refused(mask, lost):
    trace, drive = np.delete(scope(mask=mask, period=100.008), slice(30_000, 30_000 + lost), 1)
    with pytest.raises(PhysrcError, match="Cannot lock"):
        fold(trace, drive)


@pytest.mark.parametrize("mask", [PLAIN, ZERO_MEAN])
def test_a_glitch_on_the_drive_costs_one_step(mask):
    trace, drive = scope(mask=mask, start=0)
    drive[30_060:30_064] = 300
    folded = fold(trace, drive, mask=mask)
    np.testing.assert_allclose(folded.states, X)
    np.testing.assert_allclose(folded.input, np.where(np.arange(600) == 300, np.nan, U), atol=1e-9)


def test_fewer_nodes_than_the_device_has_never_reach_into_the_next_step():
    folded = fold(*scope(period=100.008), virtual_nodes=5)
    assert folded.lag_samples < 1


@pytest.mark.parametrize("code", [0, 0.01])
def test_clipping_that_averaging_hides_is_still_found(code):
    trace, drive = scope()
    trace = noisy(trace, 0.1)
    trace = np.round(trace / code) * code if code else trace
    assert read_findings(fold(trace, drive)) == []

    limit = np.quantile(trace, 0.97, method="lower")
    raw = add_findings(physrc.recording(np.minimum(trace, limit), drive), Finding("drift", "Seen before."))
    earlier, found = read_findings(physrc.fold(raw, samples_per_step=100, virtual_nodes=5))
    assert (earlier.code, found.code) == ("drift", "clipping")
    share = float(found.message.partition("%")[0].split()[-1])
    assert share == pytest.approx(100 * np.mean(trace >= limit), abs=0.15)


@pytest.mark.parametrize(("nodes", "steps"), [(400, 120), (50, 100)])
def test_many_nodes_in_few_steps_are_not_equalised_by_chance(nodes, steps):
    mask, states = np.random.default_rng(0).uniform(-1, 1, nodes), np.zeros((steps, nodes))
    for step in range(steps):
        states[step] = np.sin(0.7 * np.roll(states[step - 1], 1) + 0.8 * mask * U[step] + 0.3)
    period = 4 * nodes + 0.032
    trace = noisy(capture(states, period, samples=int(period * (steps - 1))), 0.003)
    folded = fold_trace(trace, U[:steps], samples_per_step=period, virtual_nodes=nodes, start=0, lag=0)
    assert np.std(folded.states.values - states[: folded.sizes["time"]]) < 0.003
