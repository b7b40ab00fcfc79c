"""One connection through pyvisa, with real deadlines. After any fault it is thrown away, never reused."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

import pyvisa
from pyvisa.constants import BufferOperation, ResourceAttribute, StatusCode

from physrc_drivers.interfaces import Glitch, Halt, InstrumentError
from physrc_drivers.settings import SIMULATED, Connection, is_placeholder

Command = str | bytes
T = TypeVar("T")

# A transfer slower than this, in bytes a second, counts as stalled.
SLOWEST_TRANSFER = 100_000


class Link:
    """Every exchange ends in a query, so an instrument has always acted by the time a call returns."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        self._resource: Any = None
        self._jobs: SimpleQueue[Any] = SimpleQueue()

    @property
    def is_serial(self) -> bool:
        return self.connection.address.upper().startswith("ASRL")

    @property
    def is_socket(self) -> bool:
        return self.connection.address.upper().endswith("SOCKET")

    def open(self) -> None:
        self.close()
        address = self.connection.address
        if address == SIMULATED or is_placeholder(address):
            raise InstrumentError(f"The address of the {self.name} is a placeholder. Give its VISA address.")
        try:
            manager = pyvisa.ResourceManager(self.connection.library)
        except (OSError, ValueError) as error:
            raise InstrumentError(
                f"Cannot load the VISA library {self.connection.library!r}: {_reason(error)}. "
                "Install it, or leave `library` out to use pyvisa-py."
            ) from error
        self._jobs = SimpleQueue()
        threading.Thread(target=_work_through, args=[self._jobs], daemon=True).start()
        self._resource = self._within(
            self.connection.timeout, "the connection", lambda: self._connect(manager)
        )

    def close(self) -> None:
        self._jobs.put(None)
        resource, self._resource = self._resource, None
        if resource is not None:
            with suppress(Exception):
                resource.close()

    def ask(self, *commands: Command, size: int = 0, patience: float = 0, halt: Halt | None = None) -> str:
        """Send commands, the last of them a query, and return its reply.

        The deadline allows for a reply of `size` bytes, and for `patience` seconds of work before it.
        """
        end = self.connection.terminator
        reply = self._exchange(commands, lambda resource: resource.read_raw(), size, patience, halt)
        if self.is_socket and not reply.endswith(end[-1].encode()):
            raise self.glitch(f"sent an unfinished reply to {_shown(commands)}")
        return reply.decode("latin-1").strip()

    def ask_block(
        self, *commands: Command, size: int, trailer: int = 1, patience: float = 0, halt: Halt | None = None
    ) -> bytes:
        """Like `ask`, for a binary block of at most `size` bytes. A block with no length has exactly `size`.

        `trailer` is how many bytes this instrument sends after a block.
        """

        def read(resource: Any) -> bytes:
            resource.set_visa_attribute(ResourceAttribute.termchar_enabled, False)
            mark = resource.read_bytes(2)
            if mark[:1] != b"#":
                raise ValueError(f"a block cannot begin with {mark!r}")
            digits = int(mark[1:], 16)
            length = int(resource.read_bytes(digits)) if digits else size
            if not 0 <= length <= size:
                raise ValueError(f"a block of {length:,} bytes, where at most {size:,} were due")
            data = resource.read_bytes(length + trailer, chunk_size=1 << 16)
            if data[length:].strip():
                raise ValueError("the block is longer than it said")
            resource.set_visa_attribute(ResourceAttribute.termchar_enabled, True)
            return data[:length]

        return self._exchange(commands, read, size, patience, halt)

    def glitch(self, what: str) -> Glitch:
        """Give the connection up, since a late reply would answer the next query, and say why."""
        self.close()
        return Glitch(f"The {self.name} at {self.connection.address} {what}.")

    def _connect(self, manager: pyvisa.ResourceManager) -> Any:
        resource: Any = manager.open_resource(
            self.connection.address, open_timeout=round(1000 * self.connection.timeout)
        )
        resource.read_termination = self.connection.terminator
        if self.is_serial:
            resource.baud_rate = self.connection.baud_rate
            resource.flush(BufferOperation.discard_read_buffer)
        elif not self.is_socket:
            # Not every transport has a device clear. On a dropped socket it would never return.
            with suppress(pyvisa.VisaIOError, NotImplementedError):
                resource.clear()
        return resource

    def _exchange(
        self,
        commands: Sequence[Command],
        read: Callable[[Any], bytes],
        size: int,
        patience: float,
        halt: Halt | None,
    ) -> bytes:
        resource = self._resource
        if resource is None:
            raise self.glitch("is not connected")
        end = self.connection.terminator.encode()
        messages = [(part.encode() if isinstance(part, str) else part) + end for part in commands]
        speed = self.connection.baud_rate / 20 if self.is_serial else SLOWEST_TRANSFER
        seconds = self.connection.timeout + patience + (size + sum(map(len, messages))) / speed

        def work() -> bytes:
            resource.timeout = 1000 * seconds
            # On a socket, a second small write would wait 40 ms for the first to be acknowledged.
            for message in [b"".join(messages)] if self.is_socket else messages:
                resource.write_raw(message)
            return read(resource)

        return self._within(seconds, _shown(commands), work, halt)

    def _within(self, seconds: float, what: str, work: Callable[[], T], halt: Halt | None = None) -> T:
        """VISA's timeout stops neither a trickling reply nor a blocked write, so a thread does the work."""
        deadline = time.monotonic() + seconds
        outcomes: SimpleQueue[Any] = SimpleQueue()
        self._jobs.put((work, outcomes))
        outcome, error = None, None
        try:
            while outcome is None and error is None:
                try:
                    outcome, error = outcomes.get(timeout=0.05)
                except Empty:
                    error = TimeoutError() if time.monotonic() > deadline else None
                    if halt is not None:
                        halt.sleep(0)
        except BaseException:
            self.close()
            raise
        if isinstance(error, TimeoutError) or getattr(error, "error_code", 0) == StatusCode.error_timeout:
            raise self.glitch(f"did not answer {what} within {seconds:.3g} s")
        if error is not None:
            raise self.glitch(f"failed on {what}: {_reason(error)}") from error
        return cast(T, outcome)


def _work_through(jobs: SimpleQueue[Any]) -> None:
    for work, outcomes in iter(jobs.get, None):
        try:
            outcomes.put((work(), None))
        except Exception as error:
            outcomes.put((None, error))


def _shown(commands: Sequence[Command]) -> str:
    return str(commands[-1])[:60]


def _reason(error: BaseException) -> str:
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")[:200]
