"""Ending a command promptly and cleanly on Ctrl-C, SIGTERM or a closed terminal."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from physrc.core.locks import release_claims
from physrc.core.signals import ENDING_SIGNALS, exception_for, handling_signals

UNWINDING_SECONDS = 1.5
INTERRUPTED = "Interrupted."


@contextmanager
def ending_on_signals() -> Iterator[None]:
    """Inside, each such signal raises, and ends the process soon after. Never drive a device inside.

    The exception alone is not enough: one that lands in xarray's file lock leaves it held for ever.
    """

    def handle(number: int) -> None:
        timer = threading.Timer(UNWINDING_SECONDS, _exit, [number])
        timer.daemon = True
        timer.start()
        raise exception_for(number)

    with handling_signals(handle, ENDING_SIGNALS):
        yield


def _exit(number: int) -> None:
    release_claims()
    if number == signal.SIGINT:
        with suppress(OSError):
            os.write(2, f"\nphysrc: {INTERRUPTED}\n".encode())
    os._exit(128 + number)
