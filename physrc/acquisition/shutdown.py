"""Making several outputs safe, through all the waits of a run's retries."""

import threading
from collections.abc import Sequence

from physrc_drivers.interfaces import Glitch
from physrc_drivers.safety import Guard, OutputMayBeOn

from physrc.core.messages import tell

# Windows ends a process 5 s after its console closes. The rest is for stopping a sweep, and the switch.
CLOSING_RAMP, CLOSING_WAIT = 2.5, 5.0
# More than an impatient person makes, and an end to a function that always exits.
MAX_INTERRUPTIONS = 10


def retry_wait(failures: int) -> float:
    """The seconds to wait after so many failures in a row."""
    return min(0.05 * 4 ** min(failures - 1, 9), 60)


def connect(guard: Guard, retries: int, give_up: threading.Event) -> str:
    """Open a source that may have been left on. Returns its identity."""
    failures = 0
    while True:
        try:
            return guard.source.open()
        except Glitch as glitch:
            failures += 1
            if failures > retries or give_up.wait(retry_wait(failures)):
                raise OutputMayBeOn(str(glitch)) from glitch


def shut_down(
    guards: Sequence[Guard], retries: int, give_up: threading.Event, *, after_error: bool = False
) -> list[Guard]:
    """Shut each down in turn. One that fails holds up no other. Returns those that were on.

    Setting `give_up` ends the waits between attempts, and shortens no attempt. An interruption, as from
    the program's own signal handler, is raised only once all are safe.
    """
    were_on, failures = [], 0
    interruptions: list[BaseException] = []

    def shut_one(guard: Guard) -> bool:
        for attempt in range(MAX_INTERRUPTIONS):
            try:
                return guard.shut_down(after_error=after_error or failures + attempt > 0)
            except (KeyboardInterrupt, SystemExit) as interruption:
                interruptions.append(interruption)
        raise OutputMayBeOn(f"The shutdown of the {guard.name} was interrupted again and again.")

    while True:
        failed: dict[Guard, OutputMayBeOn] = {}
        for guard in guards:
            try:
                were_on += [guard] * shut_one(guard)
            except OutputMayBeOn as error:
                failed[guard] = error
        if not failed:
            if failures:
                tell("The output is now confirmed safe.")
            if interruptions:
                raise interruptions[0]
            return were_on
        guards, failures, errors = list(failed), failures + 1, list(failed.values())
        whole = OutputMayBeOn(" ".join(dict.fromkeys(each.cause for each in errors)))
        if failures == 1 <= retries:
            give_up.clear()
            tell(f"{whole} physrc keeps trying; Ctrl-C gives up.")
        if failures > retries or give_up.wait(retry_wait(failures)):
            raise whole from errors[0].__cause__


def hurry(guards: Sequence[Guard], seconds: float) -> None:
    """Share out the time that is left among ramps that come one after another."""
    for place, guard in enumerate(guards, 1):
        guard.hurry(seconds * place / len(guards))
