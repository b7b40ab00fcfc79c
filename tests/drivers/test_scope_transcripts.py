"""Each scope's commands, written from its manual, with worked conversions. No simulator is used."""

import struct

import numpy as np
import pytest
from drivers.transcripts import NO_ERROR, conversation, greeting, said
from physrc_drivers.instruments.keysight_infiniivision import KeysightInfiniiVision
from physrc_drivers.instruments.rigol import Rigol
from physrc_drivers.instruments.tektronix import Tektronix
from physrc_drivers.interfaces import Glitch, InstrumentError

KEYSIGHT = "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,MY00000001,07.30.2019051434"
RIGOL = "RIGOL TECHNOLOGIES,DS1054Z,DS1ZA0000001,00.04.02.SP4"


def keysight_read(preamble):
    return [
        (":OPER:COND?", "+4096"),
        *said(":WAV:SOUR CHAN2", ":WAV:FORM WORD", ":WAV:UNS 1", ":WAV:BYT MSBF")[:-1],
        *said(":WAV:POIN:MODE RAW", ":WAV:POIN 2000"),
        (":WAV:PRE?", preamble),
    ]


KEYSIGHT_ARMING = [
    *greeting(KEYSIGHT),
    *(":CHAN2:DISP ON", ":TIM:MODE MAIN", ":TIM:REF CENT", ":ACQ:TYPE NORM", ":TRIG:SWE NORM"),
    *said(":TRIG:MODE EDGE", ":TRIG:EDGE:SOUR EXT", ":TRIG:EDGE:SLOP POS"),
    *said(":CHAN2:RANG 4", ":CHAN2:OFFS 0.5"),
    *said(":TRIG:EDGE:LEV 1"),
    *said(":TIM:RANG 0.102"),
    (":TIM:RANG?", "+102.0E-03"),
    *said(":TIM:POS 0.0459"),
    ":STOP",
    ("*OPC?", "1"),
    (":AER?", "+1"),
    *said(":SING"),
    (":AER?", "+0"),
    (":AER?", "+1"),
    (":OPER:COND?", "+4104"),
]


def capture(driver, lines, **settings):
    with conversation(driver, lines, channels=[2], **settings) as scope:
        scope.prepare(1.0)
        scope.arm(90, 1000.0)
        return scope.fetch()


def test_keysight_conversation_volts_holes_and_clip_codes():
    # In words, 0.04 V a code is 0.04 / 256, and code 153 is 153 << 8. 0x0A0A is two line feeds.
    codes = struct.pack(">6H", 153 << 8, 0, 1, 0xFFFF, 0xFF00, 0x0A0A)
    lines = [
        *KEYSIGHT_ARMING,
        *keysight_read("+1,+0,+6,+1,+2.0E-02,+1.5E-02,+1,+1.5625E-04,+5.0E-01,+32768"),
        (":WAV:DATA?", b"#800000012" + codes + b"\n"),
        NO_ERROR,
    ]
    trace = capture(KeysightInfiniiVision, lines, range=[-1.5, 2.5])
    assert trace.values[0, 0] == pytest.approx(1.5)
    assert np.isnan(trace.values[:, 0]).tolist() == [False, True, False, False, False, False]
    assert trace.clipped[:, 0].tolist() == [False, False, True, True, True, False]
    assert (trace.start, trace.interval) == pytest.approx((-0.005, 0.02))


@pytest.mark.parametrize(
    ("preamble", "data", "complaint"),
    [
        ("+1,+0,+2,+1,+0.0E+00,-5E-03,+0,+1E-04,+0,+32768", b"#14abcd\n", "channel 2 .* zero or not finite"),
        ("+1,+0,+2,+1,+5E-02,-5E-03,+0,+9.91E37,+0,+32768", b"#14abcd\n", "channel 2 .* zero or not finite"),
        ("+1,+0,+2,+1,+1E-02,-5E-03,+0,+1E-04,+0,+32768", b"#14abcd\n", "but the play lasts"),
        ("+1,+0,+2,+1,+5E-02,-5E-03,+0,+1E-04,+0,+32768", b"#10\n", "0 of 4 bytes.*channel 2"),
        ("+1,+0,+0,+1,+5E-02,-5E-03,+0,+1E-04,+0,+32768", None, "0 points, for channel 2"),
    ],
)
def test_an_empty_unscaled_or_short_capture_is_never_believed(preamble, data, complaint):
    lines = [*KEYSIGHT_ARMING, *keysight_read(preamble), *([(":WAV:DATA?", data)] if data else [])]
    with pytest.raises(Glitch, match=f"Keysight InfiniiVision.*{complaint}"):
        capture(KeysightInfiniiVision, lines, range=[-1.5, 2.5])


def test_another_instrument_is_told_nothing():
    with pytest.raises(InstrumentError, match=r"DS1054Z.*not a Keysight"):
        capture(KeysightInfiniiVision, [("*IDN?", RIGOL)])


def tek(*commands):
    return [*commands, ("*ESR?", "0")]


TEKTRONIX_GREETING = [("*IDN?", "TEKTRONIX,MDO3024,C000001,CF:91.1CT FV:v1.20"), *tek("HEADER OFF", "*CLS")]


