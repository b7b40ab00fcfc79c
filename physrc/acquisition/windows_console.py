"""What a run needs of Windows: time to ramp down when its console closes, and a fine clock for its waits."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# The console was closed, the user logs off, the computer shuts down.
ENDING_EVENTS = (2, 5, 6)


@contextmanager
def holding_console(before_end: Callable[[], object]) -> Iterator[None]:
    """While inside, Windows ends the process only once `before_end` has returned, or after about 5 s.

    A signal handler cannot do this: Python only notes the signal, and Windows takes that as leave to go on.
    """
    if sys.platform != "win32":
        yield
        return

    def handle(event: int) -> bool:
        if event in ENDING_EVENTS:
            before_end()
        return event in ENDING_EVENTS

    handler = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_ulong)(handle)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
    # Python's threads otherwise hand over to each other only every 15.6 ms.
    ctypes.windll.winmm.timeBeginPeriod(1)
    try:
        yield
    finally:
        ctypes.windll.winmm.timeEndPeriod(1)
        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
