"""Whatever goes wrong, the run recovers or says why not, and the output ends up off."""

import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from acquisition.rig_tables import assert_faithful, bench_rig, is_on, simulated_rig, wait_for, write_rig
from physrc_drivers.bench.faults import Fault
from physrc_drivers.instruments.keithley_2450 import Keithley2450

import physrc
from physrc.acquisition.run import Acquisition
from physrc.core.findings import read_findings


def impatient(pairing, **changes):
    """Short timeouts, with retries to spare for a busy machine."""
    roles = [role for role in ("source", "digitiser") if role in simulated_rig(pairing)]
    tables = {role: {"timeout": 0.3} for role in roles}
    return tables | {"stimulus": {"block": 60}, "run": {"retries": 5}} | changes


@pytest.mark.parametrize(
    ("pairing", "fault"),
    [
        ("keysight", Fault(kind="drop", command="WAV:DATA?", after=4)),
        ("keysight", Fault(kind="drop", command="DATA:ARB", after=1)),
        ("keysight", Fault(kind="drop", command="*IDN?")),
        ("keysight", Fault(kind="late", command="WAV:PRE?", after=4, seconds=0.6)),
        ("keysight", Fault(kind="trickle", command="WAV:DATA?", after=4)),
        ("keysight", Fault(kind="cut", command="WAV:DATA?", after=4)),
        ("keysight", Fault(kind="short", after=4)),
        ("keysight", Fault(kind="no_trigger", after=1)),
        ("tektronix", Fault(kind="short", after=4)),
        ("tektronix", Fault(kind="zero_step", after=4)),
        ("rigol", Fault(kind="empty", after=4)),
        ("rigol", Fault(kind="zero_step", after=4)),
        ("rigol", Fault(kind="screen", times=100)),
        ("2400", Fault(kind="short", after=1)),
        ("2450", Fault(kind="short", after=1)),
        ("2450", Fault(kind="drop", command="OUTP OFF", after=1)),
        ("2400 and scanner", Fault(kind="late", command="DATA:REM?", after=95, seconds=0.6)),
        ("2450 and scanner", Fault(kind="stale", after=95)),
    ],
    ids=lambda value: getattr(value, "kind", value),
)
def test_a_glitch_costs_one_block_and_splices_nothing(pairing, fault, path):
    with bench_rig(pairing, fault, **impatient(pairing)) as (bench, source, rig):
        recording = physrc.acquire(rig, path, steps=120)
    assert bench.device.faults.struck[fault.kind]
    assert recording.segment.values.tolist() == [0] * 60 + [1] * 60
    assert_faithful(recording, path, pairing)
    assert not is_on(source)


@pytest.mark.parametrize(
    ("pairing", "fault", "words"),
    [
        ("keysight", Fault(kind="drop", command="WAV:DATA?", after=3, times=99), r"answer :WAV:DATA\?"),
        ("keysight", Fault(kind="no_trigger", after=1, times=99), "saw no trigger"),
        ("rigol", Fault(kind="empty", after=3, times=99), "Rigol.* 0 of .*channel 2"),
        ("2450", Fault(kind="short", after=1, times=99), "took 47 of 94 readings"),
    ],
)
def test_a_lasting_fault_is_a_clear_error_that_keeps_the_earlier_blocks(pairing, fault, words, path):
    with (
        bench_rig(pairing, fault, **impatient(pairing, run={"retries": 1})) as (_, source, rig),
        pytest.raises(physrc.PhysrcError, match=f"{words}.*\n.*The output is off"),
    ):
        physrc.acquire(rig, path, steps=120)
    assert not is_on(source)
    assert physrc.load(path).sizes["time"] == 60


@pytest.mark.parametrize(
    ("pairing", "after"), [("keysight", 0), ("2400", 0), ("2450", 0), ("2450 and scanner", 40)]
)
def test_an_overflow_is_stored_as_a_flagged_hole(pairing, after, path):
    with bench_rig(pairing, Fault(kind="overflow", after=after)) as (_, source, rig):
        recording = physrc.acquire(rig, path, steps=60)
    holes = recording.states.isnull().values
    assert 1 <= holes.sum() <= 4
    assert np.nanmax(np.abs(recording.states)) < 2
    stored = xr.load_dataset(path, mask_and_scale=False)
    assert np.isnan(stored.states.attrs["_FillValue"])
    assert (stored.flags.values == holes).all()
    assert [finding.code for finding in read_findings(recording)] == ["missing_values"]
    assert not is_on(source)


@pytest.mark.parametrize("pairing", ["keysight", "2400", "2450"])
def test_an_output_found_live_is_ramped_down_before_any_reset(pairing, path, caplog):
    with bench_rig(pairing, Fault(kind="live")) as (bench, _, rig):
        physrc.acquire(rig, path, steps=60)
    seen = np.array(bench.device.seen)[1:]
    ramp = seen[: np.argmax(seen == 0) + 1]
    assert ramp[0] == pytest.approx(0.8, rel=1e-3)
    assert np.abs(np.diff(ramp)).max() < 0.021 * 0.8
    assert "The source was on" in caplog.text


def test_a_biased_drive_is_reached_and_left_without_a_jump(path):
    with bench_rig("keysight", stimulus={"range": [0.9, 1.1]}) as (bench, _, rig):
        physrc.acquire(rig, path, steps=60)
    assert bench.device.seen[-1] == 0
    assert np.abs(np.diff(bench.device.seen)).max() < 0.201


