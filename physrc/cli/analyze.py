"""`physrc analyze`"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from physrc.cli.loading import open_recording, recording_options
from physrc.cli.outputs import (
    FILE,
    check_outputs,
    deliver,
    force_option,
    json_option,
    output_option,
    report_option,
)

if TYPE_CHECKING:
    import xarray as xr


def _windows(context: click.Context, parameter: click.Parameter, text: str | None) -> dict[int, int] | None:
    if text is None:
        return None
    try:
        pairs = (part.replace("=", ":").split(":") for part in text.strip("{} ").split(","))
        return {int(degree): int(window) for degree, window in pairs}
    except ValueError:
        raise click.BadParameter("give DEGREE:WINDOW pairs, as in 1:30,2:14,3:10.") from None


OPTIONS = {
    "estimator": click.option(
        "--estimator", type=click.Choice(["joint", "published"]), default="joint", help="Default: joint."
    ),
    "delays": click.option(
        "--delays", callback=_windows, metavar="1:30,2:14", help="Each degree's window. Default: search."
    ),
    "noise": click.option("--noise", type=FILE, metavar="FILE", help="States under a constant drive."),
    "threshold": click.option(
        "--threshold", type=float, help="ε: the least capacity of a target that counts."
    ),
    "surrogates": click.option("--surrogates", default=0, metavar="N", help="Set ε from N shuffled targets."),
    "max_targets": click.option("--max-targets", type=int, metavar="N", help="The search's budget."),
    "align": click.option("--align/--no-align", default=True, help="Correct a lag. Default: on."),
    "onset_threshold": click.option("--onset-threshold", default=0.01, help="δ_on. Default: 0.01."),
    "offset_threshold": click.option("--offset-threshold", default=0.01, help="δ_off. Default: 0.01."),
}


def analysis_options(command: Any) -> Any:
    for option in reversed(OPTIONS.values()):
        command = option(command)
    return command


def take_settings(given: dict[str, Any]) -> dict[str, Any]:
    """Remove the keywords of `analyze` from a command's options, and return them."""
    return {name: given.pop(name) for name in OPTIONS}


def result_from(given: dict[str, Any]) -> xr.Dataset:
    """The stored result that a command's FILES name, or else the analysis of the recording that they do."""
    import physrc
    from physrc.io.stored import open_stored

    settings = take_settings(given)
    stored = open_stored(given["files"][0]) if len(given["files"]) == 1 else None
    return physrc.analyze(open_recording(**given), **settings) if stored is None else stored


@click.command()
@recording_options
@analysis_options
@output_option
@report_option
@json_option
@force_option
def command(output: Path | None, report: Path | None, as_json: bool, force: bool, **given: Any) -> None:
    """Capacity by degree, and how much stands above the noise."""
    import physrc

    check_outputs(output, report, force=force)
    settings = take_settings(given)
    result = physrc.analyze(open_recording(**given), **settings)
    deliver(result, output=output, report=report, as_json=as_json, force=force)
