"""The commands of each source and of the scanner, written from their manuals. No simulator is used."""

import struct

import numpy as np
import pytest
from drivers.transcripts import NO_ERROR, conversation, greeting, said
from physrc_drivers.instruments.keithley_2400 import Keithley2400
from physrc_drivers.instruments.keithley_2450 import Keithley2450
from physrc_drivers.instruments.keysight_33500 import Keysight33500
from physrc_drivers.instruments.keysight_daq970 import KeysightDaq970
from physrc_drivers.interfaces import InstrumentError
from physrc_drivers.safety import Guard

GENERATOR = greeting("Agilent Technologies,33521B,MY00000001,4.00-1.19-2.00-58-00")
GENERATOR_RESET = said("*RST", "OUTP:LOAD INF", "VOLT MIN", "FUNC DC", "VOLT:OFFS 0")
K2400 = greeting("KEITHLEY INSTRUMENTS INC.,MODEL 2400,0000001,C30   Mar 17 2006 09:29:29/A02  /K/J")
K2450 = ("*IDN?", "KEITHLEY INSTRUMENTS,MODEL 2450,00000001,1.7.3c")


def test_generator_sets_the_load_first_and_reads_the_levels_back():
    shape = [-1, 1, 0] + [-1] * 29
    lines = [
        *GENERATOR,
        *GENERATOR_RESET,
        ("OUTP:LOAD?", "+9.900000000000000E+37"),
        *said("VOLT:LIM:HIGH 2.004", "VOLT:LIM:LOW -2.004", "VOLT:LIM:STAT ON"),
        ("VOLT:LIM:STAT?", "1"),
        *("OUTP OFF", "DATA:VOL:CLE", "FORM:BORD SWAP"),
        b"DATA:ARB physrc,#3128" + struct.pack("<32f", *shape) + b"\n",
        ("*OPC?", "1"),
        *(
            "FUNC:ARB physrc",
            "FUNC ARB",
            "FUNC:ARB:FILT OFF",
            "FUNC:ARB:SRAT 2500",
            "VOLT:OFFS 0",
            "VOLT 1.5",
            "VOLT:OFFS 0.75",
        ),
        *said("BURS:MODE TRIG", "BURS:NCYC 1", "BURS:PHAS 0", "TRIG:SOUR BUS", "BURS:STAT ON"),
        *[("FUNC:ARB:SRAT?", "+2.5E+03"), ("VOLT?", "+1.5E+00"), ("VOLT:OFFS?", "+7.5E-01")],
        *said("OUTP ON"),
        *said("*TRG"),
        ("*OPC?", "1"),
        ("OUTP1?", "1"),
        ("OUTP1?", "1"),
        *said("OUTP1 OFF"),
        *said("VOLT:OFFS 0"),
        ("VOLT:OFFS?", "+0.0E+00"),
        *[("OUTP1?", "0")] * 2,
    ]
    with conversation(Keysight33500, lines) as generator:
        generator.prepare(1.5)
        sent = generator.load(np.array([0, 1.5, 0.75, 0]), 2500.0)
        generator.play()
        generator.finish()
        assert Guard(generator).shut_down()
    assert sent.tolist() == [0, 1.5, 0.75, 0]


def test_generator_that_keeps_another_load_is_refused():
    lines = [*GENERATOR, *GENERATOR_RESET, ("OUTP:LOAD?", "+5.0E+01")]
    with conversation(Keysight33500, lines) as generator, pytest.raises(InstrumentError, match=r"LOAD.* 50,"):
        generator.prepare(1.0)


def test_every_queued_error_is_drained_and_reported():
    errors = [("SYST:ERR?", '-222,"Data out of range"'), ("SYST:ERR?", '-221,"Settings conflict"'), NO_ERROR]
    with (
        conversation(Keysight33500, [*GENERATOR, "VOLT:OFFS 11", *errors]) as generator,
        pytest.raises(InstrumentError, match=r"-222.*-221.*VOLT:OFFS 11"),
    ):
        generator.set_level(11)


def test_2400_sends_nanoamps_in_hundreds_and_decodes_its_status():
    levels = np.array([1.23e-9] * 100 + [-4.56789012e-10, 0])
    readings = [[0.5, 99_999.5, 0]] * 100 + [[2.0, 0.25, 8], [9.9e37, 0.5, 1]]
    lines = [
        *K2400,
        *(
            "*RST",
            "SOUR:FUNC CURR",
            'SENS:FUNC "VOLT"',
            "SOUR:CURR:RANG 2e-09",
            "SOUR:CURR 0",
            "SENS:VOLT:RANG 2",
        ),
        *said("SENS:VOLT:PROT 2", "SYST:RSEN OFF", "FORM:ELEM VOLT", "SENS:VOLT:NPLC 1", "ROUT:TERM REAR"),
        ("SENS:VOLT:PROT?", "2.000000E+00"),
        *said("SOUR:LIST:CURR " + ",".join(["1.23e-09"] * 100)),
        *said("SOUR:LIST:CURR:APP -4.56789012e-10,0"),
        ("SOUR:LIST:CURR:POIN?", "102"),
        *("TRIG:COUN 102", "SOUR:DEL 0.1", "FORM:ELEM VOLT,TIME,STAT"),
        *said("FORM:DATA SRE", "FORM:BORD SWAP"),
        *said("OUTP ON"),
        *said("SOUR:CURR 0"),
        *said("SOUR:CURR:MODE LIST", "SYST:TIME:RES"),
        ("READ?", b"#0" + np.array(readings, "<f4").tobytes() + b"\n"),
        ("OUTP?", "1"),
        *said("SOUR:CURR:MODE FIX"),
    ]
    with conversation(Keithley2400, lines, quantity="current", terminals="rear") as meter:
        meter.prepare(2e-9)
        assert meter.load(levels, 10.0).tolist() == levels.tolist()
        meter.play()
        found = meter.fetch()
    np.testing.assert_equal(found.values[-3:, 0], [0.5, 2.0, np.nan])
    assert np.flatnonzero(found.limited).tolist() == [100]
    assert found.times[-2:].tolist() == [0.75, 1.0]


