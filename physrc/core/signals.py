"""Taking over Ctrl-C, SIGTERM and a closed terminal for a while."""

import signal
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def handling_signals(
    handle: Callable[[int], None], names: Collection[str], *, even_if_ignored: Collection[str] = ()
) -> Iterator[None]:
    """Inside, `handle` gets those of the signals that exist here and that the program has left alone."""
    replaced = {}
    if threading.current_thread() is threading.main_thread():
        for name in names:
            usual = [
                signal.SIG_DFL,
                signal.default_int_handler,
                *[signal.SIG_IGN] * (name in even_if_ignored),
            ]
            if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) in usual:
                replaced[number] = signal.signal(number, lambda caught, _: handle(caught))
    try:
        yield
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)


def exception_for(number: int) -> BaseException:
    return KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
