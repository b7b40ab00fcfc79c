"""Instruments that another library drives, such as PyMeasure or QCoDeS, as a source or a digitiser."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from physrc.core.errors import check_choice
from physrc_drivers.interfaces import Digitiser, Source

# As in QCoDeS: called with no argument it reads a value from the instrument, and with one it sets it.
Parameter = Callable[..., Any]


def attribute(instrument: object, name: str) -> Parameter:
    """A property, as PyMeasure's instruments have them, in the form of a parameter.

    Parameters
    ----------
    instrument, name
        The object, and the name of its property.
    """
    return lambda *value: setattr(instrument, name, *value) if value else getattr(instrument, name)


class CustomSource(Source):
    """A source made of two parameters, which physrc steps, ramps down and reads back.

    Parameters
    ----------
    level
        Reads and sets the output's level.
    output
        Reads and sets whether the output is on, as True or False.
    units
        "V" or "A". It decides which of the rig's limits bounds the level.
    identity
        Stored with the run.
    """

    def __init__(
        self, level: Parameter, output: Parameter, *, units: str = "V", identity: str = "custom"
    ) -> None:
        check_choice("units", units, ("V", "A"))
        self._level, self._output, self.input_units, self._identity = level, output, units, identity

    def open(self) -> str:
        return self._identity

    def level(self) -> float:
        return float(self._level())

    def set_level(self, level: float) -> float:
        self._level(level)
        return level

    def is_on(self) -> bool:
        state = self._output()
        return state.strip().lower() not in ("0", "off", "false") if isinstance(state, str) else bool(state)

    def switch(self, on: bool) -> None:
        self._output(on)


class CustomDigitiser(Digitiser):
    """A digitiser made of one reading function for each node.

    Parameters
    ----------
    readings
        Each node's name, and a function that measures it.
    units
        Of the readings.
    identity
        Stored with the run.
    """

    def __init__(
        self, readings: Mapping[str, Callable[[], float]], *, units: str = "V", identity: str = "custom"
    ) -> None:
        self.nodes, self._readers = list(map(str, readings)), list(readings.values())
        self.units, self._identity = units, identity

    def open(self) -> str:
        return self._identity

    def sample(self) -> np.ndarray:
        return np.array([read() for read in self._readers], float)
