"""What is recorded through each driver is what the ESN did."""

import itertools
import json
import time
from types import SimpleNamespace

import numpy as np
import pytest
import pyvisa
import xarray as xr
from acquisition.rig_tables import (
    PAIRINGS,
    assert_faithful,
    bench_rig,
    esn_rig,
    is_on,
    simulated_rig,
    true_states,
)
from physrc_drivers.adapters import CustomDigitiser, CustomSource, attribute

import physrc
from physrc.core.findings import read_findings


@pytest.mark.parametrize("pairing", PAIRINGS)
def test_each_pairing_records_the_networks_own_states(pairing, path):
    is_stepped = "stepped" in pairing or "scanner" in pairing
    block = 40 if is_stepped else 300
    with bench_rig(pairing, stimulus={"block": block}) as (bench, source, rig):
        recording = physrc.acquire(rig, path, steps=2 * block)
    assert_faithful(recording, path, pairing)
    assert recording.segment.values.tolist() == [0] * block + [0 if is_stepped else 1] * block
    assert (np.diff(recording.time) > 0).all()
    assert not any(instrument.rejections for instrument in bench.instruments.values())
    assert json.loads(recording.instruments)["source"] == source.identity
    assert not is_on(source)
    assert bench.device.peak <= 1


@pytest.mark.parametrize("pairing", ["keysight", "tektronix", "rigol", "2400", "2450", "2450 and scanner"])
def test_each_driver_gives_the_networks_own_capacities(pairing, path):
    rig = simulated_rig(pairing, stimulus={"block": 1000})
    recording = physrc.acquire(rig, path, steps=1000 if "scanner" in pairing else 2000)
    random = np.random.default_rng(0)
    drive = random.uniform(-1, 1, 30_000)
    states = physrc.ESN(nodes=4, spectral_radius=0.6, seed=3).run(drive)[:, PAIRINGS[pairing][3]]
    # A scope averages its noise, and its steps of 2 V / 256, over about seven samples.
    noise = np.hypot(0.004, 2 / 256 / 12**0.5) / 7**0.5 if "drive" in rig.get("digitiser", {}) else 0.004
    own = physrc.recording(states + random.normal(0, noise, states.shape), drive)
    found, expected = (physrc.analyze(each, delays={1: 10, 2: 4, 3: 3}) for each in (recording, own))
    assert found.capacity.sum() > 0.9 * states.shape[1]
    assert (abs(found.capacity - expected.capacity) <= 3 * found.capacity_stderr + 0.002).all()


@pytest.mark.parametrize(
    "changes",
    [
        {"stimulus": {"virtual_nodes": 4}, "bench": {"clock_ppm": 100, "trigger_delay": 2.3e-4}},
        {"stimulus": {"virtual_nodes": 4}, "bench": {"clock_ppm": -100}, "digitiser": {"drive": None}},
        {"stimulus": {"virtual_nodes": 5, "mask": "none", "law": "gaussian"}},
        {"stimulus": {"law": "binary", "range": [0.5, 1]}},
        {"bench": {"trigger_delay": 2.3e-4}, "digitiser": {"drive": None, "delay": 2.3e-4}},
        {"stimulus": {"repeats": 2, "mask": [1, -0.5], "offset": 0.1}},
    ],
)
def test_masks_delays_and_clock_errors_leave_the_states_in_place(changes, path):
    changes = changes | {"stimulus": {"block": 3000, **changes.get("stimulus", {})}}
    assert_faithful(physrc.acquire(simulated_rig("keysight", **changes), path, steps=3001), path, "keysight")


