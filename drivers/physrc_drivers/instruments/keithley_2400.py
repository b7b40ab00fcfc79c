"""Keithley 2400 source meter, over GPIB, RS-232 or a gateway."""

from typing import ClassVar

import numpy as np

from physrc_drivers.instruments.source_meters import SourceMeter
from physrc_drivers.interfaces import Glitch, Readings
from physrc_drivers.links import Command
from physrc_drivers.scpi import number

OVER_RANGE, IN_COMPLIANCE = 1 << 0, 1 << 3 | 1 << 16
TIMESTAMPS_WRAP = 100_000


class Keithley2400(SourceMeter):
    name = "Keithley 2400"
    identities = r"KEITHLEY INSTRUMENTS( INC\.)?,MODEL 240[01],"
    compliance_headers: ClassVar = {"CURR": "SENS:CURR:PROT", "VOLT": "SENS:VOLT:PROT"}

    def abort(self) -> None:
        super().abort()
        self.errors(f"SOUR:{self._function}:MODE FIX")

    def play(self) -> None:
        # The sweep itself starts with READ?, which answers when it has ended.
        self.send("OUTP ON", "SYST:TIME:RES")

    def fetch(self) -> Readings:
        count = 3 * self._count
        if self.link.is_serial:
            flat = self.ask_numbers("READ?", count=count, patience=self._duration, halt=self.halt)
        else:
            flat = self.ask_array("READ?", dtype="<f4", count=count, patience=self._duration, halt=self.halt)
        self.send()
        values, times, status = flat.astype(float).reshape(-1, 3).T
        bits = status.astype(int)
        values = np.where(bits & OVER_RANGE, np.nan, values)
        times = np.unwrap(times, period=TIMESTAMPS_WRAP)
        return Readings(values[:, None], bits & IN_COMPLIANCE > 0, times - times[0])

    def _identify(self, *first: Command) -> str:
        """During a sweep even *IDN? must wait. Only a known or a silent instrument is told to abort."""
        abort = b"\x03" if self.link.is_serial else "ABOR"
        try:
            return super()._identify(*([abort] if self.identity else []))
        except Glitch:
            return super()._identify(abort)

    def _sense_commands(self, compliance: str, sense_range: str) -> list[str]:
        wires = f"SYST:RSEN {'ON' if self.settings.four_wire else 'OFF'}"
        return [compliance, sense_range, wires, f"FORM:ELEM {self.sensed}"]

    def _define_sweep(self, delay: float) -> None:
        self.send(
            *(f"SOUR:{self.sourced}:MODE LIST", f"TRIG:COUN {self._count}", f"SOUR:DEL {number(delay)}"),
            f"FORM:ELEM {self.sensed},TIME,STAT",
            *(["FORM:DATA ASC"] if self.link.is_serial else ["FORM:DATA SRE", "FORM:BORD SWAP"]),
        )
