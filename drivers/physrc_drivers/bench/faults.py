"""Things that go wrong on a bench, on demand."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from physrc_drivers.settings import RigTable

Kind = Literal[
    # Of the connection, at a message that holds `command`.
    "drop",
    "late",
    "trickle",
    "cut",
    # Of a capture or a sweep.
    "short",
    "empty",
    "zero_step",
    "screen",
    "no_trigger",
    "overflow",
    "stale",
    # Of a source.
    "live",
    "stuck_on",
    "tsp",
]


class Fault(RigTable):
    """Lets `after` chances pass, then strikes `times` times. A late or trickling reply takes `seconds`."""

    kind: Kind
    instrument: str = ""
    command: str = ""
    after: int = Field(default=0, ge=0)
    times: int = Field(default=1, ge=1)
    seconds: float = Field(default=15.0, ge=0, le=3600)


class Faults:
    """A bench's faults, and how often each has had its chance and struck."""

    def __init__(self, faults: Sequence[Fault] = ()) -> None:
        self.faults = list(faults)
        self.struck: Counter[str] = Counter()
        self._chances: Counter[int] = Counter()

    def strike(self, kind: Kind, instrument: str, message: str = "") -> Fault | None:
        """The fault that strikes at this chance, if any does."""
        for index, fault in enumerate(self.faults):
            if (
                fault.kind == kind
                and fault.instrument in ("", instrument)
                and fault.command.upper() in message
            ):
                self._chances[index] += 1
                if fault.after < self._chances[index] <= fault.after + fault.times:
                    self.struck[kind] += 1
                    return fault
        return None