def test_2400_found_sourcing_the_other_quantity_is_ramped_in_that_one():
    lines = [
        *K2400,
        *said("ABOR"),
        ("SOUR:FUNC?", "CURR"),
        *said("SOUR:CURR:MODE FIX"),
        ("OUTP?", "1"),
        *[("SOUR:CURR?", "5.000000E-04")] * 2,
        *(line for level in range(49, -1, -1) for line in said(f"SOUR:CURR {level * 1e-5:.2g}")),
        *said("OUTP OFF"),
        *said("SOUR:CURR 0"),
        *[("OUTP?", "0")] * 2,
    ]
    with conversation(Keithley2400, lines) as meter:
        assert Guard(meter).shut_down()


def test_2450_sweeps_once_without_ending_at_the_limit():
    lines = [
        K2450,
        ("*LANG?", "SCPI"),
        *said("*CLS"),
        *(
            "*RST",
            "SOUR:FUNC VOLT",
            'SENS:FUNC "CURR"',
            "SOUR:VOLT:RANG 1",
            "SOUR:VOLT 0",
            "SENS:CURR:RANG 0.001",
        ),
        *said("SOUR:VOLT:ILIM 0.001", "SENS:CURR:RSEN OFF", "SENS:CURR:NPLC 1", "ROUT:TERM FRON"),
        ("SOUR:VOLT:ILIM?", "0.001"),
        *said("SOUR:LIST:VOLT 0,1.23e-07,0"),
        ("SOUR:LIST:VOLT:POIN?", "3"),
        *said("SENS:CURR:AZER OFF", "SENS:AZER:ONCE"),
        *said("SOUR:VOLT:DEL 0", "SOUR:SWE:VOLT:LIST 1,0.05,1,OFF", "FORM REAL", "FORM:BORD SWAP"),
        *said("TRAC:CLE", "OUTP ON"),
        *said("INIT"),
        *[("TRIG:STAT?", "RUNNING;RUNNING;4"), ("OUTP?", "1")],
        *[("TRIG:STAT?", "RUNNING;RUNNING;8"), ("OUTP?", "0"), ("TRAC:ACT?", "3")],
        ("TRIG:STAT?", "IDLE;IDLE;9"),
        NO_ERROR,
        ("TRAC:ACT?", "3"),
        (
            'TRAC:DATA? 1,3,"defbuffer1",READ,REL',
            b"#0" + struct.pack("<6d", 1e-9, 0, -1e-3, 0.07, 0, 0.14) + b"\n",
        ),
    ]
    with conversation(Keithley2450, lines) as meter:
        meter.prepare(1.0)
        meter.load(np.array([0, 1.23e-7, 0]), 20.0)
        meter.play()
        found = meter.fetch()
    assert found.values[:, 0].tolist() == [1e-9, -1e-3, 0]
    assert found.limited.tolist() == [False, True, False]
    assert found.times.tolist() == [0, 0.07, 0.14]


@pytest.mark.parametrize("language", ["TSP", "SCPI2400"])
def test_2450_in_another_dialect_is_told_nothing_more(language):
    with (
        pytest.raises(InstrumentError, match=language),
        conversation(Keithley2450, [K2450, ("*LANG?", language)]),
    ):
        pass


@pytest.mark.parametrize(
    ("identity", "impedance"),
    [
        ("Keysight Technologies,DAQ970A,MY00000001,A.02.04-00.16-11.29-00.02-02-01", "VOLT:IMP:AUTO"),
        ("HEWLETT-PACKARD,34970A,0,13-2-2", "INP:IMP:AUTO"),
    ],
)
def test_scanner_reads_one_scan_in_ascending_order(identity, impedance):
    lines = [
        *greeting(identity),
        *("ABOR", "*RST", "CONF:VOLT:DC 10,(@101,102,103)", f"{impedance} ON,(@101,102,103)"),
        "VOLT:DC:NPLC 1,(@101,102,103)",
        *said("ROUT:SCAN (@101,102,103)", "FORM:READ:CHAN ON", "TRIG:SOUR BUS", "TRIG:COUN INF"),
        ("ROUT:SCAN?", "#214(@101,102,103)"),
        *said("INIT"),
        *said("*TRG"),
        ("DATA:POIN?", "+2"),
        ("DATA:POIN?", "+3"),
        ("DATA:REM? 3", "+1.25000000E-01,101,-9.90000000E+37,102,+3.00000000E+00,103\r"),
        *said("ABOR"),
    ]
    with conversation(KeysightDaq970, lines, channels=[103, 101, 102]) as scanner:
        scanner.prepare(1.0)
        assert dict(zip(scanner.nodes, scanner.sample(), strict=True)) == {
            "101": 0.125,
            "102": -9.9e37,
            "103": 3,
        }
        scanner.close()
