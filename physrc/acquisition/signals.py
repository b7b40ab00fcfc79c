"""Ctrl-C, SIGTERM and a closed terminal, as exceptions that leave time to make the device safe."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def raising_signals(should_raise: Callable[[], bool]) -> Iterator[None]:
    """While inside, each such signal raises if `should_raise` says so. If none has, it raises on leaving.

    A handler that the program set itself stays, and so does nohup's indifference to a closed terminal.
    """

    held: BaseException | None = None
    has_raised = False

    def handle(number: int, _: object) -> None:
        nonlocal held, has_raised
        held = KeyboardInterrupt() if number == signal.SIGINT else SystemExit(128 + number)
        if should_raise():
            has_raised = True
            raise held

    replaced = {}
    if threading.current_thread() is threading.main_thread():
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
            usual = [signal.SIG_DFL, signal.default_int_handler, *[signal.SIG_IGN] * (name != "SIGHUP")]
            if hasattr(signal, name) and signal.getsignal(number := getattr(signal, name)) in usual:
                replaced[number] = signal.signal(number, handle)
    try:
        yield
    finally:
        for number, handler in replaced.items():
            signal.signal(number, handler)
    # Otherwise a loop over runs would go on to drive the next.
    if held is not None and not has_raised:
        raise held
