"""What all SCPI drivers do alike: check the identity, drain the error queue, read numbers and wait."""

import math
import re
import time
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from physrc_drivers.connection import Command, Link
from physrc_drivers.interfaces import Instrument, InstrumentError
from physrc_drivers.settings import Connection

_LONGEST_QUEUE = 100


def number(value: float) -> str:
    """A value for a command, with its significant digits whatever its size."""
    return f"{value + 0.0:.9g}"


class ScpiInstrument(Instrument):
    """An instrument that speaks SCPI: it is identified when opened, and its error queue is read."""

    Settings: ClassVar[type[Connection]] = Connection
    name: ClassVar[str]
    # What *IDN? must begin with, in any letter case.
    identities: ClassVar[str]
    # How many timeouts, beyond the usual one, its first answer on a new connection may take.
    slow_greeting: ClassVar[float] = 0

    def __init__(self, settings: Connection) -> None:
        self.link = Link(settings, self.name)
        self.identity = ""

    def open(self) -> str:
        identity = self._identify()
        if self.identity and identity != self.identity:
            raise self.link.glitch(f"now answers as {identity[:80]!r}, no longer as {self.identity!r}")
        if not re.match(self.identities, identity, re.IGNORECASE):
            self.link.close()
            raise InstrumentError(
                f"{self.link.connection.address} is {identity[:80]!r}, not a {self.name}. "
                "Check the rig's address and driver."
            )
        self.identity = identity
        self._greet()
        return identity

    def close(self) -> None:
        self.link.close()

    @property
    def model(self) -> str:
        return self.identity.split(",")[1].strip()

    def send(self, *commands: Command, patience: float = 0) -> None:
        """Send commands, and raise whatever the instrument has to say against them."""
        if errors := self.errors(*commands, patience=patience):
            shown = "; ".join(part[:40] if isinstance(part, str) else "<data>" for part in commands[:16])
            raise InstrumentError(
                f"The {self.name} reports {'; '.join(errors[:3])} after {shown or 'a play'}."
            )

    def errors(self, *commands: Command, patience: float = 0) -> list[str]:
        """Send commands, then empty the error queue."""
        if len(commands) > 1 and self._takes_one_at_a_time:
            return [error for command in commands for error in self.errors(command, patience=patience)]
        errors: list[str] = []
        reply = self.link.ask(*commands, "SYST:ERR?", patience=patience)
        while self._floats(reply.partition(",")[0], "SYST:ERR?")[0] and len(errors) < _LONGEST_QUEUE:
            errors.append(reply)
            reply = self.link.ask("SYST:ERR?")
        return errors

    def ask_numbers(self, *commands: Command, count: int, **waiting: object) -> np.ndarray:
        reply = self.link.ask(*commands, size=16 * count, **waiting)  # type: ignore[arg-type]
        values = self._floats(reply, commands[-1])
        if len(values) != count:
            raise self.link.glitch(f"sent {len(values):,} values for {commands[-1]!s}, not {count:,}")
        return values

    def ask_number(self, *commands: Command) -> float:
        value = float(self.ask_numbers(*commands, count=1)[0])
        if not math.isfinite(value):
            raise self.link.glitch(f"answered {commands[-1]!s} with {value}")
        return value

    def ask_array(self, *commands: Command, dtype: str, count: int, **waiting: object) -> np.ndarray:
        """A binary block of exactly `count` values."""
        size = count * np.dtype(dtype).itemsize
        data = self.link.ask_block(*commands, size=size, **waiting)  # type: ignore[arg-type]
        if len(data) != size:
            raise self.link.glitch(
                f"sent {len(data):,} of {size:,} bytes for {', '.join(map(str, commands))}"
            )
        return np.frombuffer(data, dtype)

    def wait_until(self, done: Callable[[], object], patience: float, complaint: str) -> None:
        started = time.monotonic()
        while not done():
            waited = time.monotonic() - started
            if waited > patience + self.link.connection.timeout:
                raise self.link.glitch(complaint)
            self.halt.sleep(min(0.001 + waited / 20, 0.2))

    @property
    def _takes_one_at_a_time(self) -> bool:
        """A burst of commands can overflow the small buffer behind a serial port."""
        return self.link.is_serial

    def _identify(self) -> str:
        self.link.open()
        return self.link.ask("*IDN?", patience=self.slow_greeting * self.link.connection.timeout)

    def _greet(self) -> None:
        """Errors that an earlier user left in the queue are not this run's."""
        self.errors("*CLS")

    def _floats(self, reply: str, query: Command) -> np.ndarray:
        try:
            return np.array(reply.split(","), float)
        except ValueError:
            raise self.link.glitch(f"answered {query!s} with {reply[:40]!r}") from None
