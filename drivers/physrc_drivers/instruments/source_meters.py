"""What the Keithley source meters share. Alone, one sweeps a list and records its own measurement."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from physrc_drivers.interfaces import Digitiser, InstrumentError, Source
from physrc_drivers.scpi import ScpiInstrument, number
from physrc_drivers.settings import Connection

MAX_VOLTS, MAX_AMPS = 210, 1.05
VALUES_PER_COMMAND, LONGEST_LIST = 100, 2500
# Six values keep a line within 128 bytes, which RS-232 takes without flow control.
VALUES_PER_SERIAL_COMMAND = 6
SHORTEST_DELAY = 50e-6


class SourceMeterSettings(Connection):
    """A source meter's keys in a rig file."""

    quantity: Literal["voltage", "current"] = "voltage"
    nplc: float = Field(default=1.0, ge=0.01, le=10)
    terminals: Literal["front", "rear"] = "front"
    four_wire: bool = False
    sweep: bool = True


class SourceMeter(ScpiInstrument, Source, Digitiser):
    """A source that is also its own digitiser. A model adds its sense and sweep commands."""

    Settings = SourceMeterSettings
    # This model's header for the limit on each quantity that it can measure.
    compliance_headers: ClassVar[dict[str, str]]

    def __init__(self, settings: SourceMeterSettings) -> None:
        super().__init__(settings)
        self.settings = settings
        self.memory = LONGEST_LIST if settings.sweep else 0
        by_voltage = settings.quantity == "voltage"
        self.sourced, self.sensed = ("VOLT", "CURR") if by_voltage else ("CURR", "VOLT")
        self.input_units, self.units = ("V", "A") if by_voltage else ("A", "V")
        self.nodes = ["current" if by_voltage else "voltage"]
        self._header = self.compliance_headers[self.sensed]
        # An output that is found live may be sourcing the other quantity.
        self._function = self.sourced
        self._count, self._duration = 0, 0.0

    @property
    def compliance(self) -> float:
        return self.limits.of(self.units)[1]

    @property
    def level_units(self) -> str:
        return "A" if self._function == "CURR" else "V"

    def check(self, low: float, high: float, rate: float) -> None:
        most = {"V": MAX_VOLTS, "A": MAX_AMPS}
        for key, value, units in (
            ("stimulus.range", max(-low, high), self.input_units),
            (f"limits.{self.nodes[0]}", self.compliance, self.units),
        ):
            if value > most[units]:
                raise InstrumentError(
                    f"{key}: the {self.name} reaches only {most[units]:g} {units}. Lower it."
                )
        if rate > 1 / SHORTEST_DELAY:
            raise InstrumentError(
                f"stimulus.rate: the {self.name} holds a level for at least 50 µs. Lower it."
            )

    def protection(self) -> str:
        return f"The instrument's compliance is set to {self.compliance:g} {self.units}, and read back."

    def prepare(self, reach: float) -> None:
        self._function = self.sourced
        sense, limit = f"SENS:{self.sensed}", number(self.compliance)
        self.send(
            *("*RST", f"SOUR:FUNC {self.sourced}", f'SENS:FUNC "{self.sensed}"'),
            *(f"SOUR:{self.sourced}:RANG {number(reach)}", f"SOUR:{self.sourced} 0"),
            *self._sense_commands(f"{self._header} {limit}", f"{sense}:RANG {limit}"),
            *(
                f"{sense}:NPLC {number(self.settings.nplc)}",
                f"ROUT:TERM {self.settings.terminals[:4].upper()}",
            ),
        )
        found = self.ask_number(f"{self._header}?")
        if found > 1.001 * self.compliance:
            raise InstrumentError(
                f"The {self.name} keeps a compliance of {found:g} {self.units}, above the rig's limit. "
                "It cannot protect this device."
            )

    def level(self) -> float:
        return self.ask_number(f"SOUR:{self._function}?")

    def set_level(self, level: float) -> float:
        self.send(f"SOUR:{self._function} {number(level)}")
        return float(number(level))

    def is_on(self) -> bool:
        return bool(self.ask_number("OUTP?"))

    def switch(self, on: bool) -> None:
        self.send("OUTP ON" if on else "OUTP OFF")

    def at_limit(self) -> bool:
        return bool(self.ask_number(f"{self._header}:TRIP?"))

    def sample(self) -> np.ndarray:
        return self.ask_numbers("READ?", count=1, patience=0.07 * self.settings.nplc)

    def abort(self) -> None:
        self.errors("ABOR")
        self._function = "CURR" if self.link.ask("SOUR:FUNC?").upper().startswith("CURR") else "VOLT"

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        texts, header = list(map(number, levels)), f"SOUR:LIST:{self.sourced}"
        size = VALUES_PER_SERIAL_COMMAND if self.link.is_serial else VALUES_PER_COMMAND
        for first in range(0, len(texts), size):
            self.send(f"{header}{':APP' if first else ''} {','.join(texts[first : first + size])}")
        if (held := self.ask_number(f"{header}:POIN?")) != len(texts):
            raise self.link.glitch(f"holds {held:.0f} of the {len(texts)} levels that it was sent")
        self._count = len(texts)
        # With auto-zero a reading takes three integrations, of up to 20 ms a power-line cycle.
        self._duration = self._count * (1 / rate + 0.07 * self.settings.nplc + 0.005)
        self._define_sweep(1 / rate)
        return np.array(texts, float)

    def _sense_commands(self, compliance: str, sense_range: str) -> list[str]:
        """The two commands in the order that this model needs, with whatever else it needs to measure."""
        raise NotImplementedError

    def _define_sweep(self, delay: float) -> None:
        raise NotImplementedError
