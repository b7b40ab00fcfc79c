"""A Keithley 2400 and a 2450. Each rejects the other's dialect."""

import time
from typing import Any

import numpy as np

from physrc_drivers.bench.devices import Device
from physrc_drivers.bench.parsing import (
    CONFLICT,
    ILLEGAL,
    OUT_OF_RANGE,
    UNDEFINED,
    Rejected,
    SimulatedInstrument,
    choice,
    command,
    pattern,
    real,
    switch,
    truth,
    value,
    word,
)

QUANTITIES = ("VOLTage[:DC]", "CURRent[:DC]")
MOST = {"VOLT": 210.0, "CURR": 1.05}
OVERFLOW = 9.9e37


class SourceMeter(SimulatedInstrument):
    """Commands exist once for each quantity. Here they are spelled with Q, and `quantity` says which came."""

    no_error = '0,"No error"'

    function = choice("SOURce:FUNCtion[:MODE]", "VOLTage", "CURRent")
    terminals = choice("ROUTe:TERMinals", "FRONt", "REAR")
    nplc = value("SENSe:Q:NPLCycles", 1.0, 0.01, 10)
    sense_range = value("SENSe:Q:RANGe[:UPPer]", 1e-4, 0, 210)
    output = switch("OUTPut[:STATe]")

    def __init__(self, name: str, device: Device) -> None:
        self.quantity, self._across = "VOLT", 0.0
        super().__init__(name, device)
        if self.strikes("live"):
            self.levels["VOLT"], self.output = 0.8, True
            self._hold()

    def reset(self) -> None:
        super().reset()
        self.levels = {"VOLT": 0.0, "CURR": 0.0}
        self.ranges = dict(MOST)
        self.compliance = {"VOLT": 21.0, "CURR": 1.05e-4}
        self.points: list[float] = []
        self.tripped, self.busy_until = False, 0.0
        self._hold()

    @property
    def sensed(self) -> str:
        return "CURR" if self.function == "VOLT" else "VOLT"

    @property
    def busy(self) -> bool:
        return time.monotonic() < self.busy_until

    def execute(self, header: str, argument: str) -> Any:
        parts = header.removesuffix("?").split(":")
        for index, part in enumerate(parts):
            if pattern("VOLTage").fullmatch(part) or pattern("CURRent").fullmatch(part):
                self.quantity, parts[index] = part[:4], "Q"
        return super().execute(":".join(parts) + "?" * header.endswith("?"), argument)

    @command("OUTPut[:STATe]")
    def set_output(self, text: str) -> None:
        self.output = truth(text) or (self.output and self.strikes("stuck_on"))
        self._hold()

    @command("SENSe:FUNCtion[:ON]")
    def set_sense(self, text: str) -> None:
        if text[:1] not in ("'", '"'):
            raise Rejected(-104, "Data type error")
        word(text.strip("'\""), QUANTITIES)

    @command("SOURce:Q:RANGe")
    def set_range(self, text: str) -> None:
        self.ranges[self.quantity] = 1.05 * abs(real(text, -MOST[self.quantity], MOST[self.quantity]))

    @command("SOURce:Q[:LEVel]")
    def set_level(self, text: str) -> None:
        self.levels[self.quantity] = real(text, -self.ranges[self.quantity], self.ranges[self.quantity])
        self._hold(step=True)

    @command("SOURce:Q[:LEVel]?")
    def level(self, _: str) -> float:
        return self.levels[self.quantity]

    @command("SOURce:LIST:Q")
    def set_list(self, text: str) -> None:
        self.points = self._listed(text, 0)

    @command("SOURce:LIST:Q:APPend")
    def extend_list(self, text: str) -> None:
        self.points += self._listed(text, len(self.points))

    @command("SOURce:LIST:Q:POINts?")
    def list_length(self, _: str) -> int:
        return len(self.points)

    @command("ABORt")
    def abort(self, _: str) -> None:
        self.busy_until = 0.0
        self.device.turn.notify_all()

    def sweep(self, levels: np.ndarray, delay: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Returns the readings, which of them were in compliance, and their times."""
        self.device.pause()
        readings, limited = self._measured(self.device.apply(self._volts(levels))[:, 0])
        self.tripped = bool(limited.any())
        if self.strikes("overflow"):
            readings[len(readings) // 2] = OVERFLOW
        period = delay + self.nplc / 50 + 1e-3
        self.busy_until = time.monotonic() + self.device.settings.pace * period * len(levels)
        return readings, limited, period * np.arange(len(levels))

    def _listed(self, text: str, held: int) -> list[float]:
        values = [real(part, -MOST[self.quantity], MOST[self.quantity]) for part in text.split(",")]
        if len(values) > 100 or held + len(values) > 2500:
            raise Rejected(-223, "Too much data")
        return values

    def _volts(self, levels: Any) -> Any:
        return levels * (1 if self.function == "VOLT" else self.device.settings.resistance)

    def _measured(self, node: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        free = self.device.read(node) / (self.device.settings.resistance if self.function == "VOLT" else 1)
        limit = self.compliance[self.sensed]
        return np.clip(free, -limit, limit), np.abs(free) >= limit

    def _hold(self, step: bool = False) -> None:
        across = self._volts(self.levels[self.function]) * self.output
        if across != self._across or (step and self.output):
            self._across = across
            self.tripped = bool(self._measured(self.device.apply(across)[:, 0])[1].any())


class Keithley2400(SourceMeter):
    identity = "KEITHLEY INSTRUMENTS INC.,MODEL 2400,SIMULATED,C30   Mar 17 2006 09:29:29/A02  /K/J"
    ELEMENTS = ("VOLTage", "CURRent", "RESistance", "TIME", "STATus")

    mode = choice("SOURce:Q:MODE", "FIXed", "LIST", "SWEep")
    count = value("TRIGger:COUNt", 1.0, 1, 2500)
    delay = value("SOURce:DELay", 0.001, 0, 9999.999)
    remote_sense = switch("SYSTem:RSENse")
    form = choice("FORMat[:DATA]", "ASCii", "SREal")
    byte_order = choice("FORMat:BORDer", "NORMal", "SWAPped")

    def reset(self) -> None:
        super().reset()
        self.elements = {word(name, self.ELEMENTS) for name in self.ELEMENTS}

    def execute(self, header: str, argument: str) -> Any:
        if not header.startswith(("ABOR", "*RST")):
            self._wait()
        return super().execute(header, argument)

    @command("SENSe:Q:PROTection[:LEVel]")
    def set_compliance(self, text: str) -> None:
        self.compliance[self.quantity] = real(text, 1e-9, MOST[self.quantity])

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
            readings, limited = self._measured(self.device.esn.state[:1])
        status = 8 * limited + (readings == OVERFLOW) + (1 << 14 if self.function == "VOLT" else 1 << 15)
        columns = {self.function: levels, self.sensed: readings, "TIME": times, "STAT": status}
        unmeasured = np.full(len(levels), 9.91e37)
        names = [name for name in ("VOLT", "CURR", "RES", "TIME", "STAT") if name in self.elements]
        flat = np.column_stack([columns.get(name, unmeasured) for name in names]).ravel()
        flat = flat[: len(flat) // 2] if self.strikes("short") else flat
        if self.form == "ASC":
            return ",".join(f"{number:+.6E}" for number in flat)
        return b"#0" + flat.astype("<f4" if self.byte_order == "SWAP" else ">f4").tobytes()

    def _wait(self) -> None:
        while self.busy:
            self.device.turn.wait(self.busy_until - time.monotonic())


class Keithley2450(SourceMeter):
    identity = "KEITHLEY INSTRUMENTS,MODEL 2450,SIMULATED,1.7.3c"

    remote_sense = switch("SENSe:Q:RSENse")
    delay = value("SOURce:Q:DELay", 0.001, 0, 10_000)
    form = choice("FORMat[:DATA]", "ASCii", "REAL", "SREal")
    byte_order = choice("FORMat:BORDer", "SWAPped", "NORMal")

    def __init__(self, name: str, device: Device) -> None:
        super().__init__(name, device)
        self.language = "TSP" if self.strikes("tsp") else "SCPI"

    def reset(self) -> None:
        super().reset()
        self.plan: tuple[np.ndarray, float, bool] | None = None
        self.buffer = np.empty((0, 3))

    def execute(self, header: str, argument: str) -> Any:
        if self.language != "SCPI" and not header.startswith("*"):
            raise Rejected(-285, "TSP Syntax error")
        if found := pattern("SOURce:[VOLTage:ILIMit][CURRent:VLIMit][:LEVel][:TRIPped][?]").fullmatch(header):
            return self._limit(found[0], argument)
        return super().execute(header, argument)

    @command("*LANG?")
    def get_language(self, _: str) -> str:
        return self.language

    @command("SOURce:SWEep:Q:LIST")
    def define_sweep(self, text: str) -> None:
        start, delay, count, stop_at_limit = [
            *text.split(","),
            *["1", "0", "1", "ON"][text.count(",") + 1 :],
        ][:4]
        if 0 < real(delay, 0, 10_000) < 50e-6:
            raise Rejected(*OUT_OF_RANGE)
        levels = self.points[int(real(start, 1, len(self.points))) - 1 :]
        # A count of 0 loops for ever. Ten passes are enough to show it.
        passes = min(int(real(count, 0)) or 10, 10)
        self.plan = np.tile(levels, passes), float(delay), truth(stop_at_limit)

    @command("INITiate[:IMMediate]")
    def start(self, _: str) -> None:
        if self.plan is None or self.busy:
            raise Rejected(*CONFLICT)
        levels, delay, stop_at_limit = self.plan
        readings, limited, times = self.sweep(levels, delay + self.delay)
        taken = limited.argmax() + 1 if stop_at_limit and limited.any() else len(levels)
        taken //= 2 if self.strikes("short") else 1
        self.buffer = np.vstack([self.buffer, np.column_stack([levels, readings, times])[:taken]])
        self.output = self.busy

    @command("TRIGger:STATe?")
    def state(self, _: str) -> str:
        if self.busy_until and not self.busy:
            self.output, self.busy_until = False, 0.0
        return "RUNNING;RUNNING;5" if self.busy else "IDLE;IDLE;9"

    @command("READ?")
    def read(self, _: str) -> float:
        return float(self._measured(self.device.esn.state[:1])[0][0])

    @command("TRACe:CLEar")
    def clear(self, _: str) -> None:
        self.buffer = self.buffer[:0]

    @command("TRACe:ACTual?")
    def stored(self, _: str) -> int:
        return len(self.buffer)

    @command("TRACe:DATA?")
    def data(self, text: str) -> bytes | str:
        first, last, name, *elements = [*text.split(","), "", ""][: max(3, text.count(",") + 1)]
        if name.strip() not in ('"defbuffer1"', ""):
            raise Rejected(*ILLEGAL)
        order = ["SOUR", "READ", "REL"]
        columns = [
            order.index(word(part, ("SOURce", "READing", "RELative"))) for part in elements or ["READ"]
        ]
        rows = slice(int(real(first, 1, len(self.buffer))) - 1, int(real(last, 1, len(self.buffer))))
        flat = self.buffer[rows, columns].ravel()
        if self.form == "ASC":
            return ",".join(f"{number:.6E}" for number in flat)
        kind = ("<" if self.byte_order == "SWAP" else ">") + ("f8" if self.form == "REAL" else "f4")
        return b"#0" + flat.astype(kind).tobytes()

    def _limit(self, header: str, argument: str) -> Any:
        if header.count("LIM") != 1:
            raise Rejected(*UNDEFINED)
        limited = "CURR" if ":ILIM" in header else "VOLT"
        if header.endswith("?"):
            return self.tripped if ":TRIP" in header else self.compliance[limited]
        self.compliance[limited] = real(argument, 1e-9, MOST[limited])
        return None
