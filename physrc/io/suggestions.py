"""The command that would probably fit a file, and the one that made a recording."""

import json
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.io.channel import Channel
from physrc.io.columns import orient
from physrc.io.discovery import abridged
from physrc.io.names import common_start, fitting, is_called_input, leaf, listed, sounds_like_drive
from physrc.io.selection import by_units, could_be_node, is_empty, measures_drive


def command_line(files: Sequence[str], options: Mapping[str, Any], command: str = "analyze") -> str:
    """The command that does what `load(files, **options)` does."""
    words = ["physrc", command, *files]
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "crop":
            value = ":".join("" if end is None else str(end) for end in value)
        elif name == "mask" and isinstance(value, list):
            value = ",".join(map(str, value))
        for item in value if isinstance(value, list | tuple) else [value]:
            words += (
                [flag] if item is True else [f"{flag}={item}"] if str(item)[:1] == "-" else [flag, str(item)]
            )
    return " ".join(map(quote, words))


def quote(word: str) -> str:
    """A word as this system's shell wants it typed."""
    if sys.platform != "win32" or shlex.quote(word) == word:
        return shlex.quote(word)
    # Windows' Command Prompt knows only double quotes, within which PowerShell acts on these.
    if re.search(r'[$`"“”„]', word):
        return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", word) + '"'


def command_for(attrs: Mapping[str, Any], command: str = "analyze") -> str | None:
    """The command that loads a recording again, from its attributes or its result's. None for arrays."""
    if "load_options" not in attrs:
        return None
    files = json.loads(attrs["source_files"]) if "source_files" in attrs else [attrs["source"]]
    return command_line(abridged(files), json.loads(attrs["load_options"]), command)


def describe_pool(pool: Sequence[Channel]) -> str:
    shapes = ["×".join(map(str, channel.values.shape)) for channel in pool]
    names = [f"{c.name} ({shape})" if c.is_array else c.name for c, shape in zip(pool, shapes, strict=True)]
    return listed(names, 40)


def likely_roles(
    pool: Sequence[Channel], input: str | None = None, elsewhere: bool = False
) -> dict[str, Any] | None:
    """A guess at `load`'s keywords. `elsewhere` says that the input is in another file."""
    signals = [c for c in pool if (could_be_node(c, None) or is_called_input(c.name)) and not is_empty(c)]
    named = fitting(input, [channel.name for channel in pool]) if input else []
    drive = next((c for c in pool if c.name in named), None) or (
        None if elsewhere else _likely_input(signals)
    )
    others = [c for c in signals if c is not drive and could_be_node(c, drive.length if drive else None)]
    if not others or (drive is None and not elsewhere):
        return None if elsewhere else _within_one_array(signals)
    options: dict[str, Any] = {"input": drive.name} if drive and not is_called_input(drive.name) else {}
    if arrays := [channel for channel in others if channel.is_array]:
        largest = max(arrays, key=lambda channel: (leaf(channel.name) == "states", channel.values.size))
        options |= {"nodes": largest.name} if len(others) > 1 else {}
    else:
        nodes = [c for c in others if not measures_drive(c.name, drive.name if drive else "")] or others
        names = max(by_units(nodes).values(), key=len)
        if len(names) < len(others) or measures_drive(names[0], ""):
            options |= _naming(names, [c.name for c in others], [c.name for c in pool if c is not drive])
    if drive and not drive.is_array and (hold := held_rows(drive)):
        options |= {"samples_per_step": hold, "virtual_nodes": min(int(hold), 50)}
    return options


def held_rows(drive: Channel) -> float | None:
    """For how many rows an input keeps each value, if it moves in steps that stand out of its noise."""
    changes = np.abs(np.nan_to_num(np.diff(drive.start(100_000))))
    moving = changes > max(10 * np.quantile(changes, 0.4), changes.max() / 10) if len(changes) else changes
    holds = np.diff(np.flatnonzero(moving[1:] > moving[:-1]))
    if len(holds) < 10 or (shortest := np.quantile(holds, 0.2)) < 2:
        return None
    counts = np.round(holds / holds[holds < 1.5 * shortest].mean())
    rows = float(f"{holds.sum() / counts.sum():.4g}")
    regular = np.mean(np.abs(holds - counts * rows) <= max(rows / 20, min(rows / 5, 1))) > 0.95
    return (int(rows) if rows.is_integer() else rows) if regular else None


def _likely_input(signals: Sequence[Channel]) -> Channel | None:
    """By its name; or the one whose values are spread most evenly, as a reservoir's responses are not."""
    for test in (is_called_input, sounds_like_drive):
        if named := [channel for channel in signals if test(channel.name)]:
            return named[0]
    peakedness = {}
    for channel in signals[:500]:
        if not channel.is_array and len(np.unique(values := channel.start())) > 1:
            centred = (finite := values[np.isfinite(values)].astype(float)) - finite.mean()
            centred /= np.abs(centred).max() or 1
            peakedness[channel] = np.mean(centred**4) / (np.mean(centred**2) ** 2 or 1)
    # Labs put the input first, so a later channel has to be clearly flatter.
    return next((c for c, value in peakedness.items() if value < min(peakedness.values()) + 0.5), None)


def _within_one_array(signals: Sequence[Channel]) -> dict[str, Any] | None:
    with suppress(PhysrcError):
        if len(signals) == 1 and signals[0].values.ndim == 2 and "time" not in signals[0].values.dims:
            axis = int(np.argmax(signals[0].values.shape))
            return {"input": orient(signals[0], None, axis).names[0]} | ({"time_axis": axis} if axis else {})
    return None


def _naming(wanted: list[str], inferred: list[str], every: list[str]) -> dict[str, Any]:
    """The shortest way to ask for these nodes."""
    prefix, suffix = common_start(wanted), common_start([name[::-1] for name in wanted])[::-1]
    for pattern in (f"{prefix}*", f"*{suffix}"):
        if len(wanted) > 2 and fitting(pattern, every) == wanted:
            return {"nodes": pattern}
    unwanted = [name for name in inferred if name not in wanted]
    return {"exclude": unwanted} if 0 < len(unwanted) < len(wanted) - 1 else {"nodes": wanted}
