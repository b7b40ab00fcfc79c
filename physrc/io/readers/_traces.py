"""Evenly sampled traces, as instruments store them, gathered into channels."""

import math
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.recording import real_array
from physrc.core.units import plain_unit, seconds_in
from physrc.io.channel import Channel, as_dataset


class StoredTrace(NamedTuple):
    """One channel: (time,), or (repeat, time) for segments. Without a `step` it has no time base."""

    name: str
    values: np.ndarray
    units: str = ""
    start: float = 0.0
    step: float | None = None
    step_units: str = "s"


def from_traces(traces: Iterable[StoredTrace]) -> xr.Dataset:
    """Traces of one length and time base share a dimension: `time`, then `time_2` and so on."""
    times = cache(_times)
    channels = []
    for name, values, units, start, step, step_units in traces:
        if not values.size:
            raise PhysrcError(f"the trace {name} has no samples. Save it again after a trigger.")
        # A spectrum saved by a scope has a step too, in hertz.
        seconds = seconds_in(step_units)
        time = (
            times(values.shape[-1], start * seconds, step * seconds) if seconds and step is not None else None
        )
        attrs = {"units": plain_unit(units)} if units else {}
        variable = xr.Variable(("repeat", "time")[-values.ndim :], real_array(values, name), attrs)
        channels.append(Channel(name, variable, time))
    return as_dataset(channels)


def scaled(codes: np.ndarray, gain: float, offset: float) -> np.ndarray:
    """gain × codes + offset, with no second copy of a long trace."""
    if not (math.isfinite(gain) and math.isfinite(offset) and gain):
        raise PhysrcError(f"the header is corrupt: its vertical scale is {gain:g} and its offset {offset:g}.")
    with np.errstate(all="ignore"):
        values = np.multiply(codes, gain, dtype=np.float64)
        values += offset
    return values


def _times(length: int, start: float, step: float) -> np.ndarray:
    if not (math.isfinite(start + length * step) and start + step > start):
        raise PhysrcError(f"the header is corrupt: its time starts at {start:g} s in steps of {step:g} s.")
    times = np.arange(length, dtype=np.float64)
    times *= step
    times += start
    return times