@pytest.mark.parametrize(("x_zero", "point_offset"), [("-7.0E-02", "0"), ("1.0E-02", "1")])
def test_tektronix_conversation_with_either_time_convention(x_zero, point_offset):
    lines = [
        *TEKTRONIX_GREETING,
        *("SEL:CH2 ON", "ACQ:MOD SAM", "ACQ:STOPA SEQ", "TRIG:A:MODE NORM", "TRIG:A:TYP EDG"),
        *tek("TRIG:A:EDGE:SOU AUX", "TRIG:A:EDGE:SLO RIS"),
        *tek("TRIG:A:LEV:AUX 1"),
        *tek("HOR:SCA 0.01"),
        ("HOR:SCA?", "10.0000E-3"),
        *tek("HOR:RECO 1000"),
        *tek("HOR:DEL:MOD OFF", "HOR:POS 5"),
        *tek("ACQ:STATE ON"),
        *(("TRIG:STATE?", state) for state in ("ARMED", "ARM", "REA", "READY", "TRIGGER", "SAVE")),
        ("HOR:RECO?", "1000"),
        *tek("DAT:SOU CH2", "DAT:ENC RIB", "DAT:WID 2", "DAT:STAR 1", "DAT:STOP 1000"),
        *[("WFMO:NR_PT?", "3"), ("WFMO:XINCR?", "8.0E-2"), ("WFMO:XZERO?", x_zero)],
        *[("WFMO:PT_OFF?", point_offset), ("WFMO:YMULT?", "0.04"), ("WFMO:YOFF?", "-25")],
        ("WFMO:YZERO?", "0.5"),
        # The count of digits may be hexadecimal.
        ("CURV?", b"#A0000000006" + struct.pack(">3h", 25, -50, 32767) + b"\n"),
        *tek(),
    ]
    trace = capture(Tektronix, lines)
    assert trace.values[:2, 0] == pytest.approx([2.5, -0.5])
    assert trace.clipped[:, 0].tolist() == [False, False, True]
    assert trace.start == pytest.approx(-0.07)


def test_tektronix_errors_come_from_its_events():
    lines = [*TEKTRONIX_GREETING, "SEL:CH8 ON", ("*ESR?", "32"), ("ALLEV?", '113,"Undefined header"')]
    with conversation(Tektronix, lines, channels=[8]) as scope, pytest.raises(InstrumentError, match="113"):
        scope.send("SEL:CH8 ON")


def singly(*commands):
    return [line for command in commands for line in said(command)]


def test_rigol_reads_its_whole_memory_in_chunks_whatever_the_preamble_says():
    lines = [
        *greeting(RIGOL),
        *singly(":CHAN1:DISP OFF", ":CHAN2:DISP ON", ":CHAN3:DISP OFF", ":CHAN4:DISP ON", ":TIM:MODE MAIN"),
        *singly(":ACQ:TYPE NORM", ":TRIG:MODE EDGE", ":TRIG:EDGE:SOUR CHAN4", ":TRIG:EDGE:SLOP POS"),
        *singly(":CHAN4:VERN ON", ":CHAN4:SCAL 1", ":CHAN4:OFFS 0", ":TRIG:EDGE:LEV 1"),
        *singly(":TRIG:SWE AUTO", ":RUN"),
        *said(":TIM:SCAL 0.01"),
        (":TIM:SCAL?", "1.000000e-02"),
        *singly(":ACQ:MDEP 600000", ":TIM:OFFS 0.054"),
        *[(":ACQ:MDEP?", "6000"), (":ACQ:MDEP?", "600000")],
        *said(":SING"),
        *((":TRIG:STAT?", state) for state in ("STOP", "RUN", "WAIT", "WAIT", "TD", "STOP")),
        *singly(":WAV:SOUR CHAN2", ":WAV:MODE RAW", ":WAV:FORM BYTE"),
        (":WAV:PRE?", "0,2,1200,1,2.000000e-07,-6.000000e-03,0,4.000000e-02,-75,127"),
        (":ACQ:MDEP?", "600000"),
        (":ACQ:SRAT?", "5.000000e+06"),
        *singly(":WAV:STAR 1", ":WAV:STOP 250000"),
        (":WAV:DATA?", b"#9000250000" + bytes([77]) * 250_000 + b"\n"),
        *singly(":WAV:STAR 250001", ":WAV:STOP 500000"),
        (":WAV:DATA?", b"#9000250000" + b"\n" * 250_001),
        *singly(":WAV:STAR 500001", ":WAV:STOP 600000"),
        (":WAV:DATA?", b"#9000100000" + bytes([255]) * 100_000 + b"\n"),
        NO_ERROR,
    ]
    trace = capture(Rigol, lines, trigger=4, samples=1000)
    assert trace.values.shape == (600_000, 1)
    assert trace.values[[0, 249_999, 250_000], 0] == pytest.approx([1.0, 1.0, (10 + 75 - 127) * 0.04])
    assert np.flatnonzero(trace.clipped).tolist() == list(range(500_000, 600_000))
