"""A Tektronix MDO3024, an MSO54 and a DPO5104, whose commands and waveform fields differ."""

import math
from typing import Any

from physrc_drivers.bench.parsing import (
    UNDEFINED,
    Rejected,
    choice,
    command,
    pattern,
    real,
    switch,
    truth,
    value,
)
from physrc_drivers.bench.scopes import SimulatedScope

CHANNELS = [f"CH{channel}" for channel in range(1, 5)]
LENGTHS = (1e3, 1e4, 1e5, 1e6, 5e6, 1e7)
RATES = [digits * 10.0**power for power in range(10) for digits in (1.25, 2.5, 6.25)]


class SimulatedTektronixScope(SimulatedScope):
    identity = "TEKTRONIX,MDO3024,SIMULATED,CF:91.1CT FV:v1.20"
    has_point_offset = False
    # Headers of the other families.
    lacks: tuple[str, ...] = ()

    headers = switch("HEADer", True)
    displayed = switch("SELect:CH#")
    scale = value("CH#:SCAle", 0.4, 1e-3, 10)
    position = value("CH#:POSition", -1.0, -8, 8)
    offset = value("CH#:OFFSet", -0.3, -100, 100)
    time_scale = value("HORizontal:SCAle", 4e-6)
    length = value("HORizontal:RECOrdlength", 1e4)
    delayed = switch("HORizontal:DELay:MODe", True)
    trigger_place = value("HORizontal:POSition", 50.0, 0, 100)
    acquisition = choice("ACQuire:MODe", "SAMple", "PEAKdetect", "HIRes", "AVErage")
    stop_after = choice("ACQuire:STOPAfter", "RUNSTop", "SEQuence")
    trigger_mode = choice("TRIGger:A:MODe", "AUTO", "NORMal")
    trigger_type = choice("TRIGger:A:TYPe", "EDGe", "LOGIc", "PULSe")
    trigger_source = choice("TRIGger:A:EDGE:SOUrce", *CHANNELS, "AUX", "LINE")
    slope = choice("TRIGger:A:EDGE:SLOpe", "RISe", "FALL")
    trigger_level = value("TRIGger:A:LEVel:CH#", 0.0)
    auxiliary_level = value("TRIGger:A:LEVel:AUXin", 0.0)
    source = choice("DATa:SOUrce", *CHANNELS)
    encoding = choice("DATa:ENCdg", "RIBinary", "RPBinary", "SRIbinary", "SRPbinary")
    width = value("DATa:WIDth", 1.0, 1, 2)
    first = value("DATa:STARt", 1.0, 1)
    last = value("DATa:STOP", 1e4, 1)

    def reset(self) -> None:
        super().reset()
        self.released: list[str] = []

    def execute(self, header: str, argument: str) -> Any:
        if header.startswith("SYST") or any(pattern(f"{name}[?]").fullmatch(header) for name in self.lacks):
            raise Rejected(*UNDEFINED)
        if pattern("WFMOutpre").fullmatch(header.partition(":")[0]) and header.endswith("?"):
            for spelling, field in self._fields().items():
                if pattern(spelling).fullmatch(header.partition(":")[2][:-1]):
                    return 0.0 if spelling == "XINcr" and self.strikes("zero_step") else field
        return super().execute(header, argument)

    def worded(self, header: str, reply: Any) -> str:
        prefix = f":{header[:-1]} " if self.headers and not header.startswith("*") else ""
        return prefix + super().worded(header, reply)

    @command("*ESR?")
    def event_status(self, _: str) -> int:
        self.released = [error.lstrip("+-") for error in self.errors]
        self.errors.clear()
        return 32 * bool(self.released)

    @command("ALLEv?")
    def events(self, _: str) -> str:
        events, self.released = self.released, []
        return ",".join(events) or '0,"No events to report - queue empty"'

    @command("HORizontal:SCAle")
    def set_time_scale(self, text: str) -> None:
        wanted = min(max(real(text), 1e-9), 1000)
        allowed = [digit * 10.0 ** math.floor(math.log10(wanted)) for digit in (1, 2, 4, 10)]
        self.time_scale = min(allowed, key=lambda scale: abs(math.log(scale / wanted)))

    @command("HORizontal:RECOrdlength")
    def set_length(self, text: str) -> None:
        self.length = min(LENGTHS, key=lambda length: abs(length - real(text)))

    @command("ACQuire:STATE")
    def set_state(self, text: str) -> None:
        self.armed = False
        if text.upper() == "RUN" or (text.upper() != "STOP" and truth(text)):
            self.arm()

    @command("TRIGger:STATE?")
    def state(self, _: str) -> str:
        if not self.armed:
            return "SAV" if self.stop_after == "SEQ" else "TRIG"
        return "ARM" if self.is_filling() else "REA"

    @command("CURVe?")
    def curve(self, _: str) -> bytes:
        channel, (start, interval) = int(self.source[-1]), self._axis()
        centre = self.offset[channel] - self.position[channel] * self.scale[channel]
        codes = self.codes(channel, start, interval, int(self.length), centre, self.scale[channel] / 25)
        codes = codes[int(self.first) - 1 : int(self.last)].astype(int) + 128 * ("RP" in self.encoding)
        order = "<" if self.encoding.startswith("S") else ">"
        return self.transfer((codes << 8).astype(f"{order}u2") if self.width == 2 else codes.astype("u1"), 0)

    def _axis(self) -> tuple[float, float]:
        """The first sample's time, never a whole number of samples from the trigger, and the time step."""
        interval = 10 * self.time_scale / self.length
        before = self.length * (0.5 if self.delayed else self.trigger_place / 100)
        return (0.3 - before) * interval, interval

    def _fields(self) -> dict[str, float | int]:
        channel, (start, interval) = int(self.source[-1]), self._axis()
        start += (self.first - 1) * interval
        per_division = 25 * 256 ** (self.width - 1)
        point = round(-start / interval) if self.has_point_offset else 0
        raised = self.position[channel] * (not self.has_point_offset)
        return {
            "NR_Pt": int(min(self.last, self.length) - self.first + 1),
            "XINcr": interval,
            "XZEro": start + point * interval,
            "PT_Off": point,
            "YMUlt": self.scale[channel] / per_division,
            "YOFf": (raised + 128 / 25 * ("RP" in self.encoding)) * per_division,
            "YZEro": self.offset[channel] - (self.position[channel] - raised) * self.scale[channel],
        }


