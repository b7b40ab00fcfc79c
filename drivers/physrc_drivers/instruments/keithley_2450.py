"""Keithley 2450 source meter, in its own SCPI dialect."""

from typing import ClassVar

import numpy as np

from physrc_drivers.instruments.source_meters import SourceMeter
from physrc_drivers.interfaces import InstrumentError, Readings
from physrc_drivers.scpi import number

# Binary readings carry no status, so one this close to the limit counts as in compliance.
NEAR_THE_LIMIT = 0.99


class Keithley2450(SourceMeter):
    name = "Keithley 2450"
    identities = r"KEITHLEY INSTRUMENTS( INC\.)?,MODEL 2450,"
    compliance_headers: ClassVar = {"CURR": "SOUR:VOLT:ILIM", "VOLT": "SOUR:CURR:VLIM"}

    def play(self) -> None:
        self.send("TRAC:CLE", "INIT")

    def fetch(self) -> Readings:
        # *WAI would hold back an abort, so the sweep is polled.
        self.wait_until(self._has_ended, self._duration, "did not end its sweep")
        self.send()
        if (taken := self.ask_number("TRAC:ACT?")) != self._count:
            raise self.link.glitch(f"took {taken:.0f} of {self._count} readings")
        query = f'TRAC:DATA? 1,{self._count},"defbuffer1",READ,REL'
        values, times = self.ask_array(query, dtype="<f8", count=2 * self._count).reshape(-1, 2).T
        limited = (np.abs(values) >= NEAR_THE_LIMIT * self.compliance) & (np.abs(values) < 9e37)
        return Readings(values[:, None], limited, times - times[0])

    def _has_ended(self) -> bool:
        return not self.link.ask("TRIG:STAT?").upper().startswith(("RUNNING", "WAITING", "BUILDING"))

    def _greet(self) -> None:
        if (language := self.link.ask("*LANG?")) != "SCPI":
            raise InstrumentError(
                f"The {self.name} speaks {language[:20]!r}, so physrc cannot see or change its output. "
                "Set its command set to SCPI, and restart it."
            )
        super()._greet()

    def _sense_commands(self, compliance: str, sense_range: str) -> list[str]:
        return [
            sense_range,
            compliance,
            f"SENS:{self.sensed}:RSEN {'ON' if self.settings.four_wire else 'OFF'}",
        ]

    def _define_sweep(self, delay: float) -> None:
        # One pass (0 would loop for ever), which does not end early at the limit.
        sweep = f"SOUR:SWE:{self.sourced}:LIST 1,{number(delay)},1,OFF"
        self.send(f"SOUR:{self.sourced}:DEL 0", sweep, "FORM REAL", "FORM:BORD SWAP")
