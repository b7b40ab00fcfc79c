"""What the device sees of each source, and what the scanner sees of the device."""

from contextlib import contextmanager

import numpy as np
import pytest
from acquisition.rig_tables import bench_rig, is_on, simulated_rig, true_states, wait_for
from physrc_drivers.bench.devices import BenchSettings
from physrc_drivers.bench.servers import Bench
from physrc_drivers.catalogue import DRIVERS
from physrc_drivers.interfaces import Halt, InstrumentError
from physrc_drivers.settings import Limits

import physrc


@contextmanager
def prepared(model, *, voltage=1.0, current=1e-3, **settings):
    """Yield a driver that is ready to drive, and its instrument."""
    with Bench([model], BenchSettings(nodes=2)) as bench:
        driver = DRIVERS[model](DRIVERS[model].Settings(address=bench.addresses[model], **settings))
        driver.halt, driver.limits = Halt(), Limits(voltage=voltage, current=current, ramp=0)
        driver.open()
        driver.prepare(min(voltage, 1e-3))
        yield driver, bench.instruments[model]
        driver.close()


@pytest.mark.parametrize("pairing", ["2400", "2450"])
@pytest.mark.parametrize("span", [[0.9, 1.0], [-1.0, -0.9]])
def test_an_interrupted_biased_sweep_ends_in_a_ramp(tmp_path, pairing, span):
    stimulus = {"range": span, "rate": 500, "block": 300}
    with bench_rig(pairing, stimulus=stimulus, bench={"pace": 10}) as (bench, source, rig):
        with physrc.Acquisition(rig, tmp_path / "run.nc", steps=300):
            wait_for(lambda: source.busy and source.finished_levels() > 12)
        seen = np.array(bench.device.seen)
    assert (is_on(source), seen[-1]) == (False, 0)
    assert np.abs(seen).max() >= 0.9
    assert np.abs(np.diff(seen)).max() < 0.1001


@pytest.mark.parametrize("pairing", ["2400", "2450"])
def test_whole_biased_sweeps_make_no_jump_and_keep_readings_with_their_levels(tmp_path, pairing):
    stimulus = {"range": [-1.0, -0.8], "block": 100, "washout": 0}
    with bench_rig(pairing, stimulus=stimulus) as (bench, _, rig):
        recording = physrc.acquire(rig, tmp_path / "run.nc", steps=200)
    truth, settled = true_states(tmp_path / "run.nc", [0])
    assert np.isfinite(recording.states).all()
    assert np.abs(1e6 * recording.states.values - truth)[settled].max() < 0.02
    assert np.abs(np.diff(bench.device.seen)).max() < 0.2001


@pytest.mark.parametrize(
    ("pairing", "at", "keys"),
    [
        ("2400", "OUTP?", ["OUTP OFF"]),
        ("2400", "READ?", ["ABOR", "OUTP OFF"]),
        ("2450", "TRIG:STAT?", ["OUTP OFF"]),
        ("2450", "TRIG:STAT?", ["ABOR", "OUTP OFF"]),
        ("keysight", "*OPC?", ["OUTP OFF"]),
    ],
)
def test_an_output_switched_off_during_a_play_ends_the_run_and_stays_off(tmp_path, pairing, at, keys):
    changes = {"source": {"timeout": 1}, "bench": {"pace": 100 * (pairing == "2450")}}
    with bench_rig(pairing, stimulus={"block": 100, "washout": 0}, **changes) as (_, source, rig):
        respond, pressed = source.respond, []

        def press_the_keys(message):
            if (
                message == at
                and is_on(source)
                and not pressed
                and {"READ?", "INIT", "*TRG"} & {*source.heard, at}
            ):
                pressed.extend(map(respond, keys))
                source.heard.clear()
            return respond(message)

        source.respond = press_the_keys
        with pytest.raises(physrc.PhysrcError, match="block in progress is discarded"):
            physrc.acquire(rig, tmp_path / "run.nc", steps=100)
    assert "OUTP ON" not in source.heard


@pytest.mark.parametrize(
    ("quantity", "limits"),
    [("voltage", {"current": amps}) for amps in (1e-9, 5e-8, 1e-4, 1.1e-4, 1.0)]
    + [("current", {"voltage": volts}) for volts in (1e-3, 20.0, 200.0)],
)
def test_2400_takes_any_compliance_within_its_reach(quantity, limits):
    with prepared("keithley_2400", quantity=quantity, **limits) as (driver, instrument):
        assert [instrument.compliance[driver.sensed]] == list(limits.values())


def test_2450_holds_every_level_of_a_sweep_equally_long():
    with prepared("keithley_2450") as (driver, _):
        driver.load(np.zeros(100), 100.0)
        driver.play()
        assert np.ptp(np.diff(driver.fetch().times)) < 1e-9


@pytest.mark.parametrize(
    ("limits", "load", "most"),
    [
        ({"voltage": 0.05}, "high", 0.05),
        ({"voltage": 1.23456}, "high", 1.23456),
        ({"current": 0.01}, 50.0, 0.5),
    ],
)
def test_generator_itself_keeps_to_the_limits_and_still_reaches_them(limits, load, most):
    with prepared("keysight_33500b", load=load, **limits) as (driver, instrument):
        for levels in ([0, most, 0], [0, -most, most, 0], [0, -most, 0]):
            assert driver.load(np.array(levels), 1000.0) == pytest.approx(levels, abs=2e-3 * most)
        for command in ("VOLT:OFFS 4", "VOLT 8"):
            with pytest.raises(InstrumentError, match="-222"):
                driver.send(command)
            assert abs(instrument.offset[1]) + instrument.amplitude[1] / 2 <= 1.003 * most


@pytest.mark.parametrize(("keys", "share"), [({}, 1), ({"high_impedance": False}, 10 / 11)])
def test_scanner_does_not_load_a_megohm_node_unless_told_to(tmp_path, keys, share):
    rig = simulated_rig("2450 and scanner", digitiser=keys, bench={"noise": 0.0})
    recording = physrc.acquire(rig, tmp_path / "run.nc", steps=30)
    truth, settled = true_states(tmp_path / "run.nc", [0, 1, 2])
    assert recording.states.values[settled] == pytest.approx(share * truth[settled], abs=5e-4)
