"""Instruments that another library drives, such as PyMeasure or QCoDeS, in the roles that a run needs."""

import difflib
import inspect
import math
import struct
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc_drivers.interfaces import Digitiser, Glitch, Instrument, InstrumentError, Readings, Source
from physrc_drivers.readings import BadReading, NodeReader

# As in QCoDeS: called with no argument it reads a value from the instrument, and with one it sets it.
Parameter = Callable[..., Any]

# Whoever reports an exception can tell by this note that one of the user's functions raised it.
NO_RETRY = "Give this instrument a reconnect= function, and such an exception costs only one block."
# What a garbled reply raises, whose other half may still come, or a mistake in code, which will not pass.
LASTING_ERRORS = (
    ValueError,
    LookupError,
    struct.error,
    TypeError,
    AttributeError,
    NameError,
    ArithmeticError,
    AssertionError,
)
# Their links queue replies, and may fail at once between a question and its answer.
LINK_LIBRARIES = ("pyvisa", "pyvisa_py", "serial")
# A call that fails so many seconds later than the quickest one returned may have given up on a reply.
SHORTEST_TIMEOUT = 0.02
# About what a card's memory holds.
USUAL_MEMORY = 1_000_000
_STATES = {"0": False, "off": False, "false": False, "1": True, "on": True, "true": True}


def attribute(instrument: object, name: str) -> Parameter:
    """A property, as PyMeasure's instruments have them, in the form of a parameter.

    Parameters
    ----------
    instrument : object
        What has the property.
    name : str
        The property's name. One that does not exist is refused, since setting it would drive nothing.

    Returns
    -------
    callable
        Reads the property when called with no argument, and sets it when called with one.

    Examples
    --------
    >>> from types import SimpleNamespace
    >>> from physrc_drivers.adapters import attribute
    >>> attribute(SimpleNamespace(volts=0.5), "volts")()
    0.5
    """
    kind = type(instrument).__name__
    try:
        # A static look-up does not ask the instrument.
        found = inspect.getattr_static(instrument, name)
    except AttributeError:
        if not hasattr(instrument, name):
            close = difflib.get_close_matches(name, dir(instrument), 1)
            remedy = f"Did you mean {close[0]}?" if close else "Check its spelling."
            raise PhysrcError(f"{kind} has no attribute {name!r}. {remedy}") from None
        found = getattr(instrument, name)
    if callable(found) and not inspect.isdatadescriptor(found):
        raise PhysrcError(f"{kind}.{name} is a function, not a property. Pass it without attribute().")
    return lambda *value: setattr(instrument, name, *value) if value else getattr(instrument, name)


class _Custom(Instrument):
    def __init__(self, identity: str, reconnect: Callable[[], object] | None, **functions: object) -> None:
        for name, function in {"reconnect": reconnect, **functions}.items():
            if function is not None and not callable(function):
                raise PhysrcError(f"{name} must be a function, not {function!r:.40}. Pass it uncalled.")
        self.identity, self._reconnect = identity, reconnect
        self._was_opened = self._has_failed = False
        self._quickest = math.inf

    def open(self) -> str:
        was_opened, self._was_opened = self._was_opened, True
        if was_opened and self._reconnect:
            with self._exchange():
                self._reconnect()
            self._has_failed = False
        return self.identity

    def close(self) -> None:
        # The connection is the user's and stays open, so the next run replaces it only if it has failed.
        self._was_opened = self._has_failed

    @contextmanager
    def _exchange(self, duration: float = 0.0) -> Iterator[None]:
        """An exception is retried, unless a reply may still come: every later one would then be one behind.

        Only a new connection rules that out. `duration` is the time that the work itself must take.
        """
        due = time.perf_counter() + duration
        try:
            yield
        except PhysrcError:
            raise
        except Exception as error:
            self._has_failed = True
            usual = self._quickest if self._quickest < math.inf else 0.0
            has_waited = time.perf_counter() - due > usual + SHORTEST_TIMEOUT
            is_of_link = type(error).__module__.partition(".")[0] in LINK_LIBRARIES
            if self._reconnect is None and (has_waited or is_of_link or isinstance(error, LASTING_ERRORS)):
                error.add_note(NO_RETRY)
                raise
            cause = f"{type(error).__name__}: {error}".rstrip(".: ")
            raise Glitch(f"The instrument {self.identity!r} failed with {cause}.") from error
        self._quickest = min(self._quickest, max(time.perf_counter() - due, 0.0))

    def _nonsense(self, what: str, answer: object) -> InstrumentError:
        return self._bad_answer(f"{answer!r:.40} as {what}")

    def _bad_answer(self, description: object) -> InstrumentError:
        self._has_failed = True
        kind = Glitch if self._reconnect else InstrumentError
        return kind(f"The instrument {self.identity!r} gave {description}.")


