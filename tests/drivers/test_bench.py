"""The simulated instruments refuse and misbehave as the real ones are documented to."""

import struct
import subprocess
import sys

import numpy as np
import pytest
from physrc_drivers.bench.devices import BenchSettings
from physrc_drivers.bench.servers import MODELS, Bench
from physrc_drivers.connection import Link
from physrc_drivers.settings import Connection

HUNDRED = ",".join(["0"] * 100)
EIGHT = "DATA:ARB wave,0,1,-1,0.5,0,0,0,0"


def say(instrument, *messages):
    with instrument.device.turn:
        replies = [instrument.respond(message) for message in messages]
    return replies[-1] and replies[-1][:-1]


def first_error(instrument):
    return int(instrument.errors[0].split(",")[0]) if instrument.errors else 0


@pytest.fixture
def on_bench():
    return Bench(settings=BenchSettings(nodes=4, noise=0)).instruments


@pytest.mark.parametrize(
    ("model", "messages", "code"),
    [
        ("keithley_2450", [":SENS:CURR:PROT 1e-3"], -113),
        ("keithley_2450", [":SOUR:VOLT:MODE LIST"], -113),
        ("keithley_2450", [":FORM:ELEM CURR"], -113),
        ("keithley_2450", ["SOUR:LIST:VOLT 1", "SOUR:SWE:VOLT:LIST 1,1e-5"], -222),
        ("keithley_2400", ["SOUR:VOLT:ILIM 1e-3"], -113),
        ("keithley_2400", ["SOUR:SWE:VOLT:LIST 1,0,1,OFF"], -113),
        ("keithley_2400", ["*LANG?"], -113),
        ("keithley_2400", [f":SOUR:LIST:VOLT {HUNDRED},0"], -223),
        ("keithley_2400", [f":SOUR:LIST:VOLT:APP {HUNDRED}"] * 26, -223),
        ("keithley_2400", [f":SOUR:LIST:VOLT:APP {HUNDRED}"] * 25, 0),
        ("keithley_2400", [":TRIG:COUN 2501"], -222),
        ("keithley_2400", [":READ?"], 803),
        ("keithley_2400", [":SENS:FUNC CURR"], -104),
        ("keysight_33500b", [EIGHT, EIGHT], 786),
        ("keysight_33500b", [EIGHT, "DATA:VOL:CLE", EIGHT], 0),
        ("keysight_33500b", ["DATA:ARB wave,0,1,0"], -222),
        ("keysight_33500b", ["DATA:ARB a_very_long_name,0,0,0,0,0,0,0,0"], -224),
        ("keysight_33500b", ["FUNC:ARB absent"], -224),
        ("keysight_33500b", ["VOLT 11"], -222),
        ("keysight_33500b", ["OUTP:LOAD INF", "VOLT 20"], 0),
        ("keysight_33500b", ["*TRG"], -211),
        ("keysight_33500b", ["OUTP3 ON"], -114),
        ("keysight_33500b", ["VOLTA 1"], -113),
        ("keysight_infiniivision", [":WAV:DATA?"], -230),
        ("tektronix", ["SYST:ERR?"], -113),
        ("rigol", [":STOP", ":ACQ:MDEP 120000"], -221),
        ("rigol", [":RUN", ":CHAN2:DISP ON", ":ACQ:MDEP 120000"], -224),
        ("rigol", [":TRIG:EDGE:SOUR EXT"], -224),
        ("rigol", [":RUN", ":ACQ:MDEP 1200000", ":STOP", ":WAV:MODE RAW;STOP 250001", ":WAV:DATA?"], -222),
        ("keysight_daq970a", ["DATA:REM? 1"], -222),
        ("keysight_daq970a", ["ROUT:SCAN (@199)"], 112),
    ],
)
def test_it_rejects_what_the_instrument_would(on_bench, model, messages, code):
    say(on_bench[model], *messages)
    assert first_error(on_bench[model]) == code


def test_long_forms_letter_case_and_compound_messages(on_bench):
    reply = say(on_bench["keysight_33500b"], "source1:VOLTage:offset 0.25;UNIT vpp;:burs:ncyc 3;:volt:offs?")
    assert float(reply) == 0.25
    assert first_error(on_bench["keysight_33500b"]) == 0


def test_the_default_load_doubles_the_drive_and_a_new_load_rescales_the_numbers(on_bench):
    generator = on_bench["keysight_33500b"]
    say(generator, "FUNC DC", "VOLT:OFFS 0.5", "OUTP ON")
    assert generator.device.seen[-1] == pytest.approx(1.0, rel=1e-4)
    assert float(say(generator, "OUTP:LOAD INF", "VOLT:OFFS?")) == pytest.approx(1.0)
    assert first_error(generator) == 0


def test_tektronix_prefixes_replies_and_misses_a_trigger_while_it_fills(on_bench, monkeypatch):
    monkeypatch.setattr("physrc_drivers.bench.scopes.FILLING_SECONDS", 3600)
    scope, generator = on_bench["tektronix"], on_bench["keysight_33500b"]
    say(generator, EIGHT, "FUNC:ARB wave", "FUNC ARB", "TRIG:SOUR BUS", "BURS:STAT ON", "OUTP ON")
    say(scope, "ACQ:STOPA SEQ", "ACQ:STATE ON")
    say(generator, "*TRG")
    assert say(scope, "TRIG:STATE?") == b":TRIG:STATE ARM"
    assert say(scope, "HEADER OFF", "TRIG:STATE?") == b"REA"
    say(generator, "*TRG")
    assert say(scope, "TRIG:STATE?") == b"SAV"
    assert say(scope, "HOR:RECO 100000", "WFMO:NR_PT?") == b"10000"


def test_2400_keeps_its_element_order_and_reports_the_set_point(on_bench):
    reply = say(on_bench["keithley_2400"], ":FORM:ELEM RES,VOLT", ":SOUR:VOLT 0.5", ":OUTP ON", ":READ?")
    assert np.array(reply.split(b","), float).tolist() == [0.5, 9.91e37]


def test_2400_measure_resets_the_compliance_and_turns_the_output_on(on_bench):
    meter = on_bench["keithley_2400"]
    assert say(meter, ":SENS:CURR:PROT 1e-6", ":MEASURE:CURRENT?")
    assert float(say(meter, ":SENS:CURR:PROT?")) == 1.05e-4
    assert say(meter, ":OUTP?") == b"1"


def test_scanner_sorts_its_channels_and_wraps_readings_in_a_block(on_bench):
    scanner = on_bench["keysight_daq970a"]
    assert say(scanner, "ROUT:SCAN (@103,101:102)", "ROUT:SCAN?") == b"#214(@101,102,103)"
    assert say(scanner, "R?") == b"#10"


def test_the_command_serves_every_model_on_loopback():
    command = [sys.executable, "-m", "physrc", "bench"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            addresses = dict(server.stdout.readline().split() for _ in MODELS)
            assert all(address.startswith("TCPIP::127.0.0.1::") for address in addresses.values())
            link = Link(Connection(address=addresses["keysight_33500b"]), "generator")
            link.open()
            # The second float's bytes are all line feeds.
            upload = b"DATA:ARB wave,#232" + struct.pack(">8I", 0, 0x0A0A0A0A, *[0] * 5, 0x0A)
            assert link.ask(upload, "FUNC:ARB wave", "SYST:ERR?") == '+0,"No error"'
            link.close()
        finally:
            server.kill()
