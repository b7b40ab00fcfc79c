"""From the channels of the files to one recording, folded or resampled where that is asked for."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.core.metadata import findings_of, stamp
from physrc.io.assemble import assemble, step_segments
from physrc.io.channel import Channel, as_dataset
from physrc.io.columns import side_by_side
from physrc.io.discovery import describe_files
from physrc.io.names import fitting, leaf, listed
from physrc.io.selection import Selection, choose_input, choose_nodes
from physrc.io.sources import Sources
from physrc.io.timeline import Timeline, as_recording, following_clock, joined, resampled
from physrc.preprocessing import operations


@dataclass(frozen=True)
class Request:
    """What `load` was asked for. The input is either named in `input`, or comes as `drive` from elsewhere."""

    input: list[str]
    drive: xr.DataArray | None
    wishes: Selection
    each: str | None
    folding: dict[str, Any]
    stimulus: Path | None
    resample: str | None

    def __post_init__(self) -> None:
        if self.folding and not self.stimulus and "samples_per_step" not in self.folding:
            raise PhysrcError(
                f"{listed(list(self.folding))} is for folding, which needs --samples-per-step too."
            )
        if self.resample and (self.folding or self.stimulus):
            raise PhysrcError("Folding already puts the states onto the input's steps. Leave out --resample.")
        if self.stimulus and (self.drive is not None or self.each in ("step", "segment")):
            raise PhysrcError(
                "A stimulus brings its own input, and folds whole traces. Leave out --input or --each."
            )

    @property
    def changes_rate(self) -> bool:
        return bool(self.folding or self.stimulus or self.resample)


def build_recording(sources: Sources, request: Request) -> xr.Dataset:
    paths, drive = list(sources.pools), request.drive
    if len(paths) == len(sources.stored) == 1 and drive is None and not request.changes_rate:
        return _stored(sources.stored[paths[0]], paths[0], request.input, request.wishes)
    each, pools = assemble(
        sources.pools, request.each, request.input, None if drive is None else len(drive.time)
    )
    if request.stimulus:
        result = _folded_capture(pools, request.stimulus, request)
    else:
        plays = [_play(pool, path, request, each) for pool, path in zip(pools, paths, strict=False)]
        play = joined(plays, each, [path.name for path in paths], trim=bool(request.folding))
        _tell_roles(play, sources, request)
        if request.folding:
            result = _folded(play, request.folding, known_input=drive is not None)
        elif request.resample:
            result = resampled(play, request.resample)
        elif each == "step":
            result = as_recording(replace(play, segment=step_segments(paths)))
        else:
            result = following_clock(as_recording(play))
    history = [*sources.history, f"load: {describe_files(paths)}", *result.attrs["history"].splitlines()]
    if findings := [*sources.findings, *findings_of(result)]:
        result = result.assign_attrs(findings=json.dumps(findings))
    return result.assign_attrs(history="\n".join(history))


def _stored(result: xr.Dataset, path: Path, input: list[str], wishes: Selection) -> xr.Dataset:
    if "channel" in result.dims and input not in ([], ["input"]):
        result = result.sel(channel=operations.matching(list(map(str, result.channel.values)), input))
    elif input not in ([], ["input"], [result.input.attrs.get("long_name")]):
        raise PhysrcError(f"{path} is a recording, and has its input already. Leave out --input.")
    if list(wishes.nodes) not in ([], ["states"]) or wishes.exclude:
        nodes = [name for name in wishes.nodes if name != "states"]
        result = operations.select(result, nodes or "*", exclude=wishes.exclude)
    return result.assign_attrs(stamp("recording") | {"history": ""} | result.attrs)


def _play(pool: list[Channel], path: Path, request: Request, each: str) -> Timeline:
    wishes, drive = request.wishes, request.drive
    if drive is None:
        inputs = choose_input(pool, request.input, wishes.time_axis)
        drive = side_by_side(inputs, "channel", path)
        parts = choose_nodes(pool, inputs, drive.sizes["time"], wishes)
    else:
        pool = _without_copies(pool, drive, wishes)
        same_steps = not request.changes_rate and each != "segment"
        parts = choose_nodes(pool, [], drive.sizes["time"] if same_steps else None, wishes)
    states = side_by_side(parts, "node", path)
    marks = [channel for channel in pool if leaf(channel.name) == "segment" and not channel.is_array]
    if not marks or marks[0].length != states.sizes["time"] or marks[0].name in states.node:
        return Timeline(states, drive)
    labels = np.nan_to_num(marks[0].start(marks[0].length))
    return Timeline(states, drive, np.append(0, np.cumsum(np.diff(labels) != 0)))


def _folded(play: Timeline, folding: dict[str, Any], known_input: bool) -> xr.Dataset:
    from physrc.preprocessing.folding.fold import fold_channels

    if play.drive.sizes["channel"] > 1:
        raise PhysrcError("Folding follows one drive, and this input has several channels. Choose one.")
    states = (
        play.states if play.segment is None else play.states.assign_coords(segment=("time", play.segment))
    )
    drive = play.drive.isel(channel=0, drop=True).assign_attrs(long_name=str(play.drive.channel.values[0]))
    if known_input and 1.5 * drive.sizes["time"] < play.states.sizes["time"]:
        return fold_channels(states, None, input=drive.values, **folding)
    return fold_channels(states, drive, **folding)


def _without_copies(pool: list[Channel], drive: xr.DataArray, wishes: Selection) -> list[Channel]:
    """A copy of the input among the nodes would pass for perfect memory."""
    copies = [c.name for c in pool if c.name not in wishes.nodes + wishes.exclude and _is_copy(c, drive)]
    if not 0 < len(copies) < len(pool):
        return pool
    tell(f"Left out as a copy of the input: {listed(copies)}. To keep it, name it in --nodes.")
    return [channel for channel in pool if channel.name not in copies]


def _is_copy(channel: Channel, drive: xr.DataArray) -> bool:
    if channel.is_array or channel.length != drive.sizes["time"] or "repeat" in drive.dims:
        return False
    start = channel.start()
    return any(np.array_equal(start, input[: len(start)], equal_nan=True) for input in drive.values.T)


def _folded_capture(pools: list[list[Channel]], stimulus: Path, request: Request) -> xr.Dataset:
    from physrc.io.companion import fold_capture

    first, *others = map(as_dataset, pools)
    if any(other.sizes != first.sizes or set(other) != set(first) for other in others):
        raise PhysrcError("The captures differ in their channels or lengths. Load each by itself.")
    return fold_capture(
        xr.concat([first, *others], "repeat", data_vars="all", join="override") if others else first,
        stimulus,
        input=request.input[0] if request.input else None,
        nodes=request.wishes.nodes or None,
        exclude=request.wishes.exclude,
        any_units=request.wishes.any_units,
        **request.folding,
    )


def _tell_roles(play: Timeline, sources: Sources, request: Request) -> None:
    """Unless the user stated them all, and none of the names turned out to hold text."""
    text = list(sources.text_columns)
    stated = request.wishes.nodes and (request.input or request.drive is not None)
    if stated and not any(fitting(pattern, text) for pattern in request.wishes.nodes):
        return
    nodes, repeats = play.states.node.values.tolist(), play.states.sizes.get("repeat")
    tell(
        f"Input: {listed(play.drive.channel.values.tolist())}. Nodes ({len(nodes):,}): {listed(nodes)}."
        + (f" Repeats: {repeats}." if repeats else "")
        + (f" Left out as text: {listed(text, 4)}." if text else "")
    )