class CustomSource(_Custom, Source):
    """A source made of functions, which physrc steps, ramps down and, where it can, reads back.

    Parameters
    ----------
    level : callable, optional
        Reads the output's level when called with no argument, and sets it when called with one.
        What it reads after each step is stored as the drive.
    output : callable, optional
        Likewise for whether the output is on, as True or False. Without it the source is left at zero.
    set_level : callable, optional
        Only sets the level: in place of `level`, or beside a `level` that only reads.
    reconnect : callable, optional
        Replaces the connection. With it, a timeout too costs one block instead of ending the run.
    resolution : float, optional
        The step between the levels that the source can give. Levels are rounded to it, and stored so.
    span : (float, float), optional
        The lowest and the highest level that it can give. A drive beyond them is refused.
    units : str
        Any. The rig's `limits.voltage` bounds a level in "V", `limits.current` one in "A", and
        `limits.level` one in any unit.
    name : str, optional
        Of its channel, where a list of sources makes an input with several.
    identity : str
        Stored with the run.

    Examples
    --------
    >>> from physrc_drivers.adapters import CustomSource
    >>> CustomSource(set_level=print, resolution=5 / 4096).has_switch
    False
    """

    def __init__(
        self,
        level: Parameter | None = None,
        output: Parameter | None = None,
        *,
        set_level: Callable[[float], object] | None = None,
        reconnect: Callable[[], object] | None = None,
        resolution: float | None = None,
        span: tuple[float, float] = (-np.inf, np.inf),
        units: str = "V",
        name: str | None = None,
        identity: str = "custom",
    ) -> None:
        super().__init__(identity, reconnect, level=level, output=output, set_level=set_level)
        if (write := level if set_level is None else set_level) is None:
            raise PhysrcError("A CustomSource needs a way to set its level. Give level or set_level.")
        if resolution is not None:
            check_number("resolution", resolution, 1e-30)
        self._read, self._write, self._output = level, write, output
        self.input_units, self.has_switch, self.resolution = str(units), output is not None, resolution or 0.0
        self.channel, self.span = name, span
        self._written: float | None = None

    def open(self) -> str:
        for name, getter, remedy in (
            ("level", self._read, "Pass a function that only sets as set_level=."),
            ("output", self._output, "Leave it out if the switch cannot be read."),
        ):
            if getter is not None and not _takes(getter, 0):
                raise InstrumentError(f"{name} must read when it is called with no argument. {remedy}")
        return super().open()

    def check(self, low: float, high: float, rate: float) -> None:
        if low < self.span[0] or high > self.span[1]:
            raise InstrumentError(
                f"stimulus.range makes a drive from {low:g} to {high:g}, and the source gives only "
                f"{self.span[0]:g} to {self.span[1]:g}. Narrow it, or add a stimulus.offset."
            )

    def prepare(self, reach: float) -> None:
        # A getter that fails does so before anything is driven.
        self.level()

    def level(self) -> float:
        if self._read is None:
            return self.rest if self._written is None else self._written
        with self._exchange():
            answer = self._read()
        try:
            return float(answer)
        except (TypeError, ValueError):
            raise self._nonsense("its level", answer) from None

    def set_level(self, level: float) -> float:
        with self._exchange():
            self._write(level)
        self._written = level
        return level

    def real_level(self, sent: float) -> float:
        return self.level()

    def is_on(self) -> bool:
        if self._output is None:
            return True
        with self._exchange():
            answer = self._output()
        text = (
            answer.decode("latin-1") if isinstance(answer, bytes) else str(getattr(answer, "value", answer))
        )
        if (state := _STATES.get(text.strip().lower().removeprefix("+").removesuffix(".0"))) is None:
            raise self._nonsense("the state of its output", answer)
        return state

    def switch(self, on: bool) -> None:
        if self._output is not None:
            with self._exchange():
                self._output(on)


