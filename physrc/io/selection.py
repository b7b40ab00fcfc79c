"""Which channels are the input, and which the nodes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.io.channel import Channel
from physrc.io.columns import Columns, orient
from physrc.io.names import fitting, is_bookkeeping, is_called_input, leaf, listed, sounds_like_drive

Orienter = Callable[[Channel], Columns]


class UnclearRoles(PhysrcError):
    """The user has to choose. `load` adds the channels' names and a command to try."""

    def __init__(self, cause: str, pool: Sequence[Channel]) -> None:
        super().__init__(cause)
        self.pool = pool


@dataclass(frozen=True)
class Selection:
    """What the user said about the nodes."""

    nodes: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    time_axis: int | None = None
    any_units: bool = False


def choose_input(pool: Sequence[Channel], patterns: Sequence[str], time_axis: int | None) -> list[Columns]:
    if not patterns:
        patterns = [channel.name for channel in pool if is_called_input(channel.name)]
    if not patterns:
        raise UnclearRoles("Nothing is called input, so say which is with --input.", pool)
    whole = [channel for channel in pool if any(fitting(pattern, [channel.name]) for pattern in patterns)]

    def oriented(channel: Channel) -> Columns:
        if channel not in whole:
            return orient(channel, None, time_axis)
        return orient(channel, channel.length, time_axis if len(set(channel.values.shape)) == 1 else None)

    parts = _pick(pool, patterns, oriented)
    for pattern in patterns:
        if "*" not in pattern and len(found := fitting(pattern, [channel.name for channel in pool])) > 1:
            raise UnclearRoles(f"The input {pattern!r} could be {listed(found)}.", pool)
    return parts


def choose_nodes(
    pool: Sequence[Channel], drive: Sequence[Columns], steps: int | None, wishes: Selection
) -> list[Columns]:
    """`steps` is the input's length, or None if the states are on another clock."""
    oriented = partial(orient, steps=steps, time_axis=wishes.time_axis)
    unwanted = {name for pattern in wishes.exclude for name in _names_fitting(pool, pattern, oriented)}
    inputs = [name for part in drive for name in part.names] + [
        c.name for c in pool if is_called_input(c.name)
    ]
    unwanted |= set(inputs) - set(wishes.nodes)
    if wishes.nodes:
        parts = _pick(pool, wishes.nodes, oriented, unwanted)
    else:
        parts = [oriented(channel) for channel in _beyond_doubt(pool, drive, steps, unwanted)]
        parts = [part.only(set(part.names) - unwanted) for part in parts]
    parts = [part for part in parts if part.names]
    empty = [part.channel.name for part in parts if is_empty(part.channel)]
    parts = [part for part in parts if part.channel.name not in empty]
    if not parts:
        cause = f"{listed(empty)} holds no values." if empty else "No channel is left for the nodes."
        raise UnclearRoles(cause, pool)
    _check_units([part.channel for part in parts], pool, wishes)
    if empty:
        tell(f"Left out, as they hold no values: {listed(empty)}.")
    return parts


def _check_units(nodes: Sequence[Channel], pool: Sequence[Channel], wishes: Selection) -> None:
    if len(groups := by_units(nodes)) > 1 and not wishes.any_units:
        kinds = "; ".join(f"{listed(names, 3)} in {units or 'no unit'}" for units, names in groups.items())
        raise UnclearRoles(
            f"Nodes in different units have no common energy ({kinds}). "
            "Choose one kind with --nodes, or add --standardize.",
            pool,
        )


def could_be_node(channel: Channel, steps: int | None) -> bool:
    """False for clocks, counters, targets, and the short vectors that hold settings."""
    if is_bookkeeping(channel.name, channel.is_array) or is_called_input(channel.name) or channel.length < 2:
        return False
    if steps and channel.length <= steps / 10 and "time" not in channel.values.dims:
        return False
    if channel.is_array or len(changes := np.diff(channel.start())) < 10:
        return True
    return not (changes[0] > 0 and np.allclose(changes, changes[0], rtol=1e-6, atol=0))


def measures_drive(name: str, input: str) -> bool:
    """Whether a name suggests another drive, or this one measured: temperature for temperature_input."""
    quantity = re.sub(r"input|drive|stimulus|set_?point", "", leaf(input)).strip(" _")
    named_after = len(quantity) > 3 and quantity != leaf(input) and leaf(name).startswith(quantity)
    return named_after or sounds_like_drive(name)


def is_empty(channel: Channel) -> bool:
    if channel.is_array or not np.isnan(channel.start(100)).all():
        return False
    return bool(np.isnan(channel.values.values).all())


def by_units(channels: Sequence[Channel]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for channel in channels:
        groups[channel.units].append(channel.name)
    return groups


def _beyond_doubt(
    pool: Sequence[Channel], drive: Sequence[Columns], steps: int | None, unwanted: set[str]
) -> list[Channel]:
    left = [channel for channel in pool if channel.name not in unwanted and could_be_node(channel, steps)]
    if states := [channel for channel in left if leaf(channel.name) == "states"]:
        left = states
    input = drive[0].channel.name if drive else ""
    if drives := [
        channel.name for channel in left if not channel.is_array and measures_drive(channel.name, input)
    ]:
        raise UnclearRoles(f"{listed(drives, 4)} may be a drive, so choose the nodes with --nodes.", pool)
    if len(left) > 1 and any(channel.is_array for channel in left):
        raise UnclearRoles("Several arrays could hold the states, so choose with --nodes.", pool)
    return left


def _pick(
    pool: Sequence[Channel], patterns: Sequence[str], oriented: Orienter, unwanted: set[str] | None = None
) -> list[Columns]:
    """The channels, or the columns within arrays, that fit the patterns."""
    unwanted = unwanted or set()
    wanted = dict.fromkeys(name for pattern in patterns for name in _names_fitting(pool, pattern, oriented))
    channels = {channel.name: channel for channel in pool}
    whole = [oriented(channels[name]) for name in wanted if name in channels and name not in unwanted]
    parts = [part.only(set(part.names) - unwanted) for part in whole]
    if inside := wanted.keys() - channels.keys() - unwanted:
        arrays = _arrays([channel for channel in pool if channel.name not in wanted], "", oriented)
        parts += [part.only(inside) for part in arrays]
    return [part for part in parts if part.names]


def _names_fitting(pool: Sequence[Channel], pattern: str, oriented: Orienter) -> list[str]:
    found = fitting(pattern, [channel.name for channel in pool])
    if "*" in pattern:
        steady = {channel.name for channel in pool if could_be_node(channel, None)}
        found = [name for name in found if name in steady or is_called_input(name)] or found
    if not found:
        inside = [name for part in _arrays(pool, pattern, oriented) for name in part.names]
        # An array may be named without its groups, as a whole channel may.
        found = fitting(pattern, inside) or ("[" in pattern and fitting(f"*/{pattern}", inside)) or []
    if not found and "," in pattern and "[" not in pattern.partition(",")[0].rpartition("]")[2]:
        return [name for part in pattern.split(",") for name in _names_fitting(pool, part.strip(), oriented)]
    if not found:
        raise UnclearRoles(f"No channel of numbers is called {pattern!r}.", pool)
    return found


def _arrays(pool: Sequence[Channel], pattern: str, oriented: Orienter) -> Iterator[Columns]:
    """An array that cannot be flattened matters only if the pattern names it."""
    for channel in pool:
        if channel.is_array:
            with suppress(*(() if pattern.startswith(f"{channel.name}[") else (PhysrcError,))):
                if (part := oriented(channel)).names:
                    yield part
