"""The options that say where a command's answer goes."""

from __future__ import annotations

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from physrc.core.writing import check_output, replacing

if TYPE_CHECKING:
    import xarray as xr

FILE = click.Path(path_type=Path)

output_option = click.option("-o", "--output", type=FILE, metavar="FILE.nc", help="Save as netCDF.")
report_option = click.option("--report", type=FILE, metavar="FILE.html", help="Write an HTML report.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, alone on standard output.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")


def check_outputs(*paths: Path | None, force: bool) -> None:
    """Refuse before the work starts, so that none of it is wasted."""
    for path in filter(None, paths):
        check_output(path, force)


def save(dataset: xr.Dataset, path: Path | None, force: bool) -> None:
    if path is not None:
        with replacing(path, force) as scratch:
            dataset.to_netcdf(scratch, engine="netcdf4")


def deliver(
    dataset: xr.Dataset, *, output: Path | None, as_json: bool, force: bool, report: Path | None = None
) -> None:
    """Save a result of any kind, write its report, and print its summary."""
    import physrc

    dataset = dataset.assign_attrs(command=shlex.join(["physrc", *sys.argv[1:]]))
    save(dataset, output, force)
    if report is not None:
        physrc.report(dataset, report, force=force)
    summary = physrc.summary(dataset)
    click.echo(summary.to_json() if as_json else str(summary))
