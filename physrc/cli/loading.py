"""The options that say how files become a recording. They are named like the keywords of `physrc.load`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    import xarray as xr

Command = Callable[..., Any]


def _ends(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> tuple[int | None, ...] | None:
    if text is None:
        return None
    try:
        start, stop = (int(end) if end else None for end in text.split(":"))
    except ValueError:
        raise click.BadParameter("give START:STOP, as in 200: or 200:-100.") from None
    return start, stop


def _level_or_file(
    context: click.Context, parameter: click.Parameter, text: str | None
) -> float | str | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text


def _option(*flags: str, **settings: Any) -> tuple[str, Callable[[Command], Command]]:
    name = flags[0].removeprefix("--").replace("-", "_")
    return name, click.option(*flags, name, **settings)


OPTIONS = dict(
    [
        _option("--input", multiple=True, metavar="NAME", help="The input: a channel, a FILE, or FILE:NAME."),
        _option(
            "--nodes", multiple=True, metavar="NAME", help="A node's name, or a pattern with *. Repeatable."
        ),
        _option("--exclude", multiple=True, metavar="NAME", help="Nodes to leave out. Repeatable."),
        _option(
            "--each",
            type=click.Choice(["channel", "repeat", "step", "segment"]),
            help="What each of several files holds.",
        ),
        _option("--time-axis", type=int, metavar="N", help="Which axis of a bare array is time."),
        _option("--samples-per-step", type=float, help="Fold a raw trace that has this many samples a step."),
        _option("--virtual-nodes", type=int, metavar="N", help="Folding: nodes in each step."),
        _option("--mask", metavar="FILE", help="Folding: the mask, as a file or as 1,-1,..."),
        _option("--guard", type=float, help="Folding: the share of each slot dropped for settling."),
        _option("--lag", type=float, help="Folding: samples by which the response trails the drive."),
        _option("--start", type=float, help="Folding: the sample at which step 0 begins."),
        _option("--stimulus", metavar="FILE.json", help="Fold by the companion file of physrc stimulus."),
        _option("--region", metavar="Y0:Y1,X0:X1", help="Camera frames: the part to keep."),
        _option("--binning", type=int, metavar="N", help="Camera frames: average N × N pixels."),
        _option(
            "--dark", callback=_level_or_file, metavar="FILE", help="Camera frames: a dark frame or level."
        ),
        _option(
            "--resample", type=click.Choice(["mean", "last"]), help="Put the states onto the input's steps."
        ),
        _option("--crop", callback=_ends, metavar="START:STOP", help="The steps to keep."),
        _option("--detrend", is_flag=True, help="Take a straight line out of each node."),
        _option("--detrend-degree", type=int, metavar="N", help="Take out a polynomial instead."),
        _option("--average-repeats", is_flag=True, help="Average the plays of one input into one."),
        _option("--standardize", "--standardise", is_flag=True, help="Give each node unit variance."),
    ]
)


def load_options(command: Command) -> Command:
    """Add the options alone, for a command that takes several recordings."""
    for option in reversed(OPTIONS.values()):
        command = option(command)
    return command


def recording_options(command: Command) -> Command:
    """Add the options and the argument FILES, to be passed on to `open_recording`."""
    return click.argument("files", nargs=-1, required=True)(load_options(command))


def load_keywords(**given: Any) -> dict[str, Any]:
    """The keywords for `physrc.load` among a command's arguments, without those that the user left out."""
    stated = {
        name: given[name]
        for name in OPTIONS
        if given.get(name) not in (None, ()) and given[name] is not False
    }
    for name in ("input", "nodes", "exclude"):
        if isinstance(names := stated.get(name), tuple):
            stated[name] = names[0] if len(names) == 1 else list(names)
    return stated


def open_recording(files: str | Sequence[str], **given: Any) -> xr.Dataset:
    from physrc.loading.load import load

    return load(files, **load_keywords(**given))
