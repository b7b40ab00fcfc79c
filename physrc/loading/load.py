"""From files to a recording."""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError
from physrc.core.writing import PathLike, note_inputs
from physrc.io.columns import side_by_side
from physrc.io.discovery import Files, abridged, as_names, describe_files, find_files
from physrc.io.inputs import files_in_options
from physrc.io.names import is_called_input, leaf, listed
from physrc.io.selection import Selection, UnclearRoles, choose_nodes
from physrc.io.sources import (
    Sources,
    as_patterns,
    given_input,
    input_file,
    is_numbers,
    read_input,
    read_mask,
    read_sources,
)
from physrc.io.suggestions import command_line, describe_pool, likely_roles
from physrc.loading.build import Request, build_recording
from physrc.preprocessing import operations
from physrc.preprocessing.operations import Names

FOLDING = ("samples_per_step", "virtual_nodes", "mask", "guard", "lag", "start")
FRAME_OPTIONS = {"region": "crop", "binning": "binning", "dark": "dark"}


def load(
    files: Files,
    *,
    input: Names | PathLike | ArrayLike | None = None,
    nodes: Names | None = None,
    exclude: Names | None = None,
    each: str | None = None,
    time_axis: int | None = None,
    samples_per_step: float | None = None,
    virtual_nodes: int | None = None,
    mask: ArrayLike | PathLike | None = None,
    guard: float | None = None,
    lag: float | None = None,
    start: float | None = None,
    stimulus: PathLike | None = None,
    region: str | None = None,
    binning: int | None = None,
    dark: PathLike | ArrayLike | None = None,
    resample: str | None = None,
    crop: tuple[int | None, int | None] | None = None,
    detrend: bool = False,
    detrend_degree: int | None = None,
    average_repeats: bool = False,
    standardize: bool = False,
) -> xr.Dataset:
    """Open a recording. Roles that are left out are inferred only where the file leaves no doubt.

    Parameters
    ----------
    files
        A file, a folder, a pattern with `*`, or a list of them. They are taken in natural order.
    input
        The input's name or names; another file that holds it, as "FILE" or "FILE:NAME"; or its values.
    nodes, exclude
        A name, a pattern in which `*` is the only wildcard, or a list of them. The columns of an array
        are called `name[3]`, or `name[3,1]`.
    each
        What each of several files holds: a "channel", a "repeat", a "step" or a "segment".
    time_axis
        Which axis of a bare array is time, where the input's length does not settle it.
    samples_per_step, virtual_nodes, mask, guard, lag, start
        Fold a raw trace into virtual nodes: see `physrc.fold`. The mask may be a file.
    stimulus
        The companion file that `physrc stimulus` wrote. One with the trace's own name is found by itself.
    region, binning, dark
        For camera frames: the part to keep as "y0:y1,x0:x1", the side of the squares of pixels to
        average, and a dark frame or level to subtract.
    resample
        Put states that have a clock of their own onto the input's steps, by their "mean" or "last" sample.
    crop
        The steps to keep, as (start, stop).
    detrend, detrend_degree
        Take a straight line, or a polynomial of that degree, out of each node.
    average_repeats
        Average the plays of one input into one.
    standardize
        Give each node unit variance. Nodes in different units need it.

    Examples
    --------
    >>> load("run.txt", input="8_V[V]", nodes="*_V[V]", exclude="17_V[V]")  # doctest: +SKIP
    """
    options = {name: value for name, value in locals().items() if value is not None and value is not False}
    names = as_names(options.pop("files"))
    paths = find_files(names)
    note_inputs([*paths, *files_in_options(options)])
    elsewhere = input_file(input, paths)
    paths = [path for path in paths if not elsewhere or path.resolve() != elsewhere[0].resolve()] or paths
    if elsewhere or is_numbers(input):
        paths = [path for path in paths if path.is_dir() or not is_called_input(path.stem)] or paths
    sources = read_sources(
        paths, {FRAME_OPTIONS[name]: options[name] for name in FRAME_OPTIONS.keys() & options}
    )
    drive = read_input(*elsewhere) if elsewhere else given_input(input) if is_numbers(input) else None
    try:
        result = build_recording(sources, _request(options, drive, None if sources.stored else paths[0]))
    except UnclearRoles as error:
        raise _with_advice(error, names, options, sources, drive is not None) from None

    if crop is not None:
        if not isinstance(crop, tuple | list) or len(crop) != 2:
            raise PhysrcError(f"crop is {crop!r}; give the steps to keep as (start, stop).")
        result = operations.crop(result, *crop)
    if detrend or detrend_degree is not None:
        result = operations.detrend(result, 1 if detrend_degree is None else detrend_degree)
    if average_repeats:
        result = operations.average_repeats(result)
    if standardize:
        result = operations.standardize(result)
    return result.assign_attrs(
        source=describe_files(paths), source_files=json.dumps(names), load_options=json.dumps(_plain(options))
    )


