from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from physrc.cli.outputs import FILE, check_outputs, deliver, force_option, json_option, report_option
from physrc.cli.signals import ending_on_signals
from physrc.core.errors import PhysrcError
from physrc.core.writing import check_distinct

if TYPE_CHECKING:
    import xarray as xr


@click.command("acquire")
@click.argument("rig", type=FILE)
@click.option("-o", "--output", type=FILE, metavar="FILE.nc", help="The file to stream into.")
@click.option("--steps", type=int, help="The file's total length.  [default: the rig's, or 10000]")
@click.option("--precision", type=float, metavar="DB", help="End once γ has this standard error.")
@click.option("--resume", is_flag=True, help="Continue the file, in a new segment.")
@click.option("--dry-run", is_flag=True, help="Check the rig and show the plan. Nothing is sent.")
@click.option("--no-analysis", is_flag=True, help="Only record.")
@report_option
@json_option
@force_option
def command(
    rig: Path,
    output: Path | None,
    steps: int | None,
    precision: float | None,
    resume: bool,
    dry_run: bool,
    no_analysis: bool,
    report: Path | None,
    as_json: bool,
    force: bool,
) -> None:
    """Drive a device and record it, while γ settles.

    RIG is a TOML file that names the instruments, the stimulus and the limits.
    """
    from physrc.acquisition.run import Acquisition, follow

    if output is None and not dry_run:
        raise click.UsageError("Give the file to record into, with -o FILE.nc.")
    if no_analysis and (as_json or report):
        raise click.UsageError("--json and --report need the analysis. Leave out --no-analysis.")
    check_distinct(*filter(None, [output, report]))
    live = not no_analysis
    run = Acquisition(
        rig, output or "", steps=steps, precision=precision, resume=resume, force=force, live=live
    )
    if dry_run:
        click.echo(run.plan())
        return
    check_outputs(report, force=force)
    recording = follow(run, live=live)
    click.echo(f"{output} holds {run.steps:,} steps of {recording.sizes['node']:,} nodes.", err=True)
    if live:
        conclude(recording, report=report, as_json=as_json, force=force)


@ending_on_signals()
def conclude(recording: xr.Dataset, *, report: Path | None, as_json: bool, force: bool) -> None:
    """Print the answer. A recording that is too short for one is no failure of its run."""
    import physrc

    try:
        result = physrc.analyze(recording)
    except PhysrcError as error:
        if as_json or report:
            raise
        click.echo(f"No answer yet. {error}", err=True)
    else:
        deliver(result, output=None, report=report, as_json=as_json, force=force)
