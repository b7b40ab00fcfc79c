"""Keithley 2450 source meter, in its own SCPI dialect."""

import socket
from contextlib import suppress
from typing import ClassVar

import numpy as np
from pyvisa import rname

from physrc_drivers.instruments.source_meters import SourceMeter, SourceMeterSettings
from physrc_drivers.interfaces import Glitch, InstrumentError, Readings
from physrc_drivers.safety import output_went_off
from physrc_drivers.scpi import number

# Binary readings carry no status, so one this close to the limit counts as in compliance.
NEAR_THE_LIMIT = 0.99
# It serves one LAN client. Opening and closing the second port ends the connection that holds the first.
COMMAND_PORT, DEAD_SOCKET_PORT = 5025, 5030


class Keithley2450(SourceMeter):
    """The driver `keithley_2450`. Its sweep switches the output off when it ends."""

    name = "Keithley 2450"
    identities = r"KEITHLEY INSTRUMENTS( INC\.)?,MODEL 2450,"
    compliance_headers: ClassVar = {"CURR": "SOUR:VOLT:ILIM", "VOLT": "SOUR:CURR:VLIM"}

    def __init__(self, settings: SourceMeterSettings) -> None:
        super().__init__(settings)
        self._levels = np.zeros(0)
        self._is_sweeping = False

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        self._levels = super().load(levels, rate)
        return self._levels

    def play(self) -> None:
        self.send("TRAC:CLE", "OUTP ON")
        self._is_sweeping = True
        self.send("INIT")

    def abort(self) -> None:
        super().abort()
        if self._is_sweeping:
            # The count of readings tells which level was reached, whatever SOUR:VOLT? says after a sweep.
            reached = int(np.clip(self.ask_number("TRAC:ACT?"), 0, len(self._levels) - 1))
            self.set_level(self._levels[reached])
            self._is_sweeping = False

    def fetch(self) -> Readings:
        # *WAI would hold back an abort, so the sweep is polled.
        self.wait_until(self._has_ended, self._duration, "did not end its sweep")
        self.send()
        if (taken := self.ask_number("TRAC:ACT?")) != self._count:
            raise self.link.glitch(f"took {taken:.0f} of {self._count} readings")
        self._is_sweeping = False
        query = f'TRAC:DATA? 1,{self._count},"defbuffer1",READ,REL'
        values, times = self.ask_array(query, dtype="<f8", count=2 * self._count).reshape(-1, 2).T
        limited = (np.abs(values) >= NEAR_THE_LIMIT * self.compliance) & (np.abs(values) < 9e37)
        return Readings(values[:, None], limited, times - times[0])

    def _has_ended(self) -> bool:
        state = self.link.ask("TRIG:STAT?").upper()
        if state.startswith("ABORT"):
            raise InstrumentError(
                f"The sweep of the {self.name} was stopped from its panel or by another program, so the "
                "block in progress is discarded. --resume continues the run."
            )
        if not state.startswith(("RUNNING", "WAITING", "BUILDING")):
            return True
        # The sweep itself switches the output off, but only after its last reading.
        if not self.is_on() and self.ask_number("TRAC:ACT?") < self._count:
            raise output_went_off()
        return False

    def _identify(self) -> str:
        try:
            return super()._identify()
        except Glitch:
            # Until it has answered this run, the connection in the way may be someone else's, and alive.
            if not (self.identity and self._release_dead_socket()):
                raise
        return super()._identify()

    def _release_dead_socket(self) -> bool:
        connection = self.link.connection
        address = rname.parse_resource_name(connection.address)
        if isinstance(address, rname.TCPIPSocket) and address.port == str(COMMAND_PORT):
            port = address.host_address, DEAD_SOCKET_PORT
            with suppress(OSError), socket.create_connection(port, connection.timeout):
                return True
        return False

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
        # Auto-zero would hold some levels longer than the rest, so it is done once, before the sweep.
        self.send(f"SENS:{self.sensed}:AZER OFF", "SENS:AZER:ONCE", patience=0.07 * self.settings.nplc)
        self.send(f"SOUR:{self.sourced}:DEL 0", sweep, "FORM REAL", "FORM:BORD SWAP")
