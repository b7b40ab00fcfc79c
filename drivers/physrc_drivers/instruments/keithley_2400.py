"""Keithley 2400 source meter, over GPIB, RS-232 or a gateway."""

from contextlib import suppress
from typing import ClassVar

import numpy as np

from physrc_drivers.instruments.source_meters import SourceMeter, SourceMeterSettings
from physrc_drivers.interfaces import Glitch, Readings
from physrc_drivers.safety import output_went_off
from physrc_drivers.scpi import number

OVER_RANGE, IN_COMPLIANCE = 1 << 0, 1 << 3 | 1 << 16
TIMESTAMPS_WRAP = 100_000
RESET_COMPLIANCE = {"CURR": 105e-6, "VOLT": 21.0}


class Keithley2400(SourceMeter):
    """It cannot say where an aborted list stopped, and leaving the list takes it to its fixed level.

    So during a sweep the fixed level is kept within the drive's range, and the levels that lead there from
    zero and back are stepped instead of listed. They get no readings.
    """

    name = "Keithley 2400"
    identities = r"KEITHLEY INSTRUMENTS( INC\.)?,MODEL 240[01],"
    compliance_headers: ClassVar = {"CURR": "SENS:CURR:PROT", "VOLT": "SENS:VOLT:PROT"}

    def __init__(self, settings: SourceMeterSettings) -> None:
        super().__init__(settings)
        if self.link.is_serial:
            # It acts on a carriage return, whichever ending its replies are set to have.
            self.link.ending = b"\r"
        # The level of the drive's range that is nearest to zero.
        self._bias, self._period = 0.0, 0.0
        self._lead_in: list[float] = []
        self._lead_out: list[float] = []
        self._was_switched_on = False

    def check(self, low: float, high: float, rate: float) -> None:
        super().check(low, high, rate)
        self._bias = float(np.clip(0, low, high))

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        in_range = np.flatnonzero(np.abs(levels) >= abs(self._bias) * (1 - 1e-9))
        before, listed, after = np.split(levels, [in_range[0], in_range[-1] + 1])
        self._lead_in, self._lead_out, self._period = before.tolist(), after.tolist(), 1 / rate
        return np.concatenate([before, super().load(listed, rate), after])

    def abort(self) -> None:
        super().abort()
        self.errors(f"SOUR:{self._function}:MODE FIX")

    def switch(self, on: bool) -> None:
        self._was_switched_on = on
        super().switch(on)

    def play(self) -> None:
        # It stays on from one sweep to the next, so if it is off now, someone switched it off.
        if self._was_switched_on:
            self._check_on()
        else:
            self.switch(True)
        self._step_through(self._lead_in)
        self.set_level(self._bias)
        # The sweep itself starts with READ?, which answers when it has ended.
        self.send(f"SOUR:{self.sourced}:MODE LIST", "SYST:TIME:RES")

    def fetch(self) -> Readings:
        try:
            flat = self._sweep()
        except Glitch:
            # A sweep that the OUTPUT key cut short gives no reply, and must not be tried again.
            with suppress(Glitch):
                self.open()
                self._check_on()
            raise
        self._check_on()
        self.send(f"SOUR:{self.sourced}:MODE FIX")
        self._step_through(self._lead_out)
        values, times, status = flat.astype(float).reshape(-1, 3).T
        bits = status.astype(int)
        values = np.where(bits & OVER_RANGE, np.nan, values)
        stepped = len(self._lead_in), len(self._lead_out)
        values = np.pad(values, stepped, constant_values=np.nan)
        times = np.pad(np.unwrap(times, period=TIMESTAMPS_WRAP), stepped, "reflect", reflect_type="odd")
        return Readings(values[:, None], np.pad(bits & IN_COMPLIANCE > 0, stepped), times - times[0])

    def _sweep(self) -> np.ndarray:
        count = 3 * self._count
        if self.link.is_serial:
            return self.ask_numbers("READ?", count=count, patience=self._duration, halt=self.halt)
        return self.ask_array("READ?", dtype="<f4", count=count, patience=self._duration, halt=self.halt)

    def _check_on(self) -> None:
        if not self.is_on():
            raise output_went_off()

    def _step_through(self, levels: list[float]) -> None:
        for level in levels:
            self.set_level(level)
            self.halt.sleep(self._period)

    def _identify(self) -> str:
        """During a sweep even *IDN? must wait. Only a known or a silent instrument is told to abort."""
        with suppress(Glitch):
            return self._abort_and_identify() if self.identity else super()._identify()
        return self._abort_and_identify()

    def _abort_and_identify(self) -> str:
        self.link.open()
        if not self.link.is_serial:
            return self.link.ask("ABOR", "*IDN?")
        self.link.interrupt(b"\x03")
        return self.link.ask("*IDN?")

    def _sense_commands(self, compliance: str, sense_range: str) -> list[str]:
        wires = f"SYST:RSEN {'ON' if self.settings.four_wire else 'OFF'}"
        # A range cannot pass the compliance, and a compliance cannot be under a thousandth of the range.
        is_lower = self.compliance < RESET_COMPLIANCE[self.sensed]
        limits = [sense_range, compliance] if is_lower else [compliance, sense_range]
        return [*limits, wires, f"FORM:ELEM {self.sensed}"]

    def _define_sweep(self, delay: float) -> None:
        self.send(
            *(f"TRIG:COUN {self._count}", f"SOUR:DEL {number(delay)}"),
            f"FORM:ELEM {self.sensed},TIME,STAT",
            *(["FORM:DATA ASC"] if self.link.is_serial else ["FORM:DATA SRE", "FORM:BORD SWAP"]),
        )