def test_an_output_that_stays_on_is_shouted_about(path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    with (
        bench_rig("2400", Fault(kind="stuck_on", times=99)) as (bench, _, rig),
        pytest.raises(physrc.PhysrcError, match="MAY STILL BE ON"),
    ):
        physrc.acquire(rig, path, steps=60)
    assert bench.device.seen[-1] == 0
    assert physrc.load(path).sizes["time"] == 60


def test_an_output_goes_off_even_if_it_cannot_be_ramped(path):
    faults = Fault(kind="live"), Fault(kind="drop", command="SOUR:VOLT 0.7", times=99)
    with bench_rig("2450", *faults, **impatient("2450")) as (_, source, rig):
        physrc.acquire(rig, path, steps=60)
    assert not is_on(source)


def test_a_missing_load_is_found_without_passing_the_limit(path):
    with (
        bench_rig("keysight", source={"load": 50}, limits={"current": 0.03}) as (bench, source, rig),
        pytest.raises(physrc.PhysrcError, match=r"measures 2\.0\d times.*source\.load"),
    ):
        physrc.acquire(rig, path, steps=60)
    assert bench.device.peak <= 1
    assert not is_on(source)
    assert not path.exists()


def test_a_declared_load_gets_the_levels_that_were_asked_for(path):
    changes = {"source": {"load": 50}, "limits": {"current": 0.03}, "bench": {"resistance": 50}}
    assert_faithful(physrc.acquire(simulated_rig("keysight", **changes), path, steps=100), path, "keysight")


def test_a_drive_beyond_the_limit_or_a_dry_run_sends_nothing(path, cli):
    with bench_rig("keysight") as (bench, _, rig):
        plan = cli("acquire", write_rig(rig, path.with_name("rig.toml")), "--dry-run", "-o", path)
        rig["stimulus"] |= {"mask": [1, 1.3]}
        with pytest.raises(physrc.PhysrcError, match=r"-1\.3 to 1\.3 V, beyond limits\.voltage = 1\.2"):
            physrc.acquire(rig, path)
    assert "-1 to 1 V" in plan.stdout
    assert not any(instrument.heard for instrument in bench.instruments.values())
    assert [file.name for file in path.parent.iterdir()] == ["rig.toml"]


def test_the_wrong_instrument_or_dialect_is_not_driven_and_replaces_nothing(path):
    path.write_text("precious")
    with bench_rig("2450", Fault(kind="tsp")) as (_, source, rig):
        with pytest.raises(physrc.PhysrcError, match="speaks 'TSP'"):
            physrc.acquire(rig, path, force=True)
        rig["source"]["driver"] = "keithley_2400"
        with pytest.raises(physrc.PhysrcError, match=r"MODEL 2450.*not a Keithley 2400"):
            physrc.acquire(rig, path, force=True)
    assert list(source.heard) == ["*IDN?", "*LANG?", "*IDN?"]
    assert path.read_text() == "precious"


def test_another_unit_that_answers_after_a_drop_is_not_taken_for_the_source(monkeypatch):
    with bench_rig("2450") as (_, source, rig):
        meter = Keithley2450(Keithley2450.Settings(address=rig["source"]["address"]))
        meter.open()
        monkeypatch.setattr(source, "identity", source.identity.replace("SIMULATED", "04000002"))
        with pytest.raises(physrc.PhysrcError, match=r"now answers as .*04000002"):
            meter.open()


@pytest.mark.parametrize("pairing", ["2400", "2450"])
def test_leaving_the_with_block_aborts_a_sweep_that_would_take_hours(pairing, path):
    with bench_rig(pairing, bench={"pace": 1}, stimulus={"rate": 0.01}) as (_, source, rig):
        with pytest.raises(KeyError), Acquisition(rig, path):  # noqa: PT012
            wait_for(lambda: source.busy)
            raise KeyError
        assert not source.busy
        assert not is_on(source)


def test_a_second_run_cannot_take_the_instruments_of_the_first(path):
    with (
        bench_rig("2450", bench={"pace": 1}, stimulus={"rate": 0.01}) as (_, source, rig),
        Acquisition(rig, path),
    ):
        wait_for(lambda: source.busy)
        with pytest.raises(physrc.PhysrcError, match="Another run is using"):
            physrc.acquire(rig, path.with_name("other.nc"))
        assert source.busy


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("name", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_signals_ramp_the_source_down_however_many_come(name, status, path):
    stimulus = {"range": [0.9, 1], "rate": 5, "washout": 0, "block": 1, "settle": 0}
    with bench_rig("2450 and scanner", stimulus=stimulus, limits={"ramp": 0.5}) as (bench, source, rig):
        command = [sys.executable, "-m", "physrc", "acquire", write_rig(rig, path.with_name("rig.toml"))]
        with subprocess.Popen(
            [*command, "-o", path, "--no-analysis"], stderr=subprocess.PIPE, text=True
        ) as run:
            try:
                wait_for(path.exists)
                run.send_signal(getattr(signal, name))
                wait_for(lambda: bench.device.seen[-1] < 0.8)
                run.send_signal(getattr(signal, name))
                errors = run.communicate(timeout=60)[1]
            finally:
                run.kill()
    assert (run.returncode, is_on(source), bench.device.seen[-1]) == (status, False, 0)
    assert np.abs(np.diff(bench.device.seen)).max() <= 0.101
    assert "The source is off" in errors
    assert "Traceback" not in errors
    assert last_status(path) == "stopped"


def last_status(path):
    return json.loads(physrc.load(path).sessions)[-1]["status"]
