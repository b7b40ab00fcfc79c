"""One connection through pyvisa, with real deadlines. After any fault it is thrown away, never reused."""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar, cast

import pyvisa
from pyvisa.constants import BufferOperation, ControlFlow, Parity, ResourceAttribute, StatusCode

from physrc_drivers.interfaces import Glitch, Halt, InstrumentError
from physrc_drivers.settings import SIMULATED, Connection, is_placeholder

Command = str | bytes
T = TypeVar("T")

# A transfer slower than this, in bytes a second, counts as stalled.
SLOWEST_TRANSFER = 100_000
# A pending read holds a GPIB bus or a gateway, and nothing can be stopped meanwhile. So a long wait is made
# of reads of this many seconds. A serial line that is silent for as long has nothing more to say.
SHORT_READ = 0.3
LINE_ENDS = b"\r\n"


class Link:
    """Every exchange ends in a query, so an instrument has always acted by the time a call returns."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        # What ends each command, and whether commands may share a packet on a socket.
        self.ending, self.joins_commands = connection.terminator.encode(), True
        self._resource: Any = None
        self._worker: threading.Thread | None = None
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
        self._worker = threading.Thread(target=_work_through, args=[self._jobs], daemon=True)
        self._worker.start()
        self._resource = self._within(
            self.connection.timeout, "the connection", lambda: self._connect(manager)
        )

    def close(self) -> None:
        self._jobs.put(None)
        resource, self._resource = self._resource, None
        if resource is not None:
            if self._worker is not None and not self.is_socket:
                # Closing is itself an exchange here, and must not cross a short read.
                self._worker.join(3 * SHORT_READ)
            with suppress(Exception):
                resource.close()

    def ask(self, *commands: Command, size: int = 0, patience: float = 0, halt: Halt | None = None) -> str:
        """Send commands, the last of them a query, and return its reply.

        The deadline allows for a reply of `size` bytes, and for `patience` seconds of work before it.
        """
        end = self.connection.terminator
        reply = self._exchange(commands, self._read_line, size, patience, halt)
        if self.is_socket and not reply.endswith(end[-1].encode()):
            raise self.glitch(f"sent an unfinished reply to {_shown(commands)}")
        return reply.decode("latin-1").strip()

    def ask_block(
        self, *commands: Command, size: int, trailer: int = 1, patience: float = 0, halt: Halt | None = None
    ) -> bytes:
        """Like `ask`, for a binary block of at most `size` bytes. A block with no length has exactly `size`.

        `trailer` is how many bytes this instrument sends after a block.
        """

        def read(resource: Any, first: bytes) -> bytes:
            resource.set_visa_attribute(ResourceAttribute.termchar_enabled, False)
            mark = first + resource.read_bytes(2 - len(first))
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

    def interrupt(self, signal: bytes) -> None:
        """Send a break character down a serial line, and discard whatever comes until the line is silent."""
        resource = self._resource

        def work() -> bool:
            resource.timeout = 1000 * SHORT_READ
            resource.write_raw(signal)
            while self._resource is resource and _byte_if_any(resource):
                pass
            return True

        self._within(self.connection.timeout + SHORT_READ, "a break character", work)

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
            resource.data_bits = self.connection.data_bits
            resource.parity = Parity[self.connection.parity]
            resource.flow_control = ControlFlow[self.connection.flow_control]
            resource.flush(BufferOperation.discard_read_buffer)
        elif not self.is_socket:
            # Not every transport has a device clear. On a dropped socket it would never return.
            with suppress(pyvisa.VisaIOError, NotImplementedError):
                resource.clear()
        return resource

    def _exchange(
        self,
        commands: Sequence[Command],
        read: Callable[[Any, bytes], bytes],
        size: int,
        patience: float,
        halt: Halt | None,
    ) -> bytes:
        resource = self._resource
        if resource is None:
            raise self.glitch("is not connected")
        messages = [(part.encode() if isinstance(part, str) else part) + self.ending for part in commands]
        speed = self.connection.baud_rate / 20 if self.is_serial else SLOWEST_TRANSFER
        seconds = self.connection.timeout + patience + (size + sum(map(len, messages))) / speed

        def work() -> bytes:
            resource.timeout = 1000 * seconds
            # On a socket, a second small write would wait 40 ms for the first to be acknowledged.
            for message in [b"".join(messages)] if self.is_socket and self.joins_commands else messages:
                resource.write_raw(message)
            first = b""
            if self.is_serial or (halt is not None and not self.is_socket):
                resource.timeout = 1000 * SHORT_READ
                # The second character of the last reply's line end may still be there.
                while (first := self._next_byte(resource)) in LINE_ENDS:
                    pass
                resource.timeout = 1000 * seconds
            return read(resource, first)

        return self._within(seconds, _shown(commands), work, halt)

    def _read_line(self, resource: Any, first: bytes) -> bytes:
        """On RS-232 the ending is chosen on the instrument's panel, so any is taken."""
        if not self.is_serial:
            return first + resource.read_raw()
        resource.timeout, line = 1000 * SHORT_READ, bytearray(first)
        while (byte := self._next_byte(resource)) not in LINE_ENDS:
            line += byte
        return bytes(line)

    def _next_byte(self, resource: Any) -> bytes:
        """Wait until the link is closed. A read of one byte loses nothing when it times out."""
        while self._resource is resource:
            if byte := _byte_if_any(resource):
                return byte
        raise ConnectionAbortedError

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


def _byte_if_any(resource: Any) -> bytes:
    try:
        return resource.read_bytes(1)
    except pyvisa.VisaIOError as error:
        if error.error_code != StatusCode.error_timeout:
            raise
        return b""


def _shown(commands: Sequence[Command]) -> str:
    return str(commands[-1])[:60]


def _reason(error: BaseException) -> str:
    return " ".join(str(getattr(error, "strerror", None) or error).split()).rstrip(".")[:200]