def load_states(path: PathLike, nodes: Sequence[str]) -> np.ndarray:
    """(time, node): the named nodes from a file that needs no input. Repeats follow one another."""
    path, names = Path(path), list(map(str, nodes))
    sources = read_sources([path], {})
    if path in sources.stored:
        states = sources.stored[path].states
    else:
        pool = sources.pools[path]
        holders = {leaf(part) for name in names for part in (name, name.rpartition("[")[0])}
        named = tuple(channel.name for channel in pool if leaf(channel.name) in holders)
        try:
            parts = choose_nodes(pool, [], None, Selection(named, any_units=True))
        except UnclearRoles as error:
            raise PhysrcError(f"{path} has no {listed(names)}. It holds {describe_pool(pool)}.") from error
        states = side_by_side(parts, "node", path)
    found = states.node.values.tolist()
    spellings = {name.casefold(): name for name in found} | {name: name for name in found}
    wanted = [spellings.get(name) or spellings.get(name.casefold()) for name in names]
    if None not in wanted:
        states = states.sel(node=wanted)
    # A file without the recording's names can only be matched by position.
    elif any(wanted) or len(found) != len(names):
        missing = [name for name, match in zip(names, wanted, strict=True) if match is None]
        raise PhysrcError(f"{path} has no {listed(missing)}, only {listed(found)}. Record the same nodes.")
    return states.values.reshape(-1, len(names))


def _request(options: dict[str, Any], drive: xr.DataArray | None, trace: Path | None) -> Request:
    folding = {name: options[name] for name in FOLDING if name in options}
    if "mask" in folding:
        folding["mask"] = read_mask(folding["mask"])
    stimulus = Path(options["stimulus"]) if "stimulus" in options else None
    if not stimulus and drive is None and trace and trace.is_file() and trace.with_suffix(".json").is_file():
        from physrc.io.companion import find_companion

        stimulus = find_companion(trace)
    nodes, exclude = (tuple(as_patterns(options.get(name))) for name in ("nodes", "exclude"))
    return Request(
        input=as_patterns(options.get("input")) if drive is None else [],
        drive=drive,
        wishes=Selection(nodes, exclude, options.get("time_axis"), any_units="standardize" in options),
        each=options.get("each"),
        folding=folding,
        stimulus=stimulus,
        resample=options.get("resample"),
    )


def _with_advice(
    error: UnclearRoles, files: list[str], options: dict[str, Any], sources: Sources, elsewhere: bool
) -> PhysrcError:
    given = None if elsewhere else next(iter(as_patterns(options.get("input"))), None)
    kept = {name: value for name, value in options.items() if name not in ("nodes", "exclude")}
    if not elsewhere:
        kept.pop("input", None)
    text = f" ({listed(list(sources.text_columns), 4)}: text)" if sources.text_columns else ""
    advice = (
        "Name the nodes with --nodes." if elsewhere else "An input in another file is given as --input FILE."
    )
    if (guess := likely_roles(error.pool, given, elsewhere)) is not None:
        advice = f"Try: {command_line(abridged(files), _plain(guess | kept))}"
    return PhysrcError(f"{error} The channels are {describe_pool(error.pool)}{text}.\n{advice}")


def _plain(options: dict[str, Any]) -> dict[str, Any]:
    """Keywords as JSON can hold them. A long array is only said to have been one."""

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if name in ("input", "dark") and is_numbers(value):
            return "<array>"
        if name == "region" and not isinstance(value, str):
            ends = [(part.start, part.stop) if isinstance(part, slice) else part for part in value]
            return ",".join(":".join("" if end is None else str(end) for end in pair) for pair in ends)
        return np.asarray(value).tolist()

    return {name: plain(name, value) for name, value in options.items()}
