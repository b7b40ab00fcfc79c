"""A loopback server that plays one side of a written conversation, and knows nothing else."""

import socket
import threading
from contextlib import contextmanager, suppress

from physrc_drivers.interfaces import Halt
from physrc_drivers.settings import Limits

NO_ERROR = ("SYST:ERR?", '+0,"No error"')


def said(*commands):
    """Commands that get no reply, followed by a look at an empty error queue."""
    return [*commands, NO_ERROR]


def greeting(identity):
    return [("*IDN?", identity), *said("*CLS")]


def as_bytes(text):
    return text if isinstance(text, bytes) else text.encode() + b"\n"


@contextmanager
def listening(serve):
    """Yield the VISA address of a server that calls `serve` with each connection."""
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def answer(connection):
            with suppress(OSError), connection:
                serve(connection)

        def accept():
            with suppress(OSError):
                while True:
                    threading.Thread(target=answer, args=[listener.accept()[0]], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        yield f"TCPIP::127.0.0.1::{listener.getsockname()[1]}::SOCKET"
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)


@contextmanager
def conversation(driver, lines, **settings):
    """Yield an open driver. Each line is a command, or a (command, reply), and all must be said, in order."""
    remaining, wrong = list(lines), []

    def serve(connection):
        incoming = connection.makefile("rb")
        while remaining:
            command, reply = remaining[0] if isinstance(remaining[0], tuple) else (remaining[0], b"")
            heard = incoming.read(len(command)) if isinstance(command, bytes) else incoming.readline()
            if heard != as_bytes(command):
                wrong.extend([f"expected {command!r}, heard {heard!r}"] if heard else [])
                return
            remaining.pop(0)
            connection.sendall(as_bytes(reply))
        wrong.extend(filter(None, [incoming.readline()]))

    with listening(serve) as address:
        instrument = driver(driver.Settings(address=address, timeout=2, **settings))
        instrument.halt, instrument.limits = Halt(), Limits(voltage=2, current=1e-3, ramp=0)
        try:
            instrument.open()
            yield instrument
        finally:
            instrument.link.close()
            assert not wrong
    assert not remaining
