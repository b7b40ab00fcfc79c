"""Ending a command promptly and cleanly on Ctrl-C, SIGTERM or a closed terminal."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from physrc.core.locks import release_claims

UNWINDING_SECONDS = 1.5
INTERRUPTED = "Interrupted."


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Inside, each such signal raises, and ends the process soon after. Never drive a device inside.

    The exception alone is not enough: one that lands in xarray's file lock leaves it held for ever.
    """

    def handle(number: int, _: object) -> None:
        timer = threading.Timer(UNWINDING_SECONDS, _exit, [number])
        timer.daemon = True
        timer.start()
        raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)

    replaced = {}
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            number = getattr(signal, name, None)
            # One that is ignored, as under nohup, stays so.
            if number and signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                replaced[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)


def _exit(number: int) -> None:
    release_claims()
    if number == signal.SIGINT:
        with suppress(OSError):
            os.write(2, f"\nphysrc: {INTERRUPTED}\n".encode())
    os._exit(128 + number)