def test_the_file_holds_the_input_and_the_levels_that_were_sent(path):
    stimulus = {"mask": [1, -0.5], "offset": 0.1, "repeats": 3}
    with bench_rig("keysight", stimulus=stimulus) as (bench, _, rig):
        recording = physrc.acquire(rig, path, steps=100)
    assert recording.states.sizes == {"repeat": 3, "time": 100, "node": 4}
    assert recording.node.values.tolist() == ["CH2_1", "CH2_2", "CH3_1", "CH3_2"]
    assert json.loads(recording.rig)["stimulus"]["mask"] == [1, -0.5]
    drive = xr.load_dataset(path).drive.values
    assert drive == pytest.approx(0.1 + np.outer(recording.input, [1, -0.5]), abs=1 / 32767)
    # The bench's 1 MΩ takes all but 50 Ω's share of each level.
    across = drive.ravel() * 1e6 / (1e6 + 50)
    seen = np.lib.stride_tricks.sliding_window_view(bench.device.seen, len(across))
    assert np.abs(seen - across).max(1).min() < 1e-9


def test_commands_reach_a_socket_in_one_packet(path, monkeypatch):
    """Sent one by one, each batch would wait 40 ms for an acknowledgement."""
    packets, write = [], pyvisa.resources.MessageBasedResource.write_raw
    noted = lambda resource, packet: packets.append(packet) or write(resource, packet)  # noqa: E731
    monkeypatch.setattr("pyvisa.resources.MessageBasedResource.write_raw", noted)
    physrc.acquire(simulated_rig("2450"), path, steps=10)
    assert b"OUTP OFF\nSYST:ERR?\n" in packets
    assert all(b"?" in packet for packet in packets)


def test_nanoamps_arrive_with_their_digits(path):
    changes = {
        "source": {"quantity": "current"},
        "stimulus": {"range": [-1e-9, 1e-9]},
        "bench": {"resistance": 1e9},
    }
    recording = physrc.acquire(simulated_rig("2450", **changes), path, steps=300)
    truth, settled = true_states(path, [0], input_scaling=1e9)
    assert (recording.input.units, recording.states.units) == ("A", "V")
    assert len(np.unique(recording.input)) == 300
    assert np.abs(recording.states.values - truth)[settled].max() < 0.02


def test_the_direct_network_is_one_unbroken_drive(path):
    recording = physrc.acquire(esn_rig(source={"noise": 0}), path, steps=700)
    truth, _ = true_states(path, [0, 1, 2, 3])
    assert not recording.segment.any()
    assert recording.states.values[40:] == pytest.approx(truth[40:], abs=1e-6)


@pytest.mark.parametrize(
    ("pairing", "changes", "flag", "words"),
    [
        ("keysight", {"digitiser": {"range": [-0.2, 0.2]}}, 2, "clipped"),
        ("tektronix", {"digitiser": {"range": [-0.2, 0.2]}}, 2, "clipped"),
        ("rigol", {"digitiser": {"range": [-0.2, 0.2]}}, 2, "clipped"),
        ("2400", {"limits": {"current": 3e-7}}, 4, "held at its limit"),
        ("2450", {"limits": {"current": 3e-7}}, 4, "held at its limit"),
        ("2450 stepped", {"limits": {"current": 3e-7}}, 4, "held at its limit"),
    ],
)
def test_clipping_and_compliance_are_flagged_step_by_step(pairing, changes, flag, words, path):
    recording = physrc.acquire(simulated_rig(pairing, **changes), path, steps=100)
    truth, settled = true_states(path, PAIRINGS[pairing][3])
    flags = xr.load_dataset(path).flags.values[settled]
    size = np.abs(truth[settled])
    assert set(flags[size > 0.33]) == {flag}
    assert set(flags[size < 0.17]) == {0}
    assert any(
        finding.code == "clipping" and words in finding.message for finding in read_findings(recording)
    )


def custom_rig(rate):
    tables = {"source": {"driver": "custom"}, "digitiser": {"driver": "custom"}}
    stimulus = {"range": [1, 2], "rate": rate, "washout": 0, "block": 5, "settle": 0}
    return tables | {"stimulus": stimulus, "limits": {"voltage": 2, "current": 1, "ramp": 0}}