class CustomDigitiser(_Custom, Digitiser):
    """A digitiser made of one function that returns every node, or of one function for each.

    Parameters
    ----------
    readings : callable, or mapping of str to callable
        One function may return a number, a list, an array, a frame, or a dict of numbers by name. Its first
        reading fixes the nodes, and if that is complex each value becomes two. A mapping gives each node's
        name, and a function that measures it.
    nodes : sequence of str, optional
        Names for the values of one function. By default they are its indices, such as `3_7` for a pixel.
    complex_readings : collection of str
        In a mapping, the readings that are complex. Each becomes two nodes, such as `z_real` and `z_imag`.
    reconnect : callable, optional
        Replaces the connection. With it, a timeout too costs one block instead of ending the run.
    units : str
        Of the readings.
    identity : str
        Stored with the run.

    Examples
    --------
    >>> from physrc_drivers.adapters import CustomDigitiser
    >>> CustomDigitiser({"z": lambda: 1 + 2j}, complex_readings=["z"]).nodes
    ['z_real', 'z_imag']
    >>> CustomDigitiser(lambda: [[1, 2], [3, 4]]).sample().tolist()
    [1.0, 2.0, 3.0, 4.0]
    """

    def __init__(
        self,
        readings: Callable[[], Any] | Mapping[str, Callable[[], complex]],
        *,
        nodes: Sequence[str] | None = None,
        complex_readings: Collection[str] = (),
        reconnect: Callable[[], object] | None = None,
        units: str = "V",
        identity: str = "custom",
    ) -> None:
        self.units = units
        self._complex = [complex_readings] if isinstance(complex_readings, str) else list(complex_readings)
        if not isinstance(readings, Mapping):
            super().__init__(identity, reconnect, readings=readings)
            if readings is None or self._complex:
                raise PhysrcError("Give a function as readings. complex_readings goes only with a dict.")
            self._read_all: Callable[[], Any] | None = readings
            self._reader = NodeReader(nodes)
            self.nodes = self._reader.nodes
            return
        if nodes is not None or not readings:
            raise PhysrcError("A dict of readings names its nodes itself. Give at least one, and no nodes=.")
        self._read_all, self._readers = None, {str(name): read for name, read in readings.items()}
        functions = {f"The reading {name!r}": read for name, read in self._readers.items()}
        super().__init__(identity, reconnect, **functions)
        for name in self._complex:
            check_choice("complex_readings", name, self._readers)
        self.nodes = [
            name + part
            for name in self._readers
            for part in (("_real", "_imag") if name in self._complex else ("",))
        ]

    def sample(self) -> np.ndarray:
        if self._read_all is None:
            return np.array([part for name in self._readers for part in self._parts(name)])
        with self._exchange():
            answer = self._read_all()
        try:
            return self._reader.read_one(answer)
        except BadReading as error:
            raise self._bad_answer(error) from None

    def _parts(self, name: str) -> list[float]:
        with self._exchange():
            answer = self._readers[name]()
        try:
            value = complex(np.nan, np.nan) if answer is None else complex(np.asarray(answer).item())
        except (TypeError, ValueError):
            raise self._nonsense(f"the reading {name!r}, which must be one number", answer) from None
        if name in self._complex:
            return [value.real, value.imag]
        if abs(value.imag) > 0:
            raise InstrumentError(
                f"The reading {name!r} is complex. Give complex_readings=[{name!r}] to store both its parts."
            )
        return [value.real]