class SimulatedTektronixMso54(SimulatedTektronixScope):
    identity = "TEKTRONIX,MSO54,SIMULATED,CF:91.1CT FV:1.44.3.433"
    has_point_offset = True
    lacks: tuple[str, ...] = ("TRIGger:A:LEVel:AUXin",)

    auxiliary_level = value("TRIGger:AUXLevel", 0.0)
    horizontal_mode = choice("HORizontal:MODe", "AUTO", "MANual")

    @command("HORizontal:SCAle")
    def set_time_scale(self, text: str) -> None:
        rate = self.sample_rate("")
        super().set_time_scale(text)
        if self.horizontal_mode == "MAN":
            self.length = round(10 * self.time_scale * rate)

    @command("HORizontal:RECOrdlength")
    def set_length(self, text: str) -> None:
        self.set_manual_length(text)

    @command("HORizontal:MODe:RECOrdlength")
    def set_manual_length(self, text: str) -> None:
        """Only manual mode takes a length. The rate stays, so the scale moves."""
        if self.horizontal_mode == "MAN":
            rate = self.sample_rate("")
            self.length = round(min(max(real(text), 1e3), 62.5e6))
            self.time_scale = self.length / rate / 10

    @command("HORizontal:MODe:RECOrdlength?")
    def get_length(self, _: str) -> int:
        return int(self.length)

    @command("HORizontal:MODe:SAMPLERate")
    def set_sample_rate(self, text: str) -> None:
        if self.horizontal_mode == "MAN":
            rate = min(RATES, key=lambda rate: abs(math.log(rate / real(text, 1e-9))))
            self.time_scale = self.length / rate / 10

    @command("HORizontal:MODe:SAMPLERate?")
    def sample_rate(self, _: str) -> float:
        return self.length / (10 * self.time_scale)


class SimulatedTektronixDpo5104(SimulatedTektronixMso54):
    identity = "TEKTRONIX,DPO5104,SIMULATED,CF:91.1CT FV:6.8.1 Build 3"
    lacks = (*SimulatedTektronixMso54.lacks, "HORizontal:SCAle", "HORizontal:RECOrdlength")

    delayed = switch("HORizontal:MAIn:DELay:MODe", True)
    width = value("WFMOutpre:BYT_Nr", 1.0, 1, 2)
