"""Instruments that another library drives, such as PyMeasure or QCoDeS, as a source or a digitiser."""

import difflib
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from physrc.core.errors import PhysrcError, check_choice, check_number
from physrc_drivers.interfaces import Digitiser, Glitch, Instrument, InstrumentError, Source

# As in QCoDeS: called with no argument it reads a value from the instrument, and with one it sets it.
Parameter = Callable[..., Any]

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
        self._identity, self._reconnect, self._was_opened = identity, reconnect, False

    def open(self) -> str:
        was_opened, self._was_opened = self._was_opened, True
        if was_opened and self._reconnect:
            with self._exchange():
                self._reconnect()
        return self._identity

    @contextmanager
    def _exchange(self) -> Iterator[None]:
        """Only a new connection makes it safe to go on: on the old one, every reply may be one behind."""
        try:
            yield
        except Exception as error:
            if self._reconnect is None or isinstance(error, PhysrcError):
                raise
            cause = f"{type(error).__name__}: {error}".rstrip(".: ")
            raise Glitch(f"The instrument {self._identity!r} failed with {cause}.") from error

    def _nonsense(self, what: str, answer: object) -> InstrumentError:
        kind = Glitch if self._reconnect else InstrumentError
        return kind(f"The instrument {self._identity!r} gave {answer!r:.40} as {what}.")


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
        Replaces the connection. With it, an exception costs one block instead of ending the run.
    resolution : float, optional
        The step between the levels that the source can give. Levels are rounded to it, and stored so.
    units : {"V", "A"}
        It decides which of the rig's limits bounds the level.
    identity : str
        Stored with the run.

    Examples
    --------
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
        units: str = "V",
        identity: str = "custom",
    ) -> None:
        super().__init__(identity, reconnect, level=level, output=output, set_level=set_level)
        check_choice("units", units, ("V", "A"))
        if (write := level if set_level is None else set_level) is None:
            raise PhysrcError("A CustomSource needs a way to set its level. Give level or set_level.")
        if resolution is not None:
            check_number("resolution", resolution, 1e-30)
        self._read, self._write, self._output = level, write, output
        self.input_units, self.has_switch, self.resolution = units, output is not None, resolution or 0.0
        self._written = 0.0

    def open(self) -> str:
        for name, getter, remedy in (
            ("level", self._read, "Pass a function that only sets as set_level=."),
            ("output", self._output, "Leave it out if the switch cannot be read."),
        ):
            if getter is not None and _needs_an_argument(getter):
                raise InstrumentError(f"{name} must read when it is called with no argument. {remedy}")
        return super().open()

    def prepare(self, reach: float) -> None:
        # A getter that fails does so before anything is driven.
        self.level()

    def level(self) -> float:
        if self._read is None:
            return self._written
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
    """A digitiser made of one reading function for each node.

    Parameters
    ----------
    readings : mapping of str to callable
        Each node's name, and a function that measures it.
    complex_readings : collection of str
        The readings that are complex. Each becomes two nodes, such as `z_real` and `z_imag`.
    reconnect : callable, optional
        Replaces the connection. With it, an exception costs one block instead of ending the run.
    units : str
        Of the readings.
    identity : str
        Stored with the run.

    Examples
    --------
    >>> CustomDigitiser({"z": lambda: 1 + 2j}, complex_readings=["z"]).nodes
    ['z_real', 'z_imag']
    """

    def __init__(
        self,
        readings: Mapping[str, Callable[[], complex]],
        *,
        complex_readings: Collection[str] = (),
        reconnect: Callable[[], object] | None = None,
        units: str = "V",
        identity: str = "custom",
    ) -> None:
        self._readers = {str(name): read for name, read in readings.items()}
        functions = {f"The reading {name!r}": read for name, read in self._readers.items()}
        super().__init__(identity, reconnect, **functions)
        self._complex = [complex_readings] if isinstance(complex_readings, str) else list(complex_readings)
        for name in self._complex:
            check_choice("complex_readings", name, self._readers)
        self.units = units
        self.nodes = [
            name + part
            for name in self._readers
            for part in (("_real", "_imag") if name in self._complex else ("",))
        ]

    def sample(self) -> np.ndarray:
        return np.array([part for name in self._readers for part in self._parts(name)])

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


def _needs_an_argument(function: Parameter) -> bool:
    try:
        inspect.signature(function).bind()
    except TypeError:
        return True
    except ValueError:
        # Some compiled functions do not say what they take.
        pass
    return False
