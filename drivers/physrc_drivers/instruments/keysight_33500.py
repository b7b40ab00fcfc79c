"""Keysight 33500B and 33600A waveform generators. Channel 1 drives the device."""

import math
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from physrc_drivers.interfaces import InstrumentError, Output, Source
from physrc_drivers.safety import output_went_off
from physrc_drivers.scpi import ScpiInstrument, number
from physrc_drivers.settings import Connection

OUTPUT_OHMS = 50
OPEN_CIRCUIT_VOLTS = 10
SMALLEST_AMPLITUDE = 0.002
FASTEST_UNFILTERED = 62.5e6
SHORTEST_WAVEFORM = 32
FULL_SCALE = 32767
# The instrument keeps four digits of its voltage limits, and their rounding must not cut into the drive.
LIMIT_HEADROOM = 1.002


class GeneratorSettings(Connection):
    load: Literal["high"] | Annotated[float, Field(ge=1, le=10_000)] = "high"


class Keysight33500(ScpiInstrument, Source):
    """The driver `keysight_33500b`. Its output is off while a waveform is uploaded."""

    Settings = GeneratorSettings
    name = "Keysight 33500B"
    identities = r"(Agilent|Keysight) Technologies,33[56]\d\d[AB]"
    memory = 1_000_000

    def __init__(self, settings: GeneratorSettings) -> None:
        super().__init__(settings)
        self.ohms = math.inf if settings.load == "high" else settings.load
        self.worst_gain = 1 + OUTPUT_OHMS / self.ohms
        self._resting = False

    def check(self, low: float, high: float, rate: float) -> None:
        reach, share = max(-low, high), 1 / self.worst_gain
        if reach > OPEN_CIRCUIT_VOLTS * share or max(high, 0) - min(low, 0) < SMALLEST_AMPLITUDE * share:
            raise InstrumentError(
                f"stimulus.range: into this load the {self.name} gives from {SMALLEST_AMPLITUDE * share:g} V "
                f"peak to peak to ±{OPEN_CIRCUIT_VOLTS * share:g} V. Change the range."
            )
        if reach / self.ohms > self.limits.current:
            raise InstrumentError(
                f"stimulus.range: {reach:g} V into {self.ohms:g} Ω is {reach / self.ohms:g} A, "
                f"above limits.current = {self.limits.current:g} A. Narrow the range."
            )
        if rate > FASTEST_UNFILTERED:
            raise InstrumentError(
                f"stimulus.rate: that is {rate:g} levels a second, and the {self.name} plays at most "
                f"{FASTEST_UNFILTERED:g}. Lower the rate."
            )

    def protection(self) -> str:
        warning = "A generator has no compliance: only its 50 Ω output limits the current into a short."
        if math.isinf(self.ohms):
            return warning
        return (
            f"{warning} Without the {self.ohms:g} Ω load the voltage is {self.worst_gain:.3g} times as high."
        )

    def prepare(self, reach: float) -> None:
        # The load comes first: changing it rescales every level.
        load = "INF" if math.isinf(self.ohms) else number(self.ohms)
        self.send("*RST", f"OUTP:LOAD {load}", "VOLT MIN", "FUNC DC", "VOLT:OFFS 0")
        self._expect("OUTP:LOAD?", min(self.ohms, 9.9e37), 1e-3 * min(self.ohms, 9.9e37))
        # Its own limits also hold against the knob on its panel. Beyond its reach they have no work to do.
        most = LIMIT_HEADROOM * min(self.limits.voltage, self.limits.current * self.ohms)
        if LIMIT_HEADROOM * most < OPEN_CIRCUIT_VOLTS / self.worst_gain:
            self.send(f"VOLT:LIM:HIGH {most:.4g}", f"VOLT:LIM:LOW {-most:.4g}", "VOLT:LIM:STAT ON")
            self._expect("VOLT:LIM:STAT?", 1, 0)

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        # Levels are set to four digits. Rounding inwards keeps them within the limits.
        low, high = levels.min(), levels.max()
        offset = float(f"{(low + high) / 2:.4g}")
        widest = 2 * min(high - offset, offset - low)
        digit = 10.0 ** (math.floor(math.log10(widest)) - 3)
        amplitude = math.floor(widest / digit + 1e-9) * digit
        shape = np.round(np.clip(2 * (levels - offset) / amplitude, -1, 1) * FULL_SCALE) / FULL_SCALE
        data = np.pad(shape, (0, max(0, SHORTEST_WAVEFORM - len(shape))), "edge").astype("<f4").tobytes()
        length = str(len(data))
        upload = f"DATA:ARB physrc,#{len(length)}{length}".encode() + data
        self.link.ask("OUTP OFF", "DATA:VOL:CLE", "FORM:BORD SWAP", upload, "*OPC?")
        self.send(
            *("FUNC:ARB physrc", "FUNC ARB", "FUNC:ARB:FILT OFF", f"FUNC:ARB:SRAT {number(rate)}"),
            # The new amplitude might pass the voltage limits around the old offset.
            *("VOLT:OFFS 0", f"VOLT {number(amplitude)}", f"VOLT:OFFS {number(offset)}"),
            *("BURS:MODE TRIG", "BURS:NCYC 1", "BURS:PHAS 0", "TRIG:SOUR BUS", "BURS:STAT ON"),
        )
        self._expect("FUNC:ARB:SRAT?", rate, 1e-6 * rate)
        amplitude = self._expect("VOLT?", amplitude, digit / 2)
        offset = self._expect("VOLT:OFFS?", offset, digit)
        self.switch(True)
        self._resting = True
        return offset + shape * amplitude / 2

    def play(self) -> None:
        self._resting = False
        self.send("*TRG")

    def finish(self) -> None:
        self.link.ask("*OPC?")
        self._resting = True
        if not self.ask_number("OUTP1?"):
            raise output_went_off()

    def level(self) -> float:
        return self.ask_number("VOLT:OFFS?")

    def set_level(self, level: float) -> float:
        self.send(f"VOLT:OFFS {number(level)}")
        return self.level()

    def is_on(self) -> bool:
        return bool(self._live_channels())

    def switch(self, on: bool) -> None:
        self._resting = False
        self.send(*(["OUTP ON"] if on else [f"OUTP{channel} OFF" for channel in self._channels()]))

    def live_outputs(self) -> list[Output]:
        # Between bursts the output already holds the first level, which is zero.
        return [] if self._resting else list(map(self._output, self._live_channels()))

    def _output(self, channel: int) -> Output:
        volt = f"SOUR{channel}:VOLT"
        amplitude = self.ask_number(f"{volt}:UNIT VPP", f"{volt}?")
        offset = self.ask_number(f"{volt}:OFFS?")
        return Output(abs(offset) + abs(amplitude) / 2, "V", partial(self._scale, volt, amplitude, offset))

    def _scale(self, volt: str, amplitude: float, offset: float, share: float) -> None:
        # No complaint about a level may stop a ramp.
        smaller = max(share * amplitude, SMALLEST_AMPLITUDE)
        self.errors(f"{volt} {number(smaller)}", f"{volt}:OFFS {number(share * offset)}")

    def _channels(self) -> tuple[int, ...]:
        """A reset reaches both channels, so both are shut down first. Even model numbers have two."""
        return (1,) if int(self.model[4]) % 2 else (1, 2)

    def _live_channels(self) -> list[int]:
        return [channel for channel in self._channels() if self.ask_number(f"OUTP{channel}?")]

    def _expect(self, query: str, wanted: float, tolerance: float) -> float:
        found = self.ask_number(query)
        if abs(found - wanted) > tolerance:
            raise InstrumentError(
                f"The {self.name} answers {query} with {found:g}, but was set to {wanted:g}."
            )
        return found
