"""The recording: node states beside the input that drove them."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError
from physrc.core.metadata import kind_of, stamp

# Sums of fourth powers of larger values overflow. No unit puts a measurement there.
MAX_MAGNITUDE = 1e60


def recording(
    states: ArrayLike | Sequence[ArrayLike],
    input: ArrayLike | Sequence[ArrayLike] | None = None,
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
    states : array_like, DataFrame, or a list of them
        (time, node), or (repeat, time, node) where one input was repeated. NaN marks a missing value.
        With a list of inputs, or with no input, a list of (time, node) trials of any lengths, which become
        segments.
    input : array_like, DataFrame, or a list of them, optional
        (time,) or (time, channel). Row t is the newest input that can have affected row t of the states.
        Without it, a recording has modes and can be classified, but has no capacity.
    nodes, channels : sequence of str, optional
        Names for the nodes and the input's channels. A DataFrame's own are kept.
    time : array_like, optional
        The time of each step, in seconds or as dates or durations. For trials, a list with each one's times.
    segment : array_like, optional
        A label for each step, which changes where the drive was interrupted. No delay reaches across.
    units, input_units, source : str, optional
        Kept in the attributes.

    Returns
    -------
    xarray.Dataset
        The variables `states([repeat,] time, node)` and, if there is one, `input(time[, channel])`.

    Raises
    ------
    PhysrcError
        If the arrays hold no real numbers, or their shapes do not fit each other.

    See Also
    --------
    load : Makes a recording from files, or from a DataFrame that holds both input and nodes.

    Examples
    --------
    >>> import numpy as np, physrc
    >>> physrc.recording(np.zeros((100, 3)), np.arange(100)).states.dims
    ('time', 'node')
    >>> physrc.recording([np.ones((3, 4)), np.ones((2, 4))], [[1, 5, 2], [4, 3]]).segment.values.tolist()
    [0, 0, 0, 1, 1]
    """
    if _are_trials(states, input):
        if segment is not None:
            raise PhysrcError("Each trial in the list is a segment already. Leave out segment.")
        trials, times = list(cast(Any, states)), [] if time is None else list(cast(Any, time))
        inputs = [None] * len(trials) if input is None else list(cast(Any, input))
        clocks = times if len(times) == len(trials) else [None] * len(trials)
        joined = _join_trials(trials, inputs, clocks, nodes, channels)
        states, input, segment, nodes, channels = joined[:5]
        time = time if joined[5] is None else joined[5]
    nodes = getattr(states, "columns", None) if nodes is None else nodes
    channels = getattr(input, "columns", None) if channels is None else channels
    values = real_array(states, "states")
    if values.ndim == 1:
        values = values[:, None]
    if values.ndim not in (2, 3) or not values.size:
        raise PhysrcError(f"The states have shape {values.shape}. Give (time, node) or (repeat, time, node).")
    _check_magnitude(values, "states")
    steps, node_count = values.shape[-2:]

    variables = {"states": (("repeat", "time", "node")[-values.ndim :], values, {"units": units})}
    coords: dict[str, object] = {"node": _names(nodes, node_count, "node")}
    if input is not None:
        drive = real_array(input, "input")
        _check_input_shape(values.shape, drive.shape)
        _check_magnitude(drive, "input")
        names = _names(channels, drive.size // steps, "channel")
        if len(names) > 1:
            coords["channel"] = names
            variables["input"] = (("time", "channel"), drive, {"units": input_units})
        else:
            name = {} if channels is None else {"long_name": str(names[0])}
            variables["input"] = (("time",), drive.reshape(steps), {"units": input_units, **name})
    elif channels is not None or input_units:
        raise PhysrcError("channels and input_units describe an input, and there is none. Leave them out.")
    if time is not None:
        coords["time"] = ("time", _per_step(_in_seconds(time), steps, "time"), {"units": "s"})
    if segment is not None:
        coords["segment"] = ("time", _per_step(_number_segments(segment), steps, "segment"))
    return xr.Dataset(variables, coords, {**stamp("recording"), "source": source, "history": ""})


def has_input(recording: xr.Dataset) -> bool:
    """Whether an input drove the recording step by step. The rows of a table of words are no steps."""
    return "input" in recording.variables and not holds_words(recording)


def holds_words(recording: xr.Dataset) -> bool:
    """Whether each row is the response to one pulse word."""
    return "word" in recording.coords and recording["word"].dims == ("time",)


def check_recording(candidate: object, *, needs_input: bool = True) -> xr.Dataset:
    """The recording with its dimensions in the standard order, or an error that says what is missing."""
    if not isinstance(candidate, xr.Dataset) or "states" not in candidate.variables:
        given = kind_of(candidate) or type(candidate).__name__
        raise PhysrcError(f"This needs a recording, not a {given}. Use physrc.load or physrc.recording.")
    kind_of(candidate)
    if needs_input and holds_words(candidate):
        raise PhysrcError(
            "This needs a drive that runs step by step, and the recording is a table of words, whose rows do "
            "not follow one another. Use analyze for its capacity."
        )
    if needs_input and not has_input(candidate):
        raise PhysrcError(
            "This needs the input that drove the device, and the recording has none. Give it with --input, "
            "or as physrc.recording(states, input). Without one, analyze gives the modes and classify works."
        )
    if "node" not in candidate.states.dims and "node" in candidate.coords:
        candidate = candidate.assign(states=candidate.states.expand_dims("node")).set_coords("node")
    states, drive = candidate.states.dims, candidate.input.dims if has_input(candidate) else ("time",)
    if set(states) - {"repeat"} != {"time", "node"} or set(drive) - {"channel"} != {"time"}:
        raise PhysrcError(
            f"The states have dimensions {states}{f' and the input {drive}' * has_input(candidate)}. "
            "A recording needs states([repeat,] time, node) and input(time[, channel])."
        )
    return candidate.transpose("repeat", "time", "node", "channel", ..., missing_dims="ignore")


def real_array(values: Any, name: str) -> np.ndarray:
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


def _are_trials(states: object, input: object) -> bool:
    """Whether two lists hold one trial in each entry, and not one row."""
    if input is None:
        return isinstance(states, list | tuple) and len(states) > 0 and np.ndim(states[0]) > 1
    if not (isinstance(states, list | tuple) and isinstance(input, list | tuple) and states and input):
        return False
    if np.ndim(input[0]) == 0 or np.ndim(states[0]) == 0:
        return False
    if np.ndim(states[0]) > 1:
        return len(states) == len(input) or len(input[0]) == np.shape(states[0])[-2] != len(input)
    # Trials of one node look like rows of states, but are longer than they are many.
    return len(states[0]) == len(input[0]) > len(states)


def _join_trials(
    states: list[Any], inputs: list[Any], times: list[Any], nodes: Any, channels: Any
) -> tuple[Any, ...]:
    """The states, input and segment end to end; the names of nodes and channels; and any times."""
    if len(states) != len(inputs):
        raise PhysrcError(
            f"There are {len(states)} trials of states but {len(inputs)} inputs. Give one each."
        )
    trials: list[xr.Dataset] = []
    for number, (values, drive, time) in enumerate(zip(states, inputs, times, strict=True), 1):
        try:
            known = None if drive is None else real_array(drive, "input")
            trials.append(recording(real_array(values, "states"), known, time=time))
            for given, first, dim in ((values, states[0], "node"), (drive, inputs[0], "channel")):
                if hasattr(given, "columns") and hasattr(first, "columns") and dim in trials[-1].dims:
                    if set(names := list(given.columns)) != set(first.columns):
                        raise PhysrcError(f"Its {dim}s have other names than the first trial's.")
                    trials[-1] = trials[-1].isel({dim: [names.index(name) for name in first.columns]})
            if has_input(trials[-1]) != has_input(trials[0]):
                raise PhysrcError("Give every trial an input, or none of them.")
            if {**trials[-1].sizes, "time": 0} != {**trials[0].sizes, "time": 0}:
                raise PhysrcError("It has other numbers of nodes, channels or repeats than the first.")
        except PhysrcError as error:
            raise PhysrcError(f"Trial {number}: {error}") from None
    return (
        np.concatenate([trial.states.values for trial in trials], axis=-2),
        np.concatenate([trial.input.values for trial in trials]) if has_input(trials[0]) else None,
        np.repeat(np.arange(len(trials)), [trial.sizes["time"] for trial in trials]),
        getattr(states[0], "columns", None) if nodes is None else nodes,
        getattr(inputs[0], "columns", None) if channels is None else channels,
        None if times[0] is None else np.concatenate([trial.time.values for trial in trials]),
    )


def _check_input_shape(states: tuple[int, ...], input: tuple[int, ...]) -> None:
    if len(input) not in (1, 2) or 0 in input:
        raise PhysrcError(f"The input has shape {input}. Give (time,) or (time, channel).")
    if input[0] == states[-2]:
        return
    remedy = "Crop the longer"
    if input == states[:-1]:
        remedy = "For trials with inputs of their own, give two lists: recording(list(states), list(input))"
    elif input[-1] == states[-2]:
        remedy = "Transpose the input: time comes first"
    elif input[0] == states[0]:
        remedy = "Three axes are (repeat, time, node); reshape images to (time, node)"
    elif input[0] == states[-1]:
        remedy = "Transpose the states: time comes first"
    raise PhysrcError(f"The states have {states[-2]} steps but the input has {input[0]}. {remedy}.")


def _check_magnitude(values: np.ndarray, name: str) -> None:
    # float32 cannot reach the limit, and an array with no strides is one value, however large it looks.
    if values.dtype == np.float32 or not any(values.strides):
        return
    if not (values.min() >= -MAX_MAGNITUDE and values.max() <= MAX_MAGNITUDE):
        largest = np.abs(values).max(where=np.isfinite(values), initial=0)
        if largest > MAX_MAGNITUDE:
            raise PhysrcError(
                f"Values of the {name} reach {largest:.3g}, and the limit is {MAX_MAGNITUDE:g}. "
                "Rescale them, or put NaN where a simulation diverged."
            )


def _in_seconds(time: Any) -> np.ndarray:
    """Dates count from the first of them."""
    array = np.asanyarray(time)
    if array.dtype.hasobject and array.ndim == 1 and array.size and hasattr(array[0], "timestamp"):
        array = np.array([date - array[0] for date in array], object)
    if array.dtype.hasobject and array.size and hasattr(array.flat[0], "total_seconds"):
        array = array.astype("timedelta64[us]")
    if array.dtype.kind == "M":
        array = array - array.ravel()[:1]
    return array / np.timedelta64(1, "s") if array.dtype.kind == "m" else real_array(array, "time")


def _number_segments(segment: Any) -> np.ndarray:
    """Whole numbers stay as given. Other labels are numbered as they come, and missing ones are alike."""
    labels = np.atleast_1d(np.asarray(segment))
    if labels.dtype.kind in "biuf" and (np.abs(labels) < 2**31).all() and not (labels % 1).any():
        return labels.astype(np.int32)
    words = labels.astype(str)
    return np.cumsum(words != np.concatenate([words[:1], words[:-1]]), axis=0, dtype=np.int32)


def _per_step(array: np.ndarray, steps: int, name: str) -> np.ndarray:
    if array.shape != (steps,):
        raise PhysrcError(f"{name} has shape {array.shape}. Give one value for each of the {steps} steps.")
    return array
