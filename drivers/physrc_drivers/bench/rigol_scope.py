"""A Rigol DS1054Z, which has no external trigger, and an MSO5074."""

import math

from physrc_drivers.bench.parsing import (
    CONFLICT,
    ILLEGAL,
    OUT_OF_RANGE,
    Rejected,
    choice,
    command,
    real,
    switch,
    value,
)
from physrc_drivers.bench.scopes import SimulatedScope

CHANNELS = [f"CHANnel{channel}" for channel in range(1, 5)]


class SimulatedRigolScope(SimulatedScope):
    identity = "RIGOL TECHNOLOGIES,DS1054Z,SIMULATED,00.04.02.SP4"
    no_error = '0,"No error"'
    divisions, middle, longest_chunk = 12, 127, 250_000

    displayed = switch("CHANnel#:DISPlay")
    vernier = switch("CHANnel#:VERNier")
    scale = value("CHANnel#:SCALe", 0.1, 1e-3, 10)
    offset = value("CHANnel#:OFFSet", -0.3, -100, 100)
    time_mode = choice("TIMebase:MODE", "MAIN", "XY", "ROLL")
    time_scale = value("TIMebase[:MAIN]:SCALe", 1e-6)
    time_offset = value("TIMebase[:MAIN]:OFFSet", 0.0)
    acquisition = choice("ACQuire:TYPE", "NORMal", "AVERages", "PEAK", "HRESolution")
    trigger_mode = choice("TRIGger:MODE", "EDGE", "PULSe", "SLOPe")
    trigger_source = choice("TRIGger:EDGe:SOURce", *CHANNELS, "AC")
    slope = choice("TRIGger:EDGe:SLOPe", "POSitive", "NEGative", "RFALl")
    trigger_level = value("TRIGger:EDGe:LEVel", 0.0)
    sweep = choice("TRIGger:SWEep", "AUTO", "NORMal", "SINGle")
    source = choice("WAVeform:SOURce", *CHANNELS)
    mode = choice("WAVeform:MODE", "NORMal", "MAXimum", "RAW")
    form = choice("WAVeform:FORMat", "BYTE")
    first = value("WAVeform:STARt", 1.0, 1)
    last = value("WAVeform:STOP", 1200.0, 1)

    def reset(self) -> None:
        super().reset()
        self.running, self.depth = False, 12_000

    def depths(self) -> list[float]:
        share = {0: 1, 1: 1, 2: 2}.get(sum(self.displayed.values()), 4)
        return [depth / share for depth in (12e3, 12e4, 12e5, 12e6, 24e6)]

    @command("RUN")
    def run(self, _: str) -> None:
        self.running = True

    @command("STOP")
    def stop(self, _: str) -> None:
        self.running = self.armed = False

    @command("SINGle")
    def single(self, _: str) -> None:
        self.running, self.sweep = False, "SING"
        self.arm()

    @command("*WAI")
    def wait(self, _: str) -> None:
        """Every command here has ended before the next is read."""

    @command("TRIGger:EDGe:LEVel")
    def set_trigger_level(self, text: str) -> None:
        channel = int(self.trigger_source[-1])
        reach, offset = 5 * self.scale[channel], self.offset[channel]
        self.trigger_level = real(text, -reach - offset, reach - offset)

    @command("TRIGger:STATus?")
    def status(self, _: str) -> str:
        return "AUTO" if self.running else "WAIT" if self.armed and not self.is_filling() else "STOP"

    @command("TIMebase[:MAIN]:SCALe")
    def set_time_scale(self, text: str) -> None:
        wanted = real(text, 5e-9, 50)
        allowed = [digit * 10.0 ** math.floor(math.log10(wanted)) for digit in (1, 2, 5, 10)]
        self.time_scale = min(allowed, key=lambda scale: abs(math.log(scale / wanted)))

    @command("ACQuire:MDEPth")
    def set_depth(self, text: str) -> None:
        if not self.running or real(text) not in self.depths():
            raise Rejected(*(ILLEGAL if self.running else CONFLICT))
        self.depth = int(real(text))

    @command("ACQuire:MDEPth?")
    def get_depth(self, _: str) -> int:
        return self.depth

    @command("ACQuire:SRATe?")
    def sample_rate(self, _: str) -> float:
        return self.depth / (self.divisions * self.time_scale)

    @command("WAVeform:PREamble?")
    def preamble(self, _: str) -> str:
        channel, start, interval, points = self._axes()
        points = 1200 if self.strikes("screen") else points
        interval *= not self.strikes("zero_step")
        kind, gain = ["NORM", "MAX", "RAW"].index(self.mode), self.scale[channel] / 25
        return f"0,{kind},{points},1,{interval:e},{start:e},0,{gain:e},{self._origin(channel)},{self.middle}"

    @command("WAVeform:DATA?")
    def data(self, _: str) -> bytes:
        channel, start, interval, points = self._axes()
        if self.running or self.last > points or not 0 <= self.last - self.first < self.longest_chunk:
            raise Rejected(*(CONFLICT if self.running else OUT_OF_RANGE))
        gain = self.scale[channel] / 25
        centre = (128 - self.middle - self._origin(channel)) * gain
        codes = self.codes(channel, start, interval, points, centre, gain)
        return self.transfer((codes[int(self.first) - 1 : int(self.last)] + 128).astype("u1"), 9)

    def _origin(self, channel: int) -> int:
        return round(25 * self.offset[channel] / self.scale[channel])

    def _axes(self) -> tuple[int, float, float, int]:
        window = self.divisions * self.time_scale
        points = 100 * self.divisions if self.mode == "NORM" else self.depth
        return int(self.source[-1]), self.time_offset - window / 2, window / points, points


class SimulatedRigolMso5074(SimulatedRigolScope):
    identity = "RIGOL TECHNOLOGIES,MSO5074,SIMULATED,00.01.03.03.00"
    divisions, middle, longest_chunk = 10, 128, 200_000_000

    def depths(self) -> list[float]:
        return [1e3, 1e4, 1e5, 1e6, 1e7, 2.5e7]

    @command("ACQuire:MDEPth")
    def set_depth(self, text: str) -> None:
        """In single sweep it keeps its depth, and says nothing."""
        if self.sweep != "SING":
            super().set_depth(text)
