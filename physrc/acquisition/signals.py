"""Ctrl-C, SIGTERM and a closed terminal, as exceptions that leave time to make the device safe."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from physrc.core.signals import ENDING_SIGNALS, exception_for, handling_signals

SIGNALS = (*ENDING_SIGNALS, "SIGQUIT")


@contextmanager
def raising_signals(should_raise: Callable[[], bool]) -> Iterator[None]:
    """While inside, each such signal raises if `should_raise` says so. If none has, it raises on leaving.

    A handler that the program set itself stays, and so does nohup's indifference to a closed terminal.
    """

    held: BaseException | None = None
    has_raised = False

    def handle(number: int) -> None:
        nonlocal held, has_raised
        held = exception_for(number)
        if should_raise():
            has_raised = True
            raise held

    with handling_signals(handle, SIGNALS, even_if_ignored=set(SIGNALS) - {"SIGHUP"}):
        yield
    # Otherwise a loop over runs would go on to drive the next.
    if held is not None and not has_raised:
        raise held
