"""A first look at a file: its channels, what is wrong with them, and the command that would probably fit."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.io.assemble import assemble
from physrc.io.channel import Channel, is_in_file
from physrc.io.columns import EAGER_VALUES
from physrc.io.discovery import Files, abridged, as_names, describe_files, find_files
from physrc.io.names import fitting, is_called_input, listed
from physrc.io.rows import clock_problems
from physrc.io.selection import by_units, could_be_node
from physrc.io.sources import read_sources
from physrc.io.suggestions import command_line, likely_roles
from physrc.preprocessing.clipping import clipped_share

# An input that changes this little from row to row is probably sampled several times a step.
OVERSAMPLED = 0.9


@dataclass(frozen=True)
class ChannelFacts:
    """The range and the problems are those of the first `examined` values."""

    name: str
    units: str
    shape: tuple[int, ...]
    sample_rate: float | None
    examined: int
    low: float
    high: float
    missing: int
    clipped: float


@dataclass(frozen=True)
class Inspection:
    source: str
    channels: list[ChannelFacts]
    problems: list[str]
    command: str | None


def inspect_files(files: Files) -> Inspection:
    names = as_names(files)
    paths = find_files(names)
    sources = read_sources(paths, {})
    pool = assemble(sources.pools, None, [], None)[1][0]
    channels = [_facts(channel, EAGER_VALUES // len(pool)) for channel in pool]
    problems = [finding.message for finding in sources.findings]
    if sources.text_columns:
        problems.append(f"Text, not numbers: {listed(list(sources.text_columns))}.")
    problems += _value_problems(channels) + _clock_problems(pool)
    if len(groups := by_units([channel for channel in pool if could_be_node(channel, None)])) > 1:
        kinds = listed([units or "none" for units in groups])
        problems.append(f"The channels have different units ({kinds}). Nodes need one, or --standardize.")

    options = {} if sources.stored else likely_roles(pool)
    if options is None:
        options = {"input": Path("INPUT_FILE")} if any(could_be_node(c, None) for c in pool) else None
        problems.append(
            "An input and its response were not both found here. The input may be in another file."
        )
    elif "samples_per_step" in options:
        problems.append(
            f"The input holds each value for {options['samples_per_step']:g} rows. If it is masked, that is "
            "one slot: give the samples in a whole step, and the mask."
        )
    elif not sources.stored:
        named = fitting(options.get("input", ""), [channel.name for channel in pool])
        drives = [c for c in pool if (c.name in named or is_called_input(c.name)) and not c.is_array]
        if drives and _smoothness(drives[0].start()) > OVERSAMPLED:
            problems.append(
                f"{drives[0].name} changes little from row to row. If a step lasts several rows, fold the "
                "trace with --samples-per-step and --virtual-nodes."
            )
    command = None if options is None else command_line(abridged(names), options)
    return Inspection(describe_files(paths), channels, problems, command)


def _facts(channel: Channel, budget: int) -> ChannelFacts:
    variable = channel.values
    if not variable.size:
        raise PhysrcError(f"{channel.name} holds no values. Save the file again.")
    part = variable
    if variable.ndim and is_in_file(variable):
        longest = "time" if "time" in variable.dims else variable.dims[int(np.argmax(variable.shape))]
        part = variable.isel({longest: slice(1 + budget * variable.sizes[longest] // variable.size)})
    values = part.values.ravel()
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if known.size else (math.nan, math.nan)
    step = _usual_step(channel.time)
    return ChannelFacts(
        channel.name,
        channel.units,
        variable.shape,
        1 / step if step else None,
        values.size,
        low,
        high,
        values.size - known.size,
        0.0 if channel.is_array else clipped_share(known),
    )


def _usual_step(time: np.ndarray | None) -> float | None:
    if time is None or len(time) < 2:
        return None
    changes = np.diff(time[:100_000].astype(float))
    usual = np.abs(changes - np.median(changes)) <= np.abs(np.median(changes))
    return abs(float(changes[usual].mean())) if usual.any() else None


def _value_problems(channels: list[ChannelFacts]) -> list[str]:
    filled = [channel for channel in channels if channel.missing < channel.examined]
    kinds = {
        "No values": [c.name for c in channels if c.missing == c.examined],
        "Constant": [c.name for c in filled if c.low == c.high and c.examined > 1],
        "Missing or overflowed values": [f"{c.name} ({c.missing:,})" for c in filled if c.missing],
        "Piled at a limit, as by clipping": [f"{c.name} ({c.clipped:.1%})" for c in filled if c.clipped],
        "Only the start was examined": [c.name for c in channels if c.examined < math.prod(c.shape)],
    }
    return [f"{kind}: {listed(names)}." for kind, names in kinds.items() if names]


def _clock_problems(pool: list[Channel]) -> list[str]:
    time = next((channel.time for channel in pool if channel.time is not None), None)
    return [] if time is None else clock_problems(time)


def _smoothness(values: np.ndarray) -> float:
    """The correlation of each value with the next."""
    known = values[np.isfinite(values)].astype(float)
    return 1 - np.var(np.diff(known)) / (2 * np.var(known)) if len(known) > 2 and np.var(known) else 0.0
