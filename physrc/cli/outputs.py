"""The options that say where a command's answer goes."""

from __future__ import annotations

import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from physrc.core.writing import note_inputs, reserve_outputs

if TYPE_CHECKING:
    import xarray as xr


class _File(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        # No shell on Windows expands ~, and none anywhere does in --output=~/name.
        return Path(os.path.expanduser(super().convert(value, param, ctx)))  # type: ignore[arg-type]


FILE = _File()


def _report_path(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    if path is not None:
        from physrc.reporting.report import check_suffix

        check_suffix(path)
    return path


output_option = click.option("-o", "--output", type=FILE, metavar="FILE.nc", help="Save as netCDF.")
report_option = click.option(
    "--report", type=FILE, callback=_report_path, metavar="FILE.html", help="Write an HTML report."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, alone on standard output.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")


def note_named_inputs() -> None:
    """Note the files that the command was given, so that --force is never advised for one of them."""
    from physrc.io.inputs import files_in_options, files_named

    options = click.get_current_context().params
    names = [*options.get("files", ()), *(options.get(name) for name in ("targets", "control", "table"))]
    note_inputs([*files_named(names), *files_in_options(options)])


def check_outputs(*paths: Path | None, force: bool) -> None:
    """Refuse before the work starts, so that none of it is wasted."""
    note_named_inputs()
    given = list(filter(None, paths))
    reserve_outputs(*given, force=force)
    for path in given:
        if path.suffix.lower() == ".nc":
            from physrc.io.netcdf_files import check_netcdf_name

            check_netcdf_name(path)


def deliver(
    dataset: xr.Dataset, *, output: Path | None, as_json: bool, force: bool, report: Path | None = None
) -> None:
    """Save a result of any kind, write its report, and print its summary even if those fail."""
    import physrc
    from physrc.io.stored import store

    dataset = dataset.assign_attrs(command=shlex.join(["physrc", *sys.argv[1:]]))
    try:
        if output is not None:
            store(dataset, output, force)
        if report is not None:
            physrc.report(dataset, report, force=force)
    finally:
        summary = physrc.summary(dataset)
        click.echo(summary.to_json() if as_json else str(summary))