def run_custom(path, read, *, rate, steps):
    meter = SimpleNamespace(source_voltage=0.0, source_enabled=False)
    source = CustomSource(
        attribute(meter, "source_voltage"), attribute(meter, "source_enabled"), identity="mine"
    )
    digitiser = CustomDigitiser({"µ": lambda: read(meter)}, units="A")
    try:
        return physrc.acquire(custom_rig(rate), path, steps=steps, source=source, digitiser=digitiser)
    finally:
        assert (meter.source_voltage, meter.source_enabled) == (0, False)


@pytest.fixture
def clock(monkeypatch):
    """A clock that moves only when something waits, so that no test depends on this machine's speed."""
    now = SimpleNamespace(seconds=0.0)

    def sleep(_, seconds):
        now.seconds += max(seconds, 0)

    monkeypatch.setattr(
        "physrc.acquisition.playback.time",
        SimpleNamespace(monotonic=lambda: now.seconds, perf_counter=lambda: now.seconds),
    )
    monkeypatch.setattr("physrc_drivers.interfaces.Halt.sleep", sleep)
    return now


@pytest.mark.parametrize("stalled", [7, 9, 10])
def test_ones_own_instruments_keep_the_rate_and_a_stall_breaks_the_segment(path, clock, stalled):
    reads = iter(range(100))

    def read(meter):
        clock.seconds += 3.0 if next(reads) == stalled else 0.4
        return meter.source_voltage**2 * meter.source_enabled

    recording = run_custom(path, read, rate=1, steps=20)
    assert recording.states.values[:, 0] == pytest.approx(recording.input.values**2)
    assert recording.segment.values.tolist() == [0] * stalled + [1] + [2] * (19 - stalled)
    assert np.delete(np.diff(recording.time), stalled) == pytest.approx(1, abs=0.11)
    assert (recording.node.item(), json.loads(recording.instruments)["source"]) == ("µ", "mine")


def test_a_rate_that_the_instruments_cannot_keep_is_an_error(path, clock):
    def read(_):
        clock.seconds += 2
        return 0.0

    with pytest.raises(physrc.PhysrcError, match=r"cannot keep up 1 levels a second.*stimulus\.rate"):
        run_custom(path, read, rate=1, steps=1000)


@pytest.mark.parametrize(
    ("is_stalled", "steps", "outcome"),
    [
        (lambda read: read < 100 and read % 4 == 0, 3500, "silent"),
        (lambda read: read % 8 == 0, 500, "warns"),
        (lambda read: read % 8 == 0, 3500, "ends"),
    ],
)
def test_a_busy_computer_ends_a_run_only_if_it_stays_busy(path, clock, caplog, is_stalled, steps, outcome):
    reads, rig = itertools.count(), custom_rig(100)
    rig["stimulus"]["block"] = 500

    def read():
        clock.seconds += 0.02 * is_stalled(next(reads))
        return 0.0

    instruments = {"source": CustomSource(set_level=float), "digitiser": CustomDigitiser({"x": read})}
    if outcome == "ends":
        with pytest.raises(physrc.PhysrcError, match=r"cannot keep up.* of 3,00\d came late.*other programs"):
            physrc.acquire(rig, path, steps=steps, **instruments)
    else:
        assert physrc.acquire(rig, path, steps=steps, **instruments).sizes["time"] == steps
        assert (
            ("63 of 500 levels came late" in caplog.text) == ("late" in caplog.text) == (outcome == "warns")
        )


def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(physrc.PhysrcError, match=r"End its name in \.nc"):
        run_custom(tmp_path / "run.csv", float, rate=1000, steps=20)
    assert not list(tmp_path.iterdir())


def test_an_error_in_ones_own_instrument_still_ends_with_the_source_off(path):
    with pytest.raises(ZeroDivisionError):
        run_custom(path, lambda _: 1 / 0, rate=1000, steps=20)


def test_a_stepped_run_waits_for_the_real_clock(path):
    began = time.monotonic()
    run_custom(path, lambda _: 0.0, rate=20, steps=5)
    assert time.monotonic() - began >= 0.19
