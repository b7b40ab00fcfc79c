"""A Keysight DSO-X 3024T."""

import numpy as np

from physrc_drivers.bench.parsing import choice, command, real, switch, value
from physrc_drivers.bench.scopes import SimulatedScope

CHANNELS = [f"CHANnel{channel}" for channel in range(1, 5)]


class SimulatedKeysightScope(SimulatedScope):
    identity = "KEYSIGHT TECHNOLOGIES,DSO-X 3024T,SIMULATED,07.30.2019051434"

    displayed = switch("CHANnel#:DISPlay")
    height = value("CHANnel#:RANGe", 4.0, 0.008, 40)
    centre = value("CHANnel#:OFFSet", 0.25, -50, 50)
    time_mode = choice("TIMebase:MODE", "MAIN", "WINDow", "XY", "ROLL")
    reference = choice("TIMebase:REFerence", "CENTer", "LEFT", "RIGHt")
    window = value("TIMebase:RANGe", 1e-3, 2e-8, 500)
    position = value("TIMebase:POSition", 0.0)
    acquisition = choice("ACQuire:TYPE", "NORMal", "AVERage", "HRESolution", "PEAK")
    sweep = choice("TRIGger:SWEep", "AUTO", "NORMal")
    trigger_mode = choice("TRIGger:MODE", "EDGE", "GLITch", "PATTern")
    trigger_source = choice("TRIGger[:EDGE]:SOURce", *CHANNELS, "EXTernal", "LINE")
    slope = choice("TRIGger[:EDGE]:SLOPe", "POSitive", "NEGative", "EITHer")
    trigger_level = value("TRIGger[:EDGE]:LEVel", 0.0)
    source = choice("WAVeform:SOURce", *CHANNELS)
    form = choice("WAVeform:FORMat", "BYTE", "WORD")
    unsigned = switch("WAVeform:UNSigned", True)
    byte_order = choice("WAVeform:BYTeorder", "MSBFirst", "LSBFirst")
    points_mode = choice("WAVeform:POINts:MODE", "NORMal", "MAXimum", "RAW")
    wanted = value("WAVeform:POINts", 1000.0)

    def reset(self) -> None:
        super().reset()
        self.armed_event = False

    @command("WAVeform:POINts")
    def set_points(self, text: str) -> None:
        self.wanted = 4e6 if text.upper().startswith("MAX") else real(text, 100)

    @command("STOP")
    def stop(self, _: str) -> None:
        self.armed = False

    @command("SINGle")
    def single(self, _: str) -> None:
        self.arm()
        self.armed_event = True

    @command("AER?")
    def was_armed(self, _: str) -> str:
        if not self.armed_event or self.is_filling():
            return "+0"
        self.armed_event = False
        return "+1"

    @command("OPERegister:CONDition?")
    def condition(self, _: str) -> str:
        return f"{4096 + 40 * self.armed:+d}"

    @command("WAVeform:PREamble?")
    def preamble(self, _: str) -> str:
        channel, start, interval, points = self._axes()
        is_word = self.form == "WORD"
        gain = self.height[channel] / (65536 if is_word else 256)
        zero = (32768 if is_word else 128) * self.unsigned
        interval *= not self.strikes("zero_step")
        numbers = f"{interval:+.8E},{start:+.8E},+0,{gain:+.8E},{self.centre[channel]:+.8E}"
        return f"{is_word:+d},+0,{points:+d},+1,{numbers},{zero:+d}"

    @command("WAVeform:DATA?")
    def data(self, _: str) -> bytes:
        channel, start, interval, points = self._axes()
        signed = self.codes(
            channel, start, interval, points, self.centre[channel], self.height[channel] / 256
        )
        # The lowest code is kept for missing values.
        codes = np.maximum(signed, -127).astype(np.int32) + 128
        if self.strikes("overflow"):
            codes[points // 3 : points // 3 + points // 100] = 0
        codes -= 128 * (not self.unsigned)
        order = ">" if self.byte_order == "MSBF" else "<"
        return self.transfer(
            (codes << 8).astype(f"{order}u2") if self.form == "WORD" else codes.astype("u1"), 8
        )

    def noise_share(self) -> float:
        """High resolution averages only the measurement record, not the raw one."""
        return 0.25 if self.acquisition == "HRES" and self.points_mode == "NORM" else 1.0

    def _axes(self) -> tuple[int, float, float, int]:
        is_raw = self.points_mode != "NORM" and self.time_mode == "MAIN" and self.acquisition != "PEAK"
        points = int(min(self.wanted, 4e6 if is_raw else 62_500))
        before = {"LEFT": 0.1, "CENT": 0.5, "RIGH": 0.9}[self.reference]
        return int(self.source[-1]), self.position - before * self.window, self.window / points, points
