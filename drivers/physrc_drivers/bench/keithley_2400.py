"""A Keithley 2400. During a sweep it acts on nothing but an abort or a reset."""

import time
from typing import Any, ClassVar

import numpy as np

from physrc_drivers.bench.parsing import Rejected, choice, command, real, switch, value, word
from physrc_drivers.bench.source_meters import MAX_LEVEL, OVERFLOW, RESET_COMPLIANCE, SimulatedSourceMeter


class SimulatedKeithley2400(SimulatedSourceMeter):
    identity = "KEITHLEY INSTRUMENTS INC.,MODEL 2400,SIMULATED,C30   Mar 17 2006 09:29:29/A02  /K/J"
    ELEMENTS = ("VOLTage", "CURRent", "RESistance", "TIME", "STATus")

    SENSE_RANGES: ClassVar = {
        "VOLT": (0.21, 2.1, 21, 210),
        "CURR": tuple(1.05 * 10.0**n for n in range(-6, 1)),
    }

    mode = choice("SOURce:Q:MODE", "FIXed", "LIST", "SWEep")
    count = value("TRIGger:COUNt", 1.0, 1, 2500)
    delay = value("SOURce:DELay", 0.001, 0, 9999.999)
    remote_sense = switch("SYSTem:RSENse")
    form = choice("FORMat[:DATA]", "ASCii", "SREal")
    byte_order = choice("FORMat:BORDer", "NORMal", "SWAPped")

    def reset(self) -> None:
        super().reset()
        self.elements = {word(name, self.ELEMENTS) for name in self.ELEMENTS}
        self.sense_ranges = dict(RESET_COMPLIANCE)

    def execute(self, header: str, argument: str) -> Any:
        if not header.startswith(("ABOR", "*RST")):
            self._wait()
        return super().execute(header, argument)

    @command("SENSe:Q:PROTection[:LEVel]")
    def set_compliance(self, text: str) -> None:
        limit = real(text, 1e-9, MAX_LEVEL[self.quantity])
        if 1.05 * limit < 0.999e-3 * self.sense_ranges[self.quantity]:
            raise Rejected(822, "Too small for sense range")
        self.compliance[self.quantity] = limit

    @command("SENSe:Q:RANGe[:UPPer]")
    def set_sense_range(self, text: str) -> None:
        wanted = self._range_for(real(text, 0, MAX_LEVEL[self.quantity]))
        if wanted > self._range_for(self.compliance[self.quantity]):
            raise Rejected(824, "Cannot exceed compliance range")
        self.sense_range = self.sense_ranges[self.quantity] = wanted

    @command("SOURce:Q:MODE")
    def set_mode(self, text: str) -> None:
        """Leaving a list takes the output straight to the fixed level."""
        self.mode = word(text, ("FIXed", "LIST", "SWEep"))
        if self.mode == "FIX":
            self._hold()

    @command("SENSe:Q:PROTection[:LEVel]?")
    def get_compliance(self, _: str) -> float:
        return self.compliance[self.quantity]

    @command("SENSe:Q:PROTection:TRIPped?")
    def has_tripped(self, _: str) -> bool:
        return self.tripped

    @command("SYSTem:TIME:RESet")
    def reset_clock(self, _: str) -> None:
        """Timestamps here always count from the sweep's start."""

    @command("FORMat:ELEMents")
    def set_elements(self, text: str) -> None:
        self.elements = {word(part, self.ELEMENTS) for part in text.split(",")}

    @command("CONFigure:Q[:DC]")
    def configure(self, _: str) -> None:
        """The function's settings go back to their reset values, and the output comes on."""
        self.compliance[self.quantity] = RESET_COMPLIANCE[self.quantity]
        self.nplc, self.count = 1.0, 1.0
        self.set_output("ON")

    @command("MEASure:Q[:DC]?")
    def measure(self, text: str) -> bytes | str | None:
        self.configure(text)
        return self.read(text)

    @command("READ?")
    def read(self, _: str) -> bytes | str | None:
        if not self.output:
            raise Rejected(803, "Not permitted with OUTPUT off")
        if self.mode == "LIST":
            levels = np.resize(self.points, int(self.count))
            readings, limited, times = self.sweep(levels, self.delay)
            self._wait()
            if not self.busy_until:
                return None
        else:
            levels, times = np.array([self.levels[self.function]]), np.zeros(1)
            readings, limited = self._measure(self.device.state[:1])
        status = 8 * limited + (readings == OVERFLOW) + (1 << 14 if self.function == "VOLT" else 1 << 15)
        columns = {self.function: levels, self.sensed: readings, "TIME": times, "STAT": status}
        unmeasured = np.full(len(levels), 9.91e37)
        names = [name for name in ("VOLT", "CURR", "RES", "TIME", "STAT") if name in self.elements]
        flat = np.column_stack([columns.get(name, unmeasured) for name in names]).ravel()
        flat = flat[: len(flat) // 2] if self.strikes("short") else flat
        if self.form == "ASC":
            return ",".join(f"{number:+.6E}" for number in flat)
        return b"#0" + flat.astype("<f4" if self.byte_order == "SWAP" else ">f4").tobytes()

    def _range_for(self, size: float) -> float:
        return next(span for span in self.SENSE_RANGES[self.quantity] if size <= span * (1 + 1e-9))

    def _wait(self) -> None:
        while self.busy:
            self.device.turn.wait(self.busy_until - time.monotonic())
