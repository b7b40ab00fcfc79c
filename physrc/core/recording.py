"""The recording: node states beside the input that drove them."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError
from physrc.core.metadata import kind_of, stamp


def recording(
    states: ArrayLike,
    input: ArrayLike,
    *,
    nodes: Sequence[str] | None = None,
    channels: Sequence[str] | None = None,
    time: ArrayLike | None = None,
    segment: ArrayLike | None = None,
    units: str = "",
    input_units: str = "",
    source: str = "arrays",
) -> xr.Dataset:
    """Make a recording from arrays.

    Parameters
    ----------
    states
        (time, node), or (repeat, time, node) where one input was played several times. NaN marks a hole.
    input
        (time,) or (time, channel). Row t is the newest input that can have affected row t of the states.
    nodes, channels
        Names for the nodes and the input's channels. A DataFrame's own are kept.
    time
        The time of each step, in seconds.
    segment
        A number for each step, which changes where the drive was interrupted. No delay reaches across.
    units, input_units, source
        Kept in the attributes.

    Examples
    --------
    >>> recording(np.zeros((100, 3)), np.arange(100)).states.dims
    ('time', 'node')
    """
    nodes = getattr(states, "columns", None) if nodes is None else nodes
    channels = getattr(input, "columns", None) if channels is None else channels
    values, drive = real_array(states, "states"), real_array(input, "input")
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim not in (2, 3) or values.size == 0:
        raise PhysrcError(f"The states have shape {values.shape}. Give (time, node) or (repeat, time, node).")
    if drive.ndim not in (1, 2) or drive.size == 0:
        raise PhysrcError(f"The input has shape {drive.shape}. Give (time,) or (time, channel).")
    steps, node_count = values.shape[-2:]
    if len(drive) != steps:
        remedy = "Transpose the states: time comes first" if len(drive) == node_count else "Crop the longer"
        raise PhysrcError(f"The states have {steps} steps but the input has {len(drive)}. {remedy}.")

    coords: dict[str, object] = {"node": _names(nodes, node_count, "node")}
    input_attrs = {"units": input_units}
    if drive.ndim == 2:
        channel_names = _names(channels, drive.shape[1], "channel")
        if len(channel_names) > 1:
            coords["channel"] = channel_names
        else:
            drive = drive[:, 0]
    if drive.ndim == 1 and channels is not None:
        input_attrs["long_name"] = str(_names(channels, 1, "channel")[0])
    if time is not None:
        coords["time"] = ("time", _per_step(time, steps, "time"), {"units": "s"})
    if segment is not None:
        coords["segment"] = ("time", _per_step(segment, steps, "segment").astype(np.int32))
    return xr.Dataset(
        {
            "states": (("repeat", "time", "node")[-values.ndim :], values, {"units": units}),
            "input": (("time", "channel")[: drive.ndim], drive, input_attrs),
        },
        coords,
        {**stamp("recording"), "source": source, "history": ""},
    )


def check_recording(candidate: object) -> xr.Dataset:
    """The recording with its dimensions in the standard order, or an error that says what is missing."""
    if not isinstance(candidate, xr.Dataset) or not {"states", "input"} <= set(candidate.variables):
        given = kind_of(candidate) or type(candidate).__name__
        raise PhysrcError(f"This needs a recording, not a {given}. Use physrc.load or physrc.recording.")
    kind_of(candidate)
    if "node" not in candidate.states.dims and "node" in candidate.coords:
        candidate = candidate.assign(states=candidate.states.expand_dims("node")).set_coords("node")
    states, drive = set(candidate.states.dims), set(candidate.input.dims)
    if states - {"repeat"} != {"time", "node"} or drive - {"channel"} != {"time"}:
        raise PhysrcError(
            f"The states have dimensions {candidate.states.dims} and the input {candidate.input.dims}. "
            "A recording needs states([repeat,] time, node) and input(time[, channel])."
        )
    return candidate.transpose("repeat", "time", "node", "channel", ..., missing_dims="ignore")


def real_array(values: ArrayLike, name: str) -> np.ndarray:
    """Floats, with masked values as NaN. float32 stays float32, which halves a long record."""
    try:
        array = np.asanyarray(values)
        if array.dtype.kind == "c":
            raise PhysrcError(f"The {name} hold complex numbers. Give their real and imaginary parts.")
        floats = array if array.dtype in (np.float32, np.float64) else array.astype(np.float64)
        return np.asarray(np.ma.filled(floats, np.nan))
    except (TypeError, ValueError) as error:
        raise PhysrcError(f"Cannot read the {name} as an array of numbers: {error}") from error


def _names(given: Sequence[str] | None, count: int, what: str) -> np.ndarray:
    names = [str(name) for name in (range(count) if given is None else given)]
    if len(names) != count:
        raise PhysrcError(f"There are {count} {what}s but {len(names)} {what} names.")
    name, uses = Counter(names).most_common(1)[0]
    if uses > 1:
        raise PhysrcError(f"{uses} {what}s are called {name!r}. Give each its own name.")
    return np.array(names)


def _per_step(values: ArrayLike, steps: int, name: str) -> np.ndarray:
    array = real_array(values, name)
    if array.shape != (steps,):
        raise PhysrcError(f"{name} has shape {array.shape}. Give one value for each of the {steps} steps.")
    return array