class CustomPlay(_Custom, Digitiser):
    """A rig with a clock of its own, made of one function that plays levels and returns the nodes.

    Parameters
    ----------
    play : callable
        `play(levels, rate)` plays so many levels a second, and returns once it has, with a row of readings
        for each level. `levels` begins and ends at zero, and is (level, channel) for several channels.
    zero : callable, optional
        Sets every output to zero after a play that failed. By default two levels of zero are played.
    reconnect : callable, optional
        Replaces the connection. With it, a timeout too costs one block instead of ending the run.
    memory : int
        The most levels that one play can hold.
    nodes : sequence of str, optional
        Names for the readings.
    channels : sequence of str, optional
        Names for the input's channels.
    input_units : str or sequence of str
        Of the levels, or of each channel's. As for `CustomSource`, they decide which limit applies.
    units : str
        Of the readings.
    identity : str
        Stored with the run.

    Examples
    --------
    >>> import numpy as np
    >>> from physrc_drivers.adapters import CustomPlay
    >>> CustomPlay(lambda levels, rate: np.tanh(levels), memory=8192).memory
    8192
    """

    def __init__(
        self,
        play: Callable[[np.ndarray, float], Any],
        *,
        zero: Callable[[], object] | None = None,
        reconnect: Callable[[], object] | None = None,
        memory: int = USUAL_MEMORY,
        nodes: Sequence[str] | None = None,
        channels: Sequence[str] | None = None,
        input_units: str | Sequence[str] = "V",
        units: str = "V",
        identity: str = "custom",
    ) -> None:
        super().__init__(identity, reconnect, play=play, zero=zero)
        if not _takes(play, 2):
            raise PhysrcError("play is called as play(levels, rate). Let it take those two arguments.")
        check_number("memory", memory, 2, whole=True)
        self._play, self._zero, self.memory, self.units = play, zero, memory, units
        self._channels, self._input_units = channels, input_units
        self._reader = NodeReader(nodes)
        self.nodes = self._reader.nodes
        self._outputs: list[_PlayedOutput] = []
        self.rate, self.is_at_zero = 1.0, True

    def make_sources(self, count: int) -> list[Source]:
        """One for each of the input's channels, so that each has a guard of its own."""
        units = [self._input_units] * count if isinstance(self._input_units, str) else list(self._input_units)
        names = [None] * count if self._channels is None else list(self._channels)
        if not len(units) == len(names) == count:
            raise PhysrcError(
                f"stimulus.range gives {count} channels. Give as many in channels and in input_units."
            )
        self._outputs = [_PlayedOutput(self, *each) for each in zip(units, names, strict=True)]
        return list(self._outputs)

    def open(self) -> str:
        # Each of its outputs asks too, and one new connection serves them all.
        return super().open() if self._has_failed or not self._was_opened else self.identity

    def arm(self, levels: int, rate: float) -> None:
        self.rate = rate

    def fetch(self) -> Readings:
        levels = np.column_stack([output.levels for output in self._outputs])
        try:
            values = self._reader.read_rows(self._send(levels), len(levels))
        except BadReading as error:
            raise self._bad_answer(error) from None
        return Readings(values, np.zeros(len(levels), bool), np.arange(len(levels)) / self.rate)

    def return_to_zero(self) -> None:
        """A play that returned has ended at zero. Where one that failed has stopped cannot be known."""
        if self.is_at_zero:
            return
        if self._zero is None:
            self._send(np.zeros((2, len(self._outputs))))
        else:
            with self._exchange():
                self._zero()
        self.is_at_zero = True

    def _send(self, levels: np.ndarray) -> Any:
        self.is_at_zero = False
        with self._exchange(len(levels) / self.rate):
            answer = self._play(levels[:, 0] if levels.shape[1] == 1 else levels, self.rate)
        self.is_at_zero = True
        return answer


class _PlayedOutput(Source):
    """One channel of a `CustomPlay`. It only holds its levels: the play itself happens in `fetch`."""

    has_switch = False

    def __init__(self, rig: CustomPlay, units: str, name: str | None) -> None:
        self._rig, self.memory, self.input_units, self.channel = rig, rig.memory, str(units), name
        self.levels = np.zeros(0)

    def open(self) -> str:
        return self._rig.open()

    def level(self) -> float:
        return 0.0

    def set_level(self, level: float) -> float:
        self._rig.return_to_zero()
        return 0.0

    def is_on(self) -> bool:
        return True

    def switch(self, on: bool) -> None:
        pass

    def load(self, levels: np.ndarray, rate: float) -> np.ndarray:
        self.levels = levels
        return levels

    def play(self) -> None:
        pass


def _takes(function: Parameter, arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * arguments)
    except TypeError:
        return False
    except ValueError:
        # Some compiled functions do not say what they take.
        pass
    return True
