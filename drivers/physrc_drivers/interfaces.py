"""The two roles that an instrument can play: a source drives the device, and a digitiser reads its nodes."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from physrc.core.errors import PhysrcError
from physrc_drivers.settings import Limits

# Windows wakes a waiting thread only every 15.6 ms. `time.sleep` is finer there, but cannot be interrupted.
WAIT_TICK = 0.02


class InstrumentError(PhysrcError):
    """An instrument refused something, or is not what the rig says. Trying again would not help."""


class Glitch(InstrumentError):
    """An exchange or a capture went wrong. Its block is lost, but a new connection may well work."""


class Halted(Exception):
    """The run was told to stop while it waited."""


class Halt(threading.Event):
    """Set to stop a run. Every long wait goes through it, and no step of a shutdown does."""

    def sleep(self, seconds: float) -> None:
        end = time.perf_counter() + seconds
        if self.wait(max(seconds - WAIT_TICK, 0)):
            raise Halted
        if (left := end - time.perf_counter()) > 0:
            time.sleep(left)


@dataclass(frozen=True)
class Output:
    """A live output as its instrument describes it, and the way to turn it down."""

    peak: float  # the largest size that it reaches
    units: str
    scale: Callable[[float], object]  # sets it to a share, from 1 to 0, of what `peak` describes


@dataclass(frozen=True)
class Readings:
    """One reading of every node for each level that was played."""

    values: np.ndarray  # (level, node)
    limited: np.ndarray  # (level,): the source was in compliance
    times: np.ndarray  # (level,), in seconds from the first


@dataclass(frozen=True)
class Trace:
    """The nodes, sampled on the digitiser's own clock."""

    values: np.ndarray  # (sample, node), NaN for a missing value
    clipped: np.ndarray  # (sample, node)
    start: float  # the first sample's time, in seconds after the trigger
    interval: float
    delay: float = 0.0  # seconds by which the nodes trail the measured drive or, without one, the trigger
    guard: float = 0.25  # the share of each level that is left to settle
    shares_clock: bool = False  # its clock is locked to the source's
    drive: np.ndarray | None = None  # (sample,): the source's output as measured


class Instrument:
    """What both roles share. A run sets `halt` and `limits` before it calls anything else."""

    halt: Halt
    limits: Limits
    # How many levels it can play or record in one go, on its own clock. At 0, physrc steps it.
    memory = 0

    def open(self) -> str:
        """Connect, or replace the connection, and change nothing. Returns the identity."""
        return type(self).__name__

    def prepare(self, reach: float) -> None:
        """Set up for a drive that stays within ±`reach`. Every output is off."""

    def close(self) -> None:
        """Let the connection go."""


class Source(Instrument, ABC):
    """Drives the device. The four abstract methods are all that stepping and a safe shutdown need."""

    input_units = "V"
    # Its name, where it is one of an input's several channels.
    channel: str | None = None
    # Whether the device moves only when it is given a level, so that a pause interrupts nothing.
    timeless = False
    # By how much the device's drive would exceed the levels if the load were not what the rig says.
    worst_gain = 1.0
    # Without a switch, an output is safe once it is at zero.
    has_switch = True
    # The step between the levels that it can give, where physrc is to round to it.
    resolution = 0.0
    # The lowest and the highest level that it can give, where no setting of its own says so.
    span = (-np.inf, np.inf)
    # The level at which its guard leaves it. Only a knob may have another than zero.
    rest = 0.0

    @property
    def level_units(self) -> str:
        """Of `level` and `set_level` now. An instrument may be found sourcing another quantity."""
        return self.input_units

    @abstractmethod
    def level(self) -> float:
        """The level that the instrument is set to, asked of the instrument."""

    @abstractmethod
    def set_level(self, level: float) -> float:
        """Go to a level. Returns the value really sent."""

    @abstractmethod
    def is_on(self) -> bool:
        """Whether the output is on, asked of the instrument."""

    @abstractmethod
    def switch(self, on: bool) -> None:
        """Switch the output."""

    def real_level(self, sent: float) -> float:
        """The level to store, once `set_level` has returned `sent`. No ramp waits for this."""
        return sent

    def check(self, low: float, high: float, rate: float) -> None:
        """Refuse, without sending anything, levels or a rate of levels that it cannot play safely."""

    def protection(self) -> str:
        """One sentence for the plan, on what keeps the device within its other limit."""
        return "physrc checks the levels that it sends. Set the instrument's own compliance yourself."

    def at_limit(self) -> bool:
        """Whether it is in compliance now."""
        return False

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        """With `memory`: take levels that begin and end at zero. Returns the values really sent."""
        raise NotImplementedError

    def play(self) -> None:
        """With `memory`: start playing the loaded levels once, and do not wait."""
        raise NotImplementedError

    def finish(self) -> None:
        """With `memory`: confirm that the play, now recorded, has ended."""

    def abort(self) -> None:
        """Stop any sweep without a jump. `level` then says where it stopped, and `set_level` moves on."""

    def live_outputs(self) -> list[Output]:
        """What is to be ramped down where physrc cannot know the level. It changes no level itself."""
        level = self.level()
        return [Output(abs(level), self.level_units, lambda share: self.set_level(share * level))]


class Digitiser(Instrument):
    """Reads the nodes: with `sample` when it is stepped, or with `arm` and `fetch` when it has `memory`."""

    # Empty until the first reading, where only that can tell.
    nodes: Sequence[str]
    units = "V"
    measures_drive = False
    # Which nodes of the latest `sample` were at the end of the instrument's range.
    clipped: np.ndarray | bool = False

    def sample(self) -> np.ndarray:
        """One reading of every node, now."""
        raise NotImplementedError

    def arm(self, levels: int, rate: float) -> None:
        """Get ready to record so many levels. Return only once a trigger would be seen."""

    def fetch(self) -> Readings | Trace:
        """Wait for the play to end, and return what was recorded."""
        raise NotImplementedError
