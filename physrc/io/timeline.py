"""States and the input that drove them, from their channels to a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.core.metadata import with_history
from physrc.core.recording import recording
from physrc.preprocessing.operations import resample

# A measured drive is never quite the same twice. This is how far it may differ, as a share of its rms.
SAME_DRIVE = 0.15
# A step this many times longer than usual is an interruption.
PAUSE = 10


@dataclass(frozen=True)
class Timeline:
    """states([repeat,] time, node) and drive([repeat,] time, channel), not yet known to be equally long."""

    states: xr.DataArray
    drive: xr.DataArray
    segment: np.ndarray | None = None


def joined(plays: Sequence[Timeline], each: str, names: Sequence[str], trim: bool) -> Timeline:
    """The plays of several files as repeats, or end to end as segments. `trim` evens out repeats' lengths."""
    first = plays[0]
    if len(plays) == 1:
        return first
    own_drives = any(play.drive is not first.drive for play in plays)
    for play, name in zip(plays, names, strict=True):
        if (
            set(play.states.node.values) != set(first.states.node.values)
            or play.states.units != first.states.units
        ):
            raise PhysrcError(f"{name} has other nodes or units than {names[0]}. Choose with --nodes.")
        if each == "repeat" and not trim and play.states.sizes["time"] != first.states.sizes["time"]:
            raise PhysrcError(
                f"{name} has {play.states.sizes['time']:,} steps but {names[0]} has "
                f"{first.states.sizes['time']:,}, so they are not repeats. "
                "If one follows the other, add --each segment."
            )
        if each == "segment" and own_drives:
            _check_lengths(play)
    states = [play.states.sel(node=first.states.node) for play in plays]
    join = _as_repeats if each == "repeat" else _end_to_end
    drive = join([play.drive for play in plays]) if own_drives else first.drive
    if each == "repeat":
        return Timeline(join(states), drive, first.segment)
    starts = [np.append(1, np.diff(_segments(play)) != 0) for play in plays]
    return Timeline(join(states), drive, np.cumsum(np.concatenate(starts)) - 1)


def as_recording(play: Timeline) -> xr.Dataset:
    _check_lengths(play)
    states, drive = play.states, one_drive(play.drive)
    time = states.time.values if "time" in states.coords else None
    result = recording(
        np.broadcast_to(np.float32(0), states.shape),
        drive.values,
        nodes=states.node.values.tolist(),
        channels=drive.channel.values.tolist(),
        time=time,
        segment=play.segment,
        input_units=drive.units,
    )
    # Given to `recording`, states that are still in their file would be read.
    return result.assign(states=states.variable)


def resampled(play: Timeline, method: str) -> xr.Dataset:
    """Onto the steps of an input that has its own clock or, if it has none, is held for several rows."""
    states, drive = play.states, one_drive(play.drive)
    same_clock = states.sizes["time"] == drive.sizes["time"] and states.time.variable.equals(
        drive.time.variable
    )
    if same_clock or "time" not in drive.coords:
        return resample(as_recording(play), method=method)
    stand_in = drive.isel(time=np.zeros(states.sizes["time"], int))
    result = resample(
        as_recording(replace(play, drive=stand_in)), drive.squeeze().values, drive.time.values, method=method
    )
    return result.assign_coords(channel=drive.channel) if "channel" in result.dims else result


def one_drive(drive: xr.DataArray) -> xr.DataArray:
    """The one input that all repeats share: their mean, if it was measured anew each time."""
    if "repeat" not in drive.dims:
        return drive
    values = drive.values
    centred = np.nan_to_num(values - np.nanmean(values, axis=1, keepdims=True)).reshape(len(values), -1)
    norms = np.linalg.norm(centred, axis=1)
    spread = np.linalg.norm(centred - centred[0], axis=1) / np.maximum(norms[0], np.finfo(float).tiny)
    if spread.max() > SAME_DRIVE:
        raise PhysrcError(
            f"Repeat {spread.argmax() + 1} has another input than the first. Files that follow one another "
            "need --each segment, and raw traces need --samples-per-step."
        )
    if not spread.any():
        return drive.isel(repeat=0)
    tell(f"The repeats' inputs differ by up to {spread.max():.1%} (rms). Their mean is taken as the input.")
    return drive.mean("repeat", keep_attrs=True)


def following_clock(result: xr.Dataset) -> xr.Dataset:
    """Oldest row first, and a new segment wherever the clock paused or started again."""
    if "time" not in result.coords or "segment" in result.coords or result.sizes["time"] < 3:
        return result
    changes = np.diff(result.time.values)
    if (changes < 0).all():
        tell("The newest row comes first, so the rows are read in reverse.")
        result, changes = (
            with_history(result.isel(time=slice(None, None, -1)), "load: rows reversed"),
            -changes[::-1],
        )
    breaks = clock_breaks(changes)
    if not 0 < breaks.sum() <= len(changes) / 100:
        return result
    tell(
        f"The clock jumps at {breaks.sum()} of the steps, first at step {breaks.argmax() + 1}. "
        "A new segment starts at each jump."
    )
    return result.assign_coords(segment=("time", np.append(0, np.cumsum(breaks)).astype(np.int32)))


def clock_breaks(changes: np.ndarray) -> np.ndarray:
    """Which changes of a clock are a pause or a fresh start."""
    usual = np.median(changes[:: 1 + len(changes) // 10_000])
    return ((changes < -usual) | (changes > PAUSE * usual)) & (usual > 0)


def _check_lengths(play: Timeline) -> None:
    steps, inputs = play.states.sizes["time"], play.drive.sizes["time"]
    if steps != inputs:
        remedy = "Crop the longer"
        if steps >= 1.5 * inputs:
            timed = "time" in play.states.coords and "time" in play.drive.coords
            remedy = "Fold the trace with --samples-per-step" + ", or add --resample mean" * timed
        raise PhysrcError(f"The states have {steps:,} steps but the input has {inputs:,}. {remedy}.")


def _segments(play: Timeline) -> np.ndarray:
    return np.zeros(play.states.sizes["time"]) if play.segment is None else play.segment


def _as_repeats(arrays: Sequence[xr.DataArray]) -> xr.DataArray:
    steps = slice(min(array.sizes["time"] for array in arrays))
    return xr.concat([array.isel(time=steps) for array in arrays], "repeat", join="override")


def _end_to_end(arrays: Sequence[xr.DataArray]) -> xr.DataArray:
    if len({array.shape[:-2] for array in arrays}) > 1:
        raise PhysrcError("The segments hold different numbers of repeats. Give files that are alike.")
    return xr.concat([array.drop_vars("time", errors="ignore") for array in arrays], "time", join="override")
