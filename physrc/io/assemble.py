"""Several files as one recording's channels: one file for each channel, repeat, step or segment."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError, check_choice
from physrc.core.messages import tell
from physrc.io.channel import Channel
from physrc.io.discovery import SERIES
from physrc.io.names import fitting, is_called_input, listed
from physrc.io.selection import could_be_node

EACH = ("channel", "repeat", "step", "segment")
_HINTS = {
    "channel": r"(?<![a-z])(?:ch|chan|channel|c|node|electrode|sensor)[ _-]?\d",
    "repeat": r"(?<![a-z])(?:rep|repeat|play|trial|shot)[ _-]?\d",
}

Pool = list[Channel]
Pools = Mapping[Path, Pool]


def assemble(
    pools: Pools, each: str | None, input: Sequence[str], steps: int | None
) -> tuple[str, list[Pool]]:
    """What each file holds, and one pool of channels for each repeat or segment.

    `input` names the input if it is in these files, and `steps` is its length if it is not.
    """
    if each is not None:
        check_choice("each", each, EACH)
    if len(pools) == 1:
        return "channel", list(pools.values())
    alike = {path: _with_common_names(path, pool) for path, pool in pools.items()}
    if each is None:
        each = _what_each_holds(alike, input, steps)
        tell(f"Reading the {len(pools)} files as one for each {each}.")
    if each == "channel":
        return each, [_as_channels(pools)]
    return each, [_as_steps(alike)] if each == "step" else list(alike.values())


def _with_common_names(path: Path, pool: Pool) -> Pool:
    """A file that gives its one array no name has it named after the file, unlike the other files."""
    if len(pool) > 1 or pool[0].name != path.stem:
        return pool
    values = pool[0].values.copy(deep=False)
    values.dims = tuple(re.sub(r".*(_dim\d+)$", r"values\1", str(dim)) for dim in values.dims)
    return [replace(pool[0], name="values", values=values)]


def _what_each_holds(pools: Pools, input: Sequence[str], steps: int | None) -> str:
    layouts = {path: frozenset(channel.name for channel in pool) for path, pool in pools.items()}
    usual, count = Counter(layouts.values()).most_common(1)[0]
    if count < len(pools):
        if count >= SERIES:
            odd = [path.name for path, layout in layouts.items() if layout != usual]
            raise PhysrcError(f"{listed(odd)}: not laid out like the other {count} files. Leave them out.")
        return "channel"
    first = next(iter(pools.values()))
    if steps is None:
        names = [name for pattern in input for name in fitting(pattern.partition("[")[0] + "*", list(usual))]
        if not names and any(fitting(pattern, [path.stem for path in pools]) for pattern in input):
            return "channel"
        names = [name for pattern in input for name in fitting(pattern, list(usual))] or names
        if drives := [c for c in first if c.name in names or (not input and is_called_input(c.name))]:
            return "step" if _is_setting(drives[0]) and len(pools) >= SERIES else "repeat"
        if len(pools) >= SERIES and any(map(_is_setting, first)):
            return "step"
    elif steps == len(pools) and steps not in first[-1].values.shape:
        return "step"
    for each, hint in _HINTS.items():
        numbered = {found[0] for path in pools if (found := re.search(hint + "+", path.stem.casefold()))}
        if len(numbered) == len(pools):
            return each
    if steps is None:
        several = sum(could_be_node(channel, None) for channel in first) > 1
        return "repeat" if several and not input else "channel"
    raise PhysrcError(
        f"What does each of the {len(pools)} files hold? Say so with --each channel, repeat, step or segment."
    )


def _is_setting(channel: Channel) -> bool:
    """Whether it holds one value, as the input does in a file for one step."""
    return not channel.is_array and len(np.unique(channel.start())) == 1


def _as_channels(pools: Pools) -> Pool:
    """Names that are not enough by themselves get their file's."""
    uses = Counter(channel.name for pool in pools.values() for channel in pool)
    stems = Counter(path.stem for path in pools)
    merged: dict[str, Channel] = {}
    for path, pool in pools.items():
        stem = path.stem if stems[path.stem] == 1 else f"{path.parent.name}/{path.name}"
        signals = [channel for channel in pool if could_be_node(channel, None)]
        for channel in pool:
            name = channel.name
            if name in merged and is_called_input(name) and merged[name].values.equals(channel.values):
                continue
            if (uses[name] > 1 and not (is_called_input(name) and name not in merged)) or name.startswith(
                "column_"
            ):
                name = stem if signals == [channel] else f"{stem}/{name}"
            merged[name] = replace(channel, name=name)
    return list(merged.values())


def _as_steps(pools: Pools) -> Pool:
    """Each channel's values in one file become a row, or one value if they are all the same."""
    (first_path, first), *_ = pools.items()
    by_name = {path: {channel.name: channel for channel in pool} for path, pool in pools.items()}
    stacked = []
    for channel in first:
        for path, channels in by_name.items():
            other = channels.get(channel.name)
            if other is None or other.values.shape != channel.values.shape:
                held = f"{other.values.size:,}" if other else "no"
                raise PhysrcError(
                    f"{path} has {held} values of {channel.name}, but {first_path.name} has "
                    f"{channel.values.size:,}. Save it again, or leave it out."
                )
        values = np.stack([channels[channel.name].values.values for channels in by_name.values()])
        rows = values.reshape(len(values), -1)
        if (rows == rows[:, :1]).all():
            values = rows[:, 0]
        elif len(first) > 1 and (rows == rows[0]).all():
            continue  # The same in every file: an axis, such as the frequencies of a spectrum.
        dims = ("time", *(f"{channel.name}_dim{axis}" for axis in range(1, values.ndim)))
        stacked.append(Channel(channel.name, xr.Variable(dims, values, channel.values.attrs)))
    return stacked


def step_segments(paths: Sequence[Path]) -> np.ndarray | None:
    """Where numbered files are missing, a new segment begins, so that no delay reaches across the gap."""
    numbers = [[int(digits[-15:]) for digits in re.findall(r"\d+", path.stem)] for path in paths]
    for column in zip(*numbers, strict=False):
        changes = np.diff(column)
        if np.median(changes) == 1 and (changes != 1).any():
            gaps = [paths[index].name for index in np.flatnonzero(changes != 1).tolist()]
            tell(f"The files' numbers jump after {listed(gaps, 4)}, so a new segment starts there.")
            return np.append(0, np.cumsum(changes != 1))
        if changes.any():
            return None
    return None
