"""A Keysight DAQ970A with three 20-channel cards."""

import math
import re
from collections import deque

import numpy as np

from physrc_drivers.bench.parsing import (
    CONFLICT,
    OUT_OF_RANGE,
    Rejected,
    SimulatedInstrument,
    block,
    choice,
    command,
    real,
    switch,
    truth,
)

RANGES = (0.1, 1.0, 10.0, 100.0, 300.0)


class SimulatedScanner(SimulatedInstrument):
    identity = "Keysight Technologies,DAQ970A,SIMULATED,A.02.04-00.16-11.29-00.02-02-01"

    with_channel = switch("FORMat:READing:CHANnel")
    trigger = choice("TRIGger:SOURce", "IMMediate", "BUS", "EXTernal", "TIMer")

    def reset(self) -> None:
        super().reset()
        self.scan: list[int] = []
        self.high_impedance = False
        self.range, self.count, self.remaining = 10.0, 1.0, 0.0
        # When it is full the oldest readings go, and no error says so.
        self.memory: deque[tuple[float, int]] = deque(maxlen=100_000)

    @command("CONFigure:VOLTage[:DC]")
    def configure(self, text: str) -> None:
        self.set_scan(text)
        wanted = real(text.partition(",")[0], 0, 300)
        self.range = next(span for span in RANGES if span >= wanted)
        self.trigger, self.count, self.with_channel = "IMM", 1.0, False
        self.high_impedance = False

    @command("[SENSe:]VOLTage[:DC]:IMPedance:AUTO")
    def set_impedance(self, text: str) -> None:
        self.high_impedance = truth(text.partition(",")[0])

    @command("[SENSe:]VOLTage[:DC]:NPLCycles")
    def set_integration(self, text: str) -> None:
        real(text.partition(",")[0], 0.001, 200)

    @command("ROUTe:SCAN")
    def set_scan(self, text: str) -> None:
        if self.remaining:
            raise Rejected(261, "Not able to execute while scan initiated")
        if not (listed := re.search(r"\(@(\d+(:\d+)?(,\d+(:\d+)?)*)\)", text)):
            raise Rejected(-102, "Syntax error")
        spans = [[int(end) for end in part.split(":")] for part in listed[1].split(",")]
        channels = {channel for span in spans for channel in range(span[0], min(span[-1], 999) + 1)}
        if not all(1 <= channel // 100 <= 3 and 1 <= channel % 100 <= 20 for channel in channels):
            raise Rejected(112, "Channel list: channel number out of range")
        self.scan = sorted(channels)

    @command("ROUTe:SCAN?")
    def get_scan(self, _: str) -> bytes:
        return block(f"(@{','.join(map(str, self.scan))})".encode())

    @command("TRIGger:COUNt")
    def set_count(self, text: str) -> None:
        self.count = math.inf if text.upper().startswith("INF") else real(text, 1, 1e6)

    @command("INITiate")
    def start(self, _: str) -> None:
        if self.remaining or not self.scan:
            raise Rejected(*((-213, "INIT ignored") if self.scan else CONFLICT))
        self.memory.clear()
        self.remaining = self.count
        while self.trigger in ("IMM", "TIM") and self.remaining and len(self.memory) < 100_000:
            self._scan()

    @command("ABORt")
    def abort(self, _: str) -> None:
        self.remaining = 0

    @command("*TRG")
    def fire(self, _: str) -> None:
        if self.trigger != "BUS" or not self.remaining:
            raise Rejected(-211, "Trigger ignored")
        if self.strikes("stale"):
            self._scan()
        if not self.strikes("no_trigger"):
            self._scan()
        if self.strikes("short"):
            self.memory.pop()

    @command("DATA:POINts?")
    def stored(self, _: str) -> str:
        return f"{len(self.memory):+d}"

    @command("DATA:REMove?")
    def remove(self, text: str) -> str:
        if (count := int(real(text, 1))) > len(self.memory):
            raise Rejected(*OUT_OF_RANGE)
        return self._taken(count)

    @command("R?")
    def drain(self, text: str) -> bytes:
        return block(self._taken(min(len(self.memory), int(real(text or "1e5", 1)))).encode())

    def _taken(self, count: int) -> str:
        readings = (self.memory.popleft() for _ in range(count))
        return ",".join(f"{volts:+.8E}" + f",{channel}" * self.with_channel for volts, channel in readings)

    def _scan(self) -> None:
        self.remaining -= 1
        ohms = 1e10 if self.high_impedance and self.range <= 10 else 1e7
        state = np.pad(self.device.state, (0, 60)) * ohms / (ohms + self.device.settings.resistance)
        volts = self.device.read(
            state[[20 * (channel // 100 - 1) + channel % 100 - 1 for channel in self.scan]]
        )
        volts = np.round(volts / self.range, 7) * self.range
        volts = np.where(np.abs(volts) > 1.2 * self.range, np.copysign(9.9e37, volts), volts)
        if self.strikes("overflow"):
            volts[0] = 9.9e37
        self.memory.extend(zip(volts.tolist(), self.scan, strict=True))
