"""From the channels of the files to one recording, folded or resampled where that is asked for."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.core.stamps import findings_of, stamp
from physrc.io.assembling import assemble, step_segments
from physrc.io.flattening import side_by_side
from physrc.io.names import fitting, leaf, listed
from physrc.io.paths import describe_files
from physrc.io.plays import Play, as_recording, following_clock, joined, resampled
from physrc.io.pools import Channel, as_dataset
from physrc.io.roles import Wishes, choose_input, choose_nodes
from physrc.io.sources import (
    Sources,
    as_patterns,
    read_mask,
)
from physrc.preparation import steps

FOLDING = ("samples_per_step", "virtual_nodes", "mask", "guard", "lag", "start")


def build_recording(sources: Sources, drive: xr.DataArray | None, options: dict[str, Any]) -> xr.Dataset:
    paths = list(sources.pools)
    folding = {
        name: read_mask(options[name]) if name == "mask" else options[name]
        for name in FOLDING
        if name in options
    }
    stimulus = options.get("stimulus") or (
        None if sources.stored or drive is not None else _companion(paths[0])
    )
    if folding and not stimulus and "samples_per_step" not in folding:
        raise PhysrcError(
            f"{listed(list(folding))} is for folding a trace, which needs --samples-per-step too."
        )
    if "resample" in options and (folding or stimulus):
        raise PhysrcError("Folding already puts the states onto the input's steps. Leave out --resample.")
    patterns = as_patterns(options.get("input")) if drive is None else []
    wishes = Wishes(
        as_patterns(options.get("nodes")),
        as_patterns(options.get("exclude")),
        options.get("time_axis"),
        "standardize" in options,
    )
    other_clock = bool(folding) or "resample" in options
    if len(paths) == len(sources.stored) == 1 and drive is None and not (other_clock or stimulus):
        return _stored(sources.stored[paths[0]], paths[0], patterns, wishes)

    each, pools = assemble(
        sources.pools, options.get("each"), patterns, None if drive is None else drive.sizes["time"]
    )
    if stimulus:
        result = _folded_capture(pools, Path(stimulus), patterns, wishes, folding)
    else:
        own_length = drive is not None and (other_clock or each == "segment")
        plays = [
            _play(pool, path, drive, patterns, wishes, own_length)
            for pool, path in zip(pools, paths, strict=False)
        ]
        play = joined(plays, each, [path.name for path in paths], trim=bool(folding))
        passed_over = any(fitting(pattern, list(sources.text_columns)) for pattern in wishes.nodes)
        if not wishes.nodes or "input" not in options or passed_over:
            _tell_roles(play, sources)
        if folding:
            result = _folded(play, folding, known_input=drive is not None)
        elif "resample" in options:
            result = resampled(play, options["resample"])
        else:
            result = following_clock(
                as_recording(replace(play, segment=step_segments(paths)) if each == "step" else play)
            )
    history = [*sources.history, f"load: {describe_files(paths)}", *result.attrs["history"].splitlines()]
    findings = [*sources.findings, *findings_of(result)]
    return result.assign_attrs(
        {"history": "\n".join(history)} | ({"findings": json.dumps(findings)} if findings else {})
    )


def _stored(result: xr.Dataset, path: Path, input: list[str], wishes: Wishes) -> xr.Dataset:
    if "channel" in result.dims and input not in ([], ["input"]):
        result = result.sel(channel=steps.matching(list(map(str, result.channel.values)), input))
    elif input not in ([], ["input"], [result.input.attrs.get("long_name")]):
        raise PhysrcError(f"{path} is a recording, and has its input already. Leave out --input.")
    if list(wishes.nodes) not in ([], ["states"]) or wishes.exclude:
        nodes = [name for name in wishes.nodes if name != "states"]
        result = steps.select(result, nodes or "*", exclude=wishes.exclude)
    return result.assign_attrs(stamp("recording") | {"history": ""} | result.attrs)


def _play(
    pool: list[Channel],
    path: Path,
    drive: xr.DataArray | None,
    input: list[str],
    wishes: Wishes,
    own_length: bool,
) -> Play:
    inputs = [] if drive is not None else choose_input(pool, input, wishes.time_axis)
    drive = side_by_side(inputs, "channel", path) if drive is None else drive
    parts = choose_nodes(pool, inputs, None if own_length else drive.sizes["time"], wishes)
    states = side_by_side(parts, "node", path)
    marks = [channel for channel in pool if leaf(channel.name) == "segment" and not channel.is_array]
    if not marks or marks[0].length != states.sizes["time"] or marks[0].name in states.node:
        return Play(states, drive)
    labels = np.nan_to_num(marks[0].start(marks[0].length))
    return Play(states, drive, np.append(0, np.cumsum(np.diff(labels) != 0)))


def _folded(play: Play, folding: dict[str, Any], known_input: bool) -> xr.Dataset:
    from physrc.preparation.folding import fold_channels

    if play.drive.sizes["channel"] > 1:
        raise PhysrcError("Folding follows one drive, and this input has several channels. Choose one.")
    states = (
        play.states if play.segment is None else play.states.assign_coords(segment=("time", play.segment))
    )
    drive = play.drive.isel(channel=0, drop=True).assign_attrs(long_name=str(play.drive.channel.values[0]))
    if known_input and 1.5 * drive.sizes["time"] < play.states.sizes["time"]:
        return fold_channels(states, None, input=drive.values, **folding)
    return fold_channels(states, drive, **folding)


def _companion(path: Path) -> Path | None:
    if not path.with_suffix(".json").is_file():
        return None
    from physrc.io.stimuli import find_companion

    return find_companion(path)


def _folded_capture(
    pools: list[list[Channel]], stimulus: Path, input: list[str], wishes: Wishes, folding: dict[str, Any]
) -> xr.Dataset:
    from physrc.io.stimuli import fold_capture

    captures = [as_dataset(pool) for pool in pools]
    channels = (
        captures[0] if len(captures) == 1 else xr.concat(captures, "repeat", data_vars="all", join="override")
    )
    return fold_capture(
        channels,
        stimulus,
        input=input[0] if input else None,
        nodes=wishes.nodes or None,
        exclude=wishes.exclude,
        **folding,
    )


def _tell_roles(play: Play, sources: Sources) -> None:
    nodes, repeats = play.states.node.values.tolist(), play.states.sizes.get("repeat")
    tell(
        f"Input: {listed(play.drive.channel.values.tolist())}. Nodes ({len(nodes):,}): {listed(nodes)}."
        + (f" Repeats: {repeats}." if repeats else "")
        + (f" Left out as text: {listed(list(sources.text_columns), 4)}." if sources.text_columns else "")
    )
