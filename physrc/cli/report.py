"""`physrc report`"""

from pathlib import Path
from typing import Any

import click

from physrc.cli.analyze import analysis_options, result_from
from physrc.cli.loading import recording_options
from physrc.cli.outputs import FILE, force_option, note_named_inputs


@click.command()
@recording_options
@analysis_options
@click.option(
    "-o",
    "--output",
    "--report",
    "output",
    type=FILE,
    default="report.html",
    metavar="FILE.html",
    help="Default: report.html. FILE.csv or FILE.tex gets the table alone.",
)
@click.option("--export", type=FILE, metavar="FOLDER", help="Also write the table and each figure as files.")
@force_option
def command(output: Path, export: Path | None, force: bool, **given: Any) -> None:
    """Write an HTML report on a stored result, or on a recording.

    --export writes the table as CSV and LaTeX, and the figures as PDF, SVG and PNG.
    """
    from physrc.core.messages import tell
    from physrc.reporting.report import report, reserve_report

    note_named_inputs()
    reserve_report(output, export, force)
    report(result_from(given), output, export=export, force=force)
    tell(f"Wrote {output}{f', and the table and figures in {export}' if export else ''}.")
