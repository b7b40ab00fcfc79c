"""RS-232, a GPIB gateway and a held LAN port, through pyvisa-py."""

import sys
import threading

import pytest
from acquisition.rig_tables import assert_faithful, bench_rig, wait_for
from drivers.ports import answer, gateway, serial_port
from drivers.transcripts import listening
from physrc_drivers.bench.servers import Bench
from physrc_drivers.instruments import keithley_2450
from physrc_drivers.instruments.keithley_2450 import Keithley2450
from physrc_drivers.interfaces import Glitch

import physrc

needs_a_terminal = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no pseudo-terminals")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "run.nc"


@needs_a_terminal
@pytest.mark.parametrize(
    ("ending", "keys"), [(b"\r", {}), (b"\n", {}), (b"\r\n", {"terminator": "\r\n"}), (b"\n\r", {})]
)
def test_2400_on_rs232_takes_any_ending_and_gets_short_bursts(path, ending, keys):
    with (
        bench_rig("2400", source=keys) as (_, meter, rig),
        serial_port(meter, ending=ending) as (rig["source"]["address"], bursts),
    ):
        assert_faithful(physrc.acquire(rig, path, steps=120), path, "2400")
    assert max(bursts) <= 128


@needs_a_terminal
def test_scanner_on_rs232_has_flow_control_and_short_bursts(path):
    import termios

    with bench_rig("2450 and scanner") as (bench, _, rig):
        scanner = bench.instruments["keysight_daq970a"]
        with serial_port(scanner, acts_on=b"\n", ending=b"\r\n") as (rig["digitiser"]["address"], bursts):
            assert_faithful(physrc.acquire(rig, path, steps=50), path, "2450 and scanner")
            with open(rig["digitiser"]["address"][4:-7], "rb") as terminal:
                assert termios.tcgetattr(terminal)[0] & termios.IXON
    assert max(bursts) <= 128


def stop_midway(rig, meter, path):
    """Returns how many levels of a sweep of a minute were played."""
    with physrc.Acquisition(rig, path, steps=300):
        wait_for(lambda: meter.busy and meter.finished_levels() > 1)
    assert not meter.output
    return meter.finished_levels()


@needs_a_terminal
@pytest.mark.parametrize("after_break", [b"", b"DCL\r"])
def test_a_sweep_stops_on_rs232_whether_or_not_the_break_is_answered(path, after_break):
    with (
        bench_rig("2400", bench={"pace": 1}, stimulus={"rate": 5}) as (_, meter, rig),
        serial_port(meter, after_break=after_break) as (rig["source"]["address"], _),
    ):
        assert stop_midway(rig, meter, path) < 300


def test_a_sweep_stops_behind_a_gateway(path):
    with (
        bench_rig("2400", bench={"pace": 1}, stimulus={"rate": 5}) as (_, meter, rig),
        gateway(meter) as rig["source"]["address"],
    ):
        assert stop_midway(rig, meter, path) < 300


def test_a_sweep_that_outlasts_several_reads_arrives_whole_behind_a_gateway(path):
    with (
        bench_rig("2400", bench={"pace": 2}) as (_, meter, rig),
        gateway(meter) as rig["source"]["address"],
    ):
        assert_faithful(physrc.acquire(rig, path, steps=300), path, "2400")


@pytest.mark.parametrize("has_answered", [True, False])
def test_2450_releases_a_dead_socket_only_if_it_was_its_own(monkeypatch, has_answered):
    meter, is_free = Bench(["keithley_2450"]).instruments["keithley_2450"], threading.Event()

    def serve(connection):
        with connection.makefile("r") as incoming:
            for line in incoming:
                if is_free.wait(0.1):
                    connection.sendall(answer(meter, line.strip()))

    with listening(serve) as address, listening(lambda _: is_free.set()) as release:
        monkeypatch.setattr(keithley_2450, "COMMAND_PORT", int(address.split("::")[2]))
        monkeypatch.setattr(keithley_2450, "DEAD_SOCKET_PORT", int(release.split("::")[2]))
        driver = Keithley2450(Keithley2450.Settings(address=address, timeout=1))
        if has_answered:
            is_free.set()
            driver.open()
            is_free.clear()
            assert driver.open() == meter.identity
        else:
            with pytest.raises(Glitch, match="did not answer"):
                driver.open()
        driver.close()
    assert is_free.is_set() == has_answered
