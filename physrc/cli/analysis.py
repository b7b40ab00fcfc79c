"""The commands that take one recording: analyze, predict, tasks and report."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import physrc
from physrc.cli.options import files_argument, option_group
from physrc.cli.outputs import FILE, Outputs, force_option, note_named_inputs, output_options
from physrc.core.options import AnalysisOptions, LoadOptions, TaskOptions, refuse_options

if TYPE_CHECKING:
    import xarray as xr

Keywords = dict[str, Any]

MODE_THRESHOLDS = ("onset_threshold", "offset_threshold")


@click.command()
@files_argument
@option_group("loading", LoadOptions)
@option_group("analysis", AnalysisOptions)
@output_options
def analyze(files: tuple[str, ...], loading: Keywords, analysis: Keywords, outputs: Outputs) -> None:
    """Capacity by degree, and how much stands above the noise."""
    outputs.reserve()
    outputs.deliver(_analyze_files(files, loading, analysis))


@click.command(context_settings={"show_default": True})
@files_argument
@option_group("loading", LoadOptions)
@click.option(
    "--averages", type=int, multiple=True, metavar="M", help="Repeats averaged. Repeatable.  [default: 16]"
)
@click.option("--noise-reduction-db", default=0.0, metavar="DB", help="A readout that is this much quieter.")
@click.option("--share", default=0.9, help="Find the averages that recover this share.")
@option_group("analysis", AnalysisOptions, skip=MODE_THRESHOLDS)
@output_options
def predict(
    files: tuple[str, ...],
    averages: tuple[int, ...],
    loading: Keywords,
    analysis: Keywords,
    outputs: Outputs,
    **given: Any,
) -> None:
    """Forecast what averaging gives, from a recording, a result or stored task scores."""
    if analysis.get("estimator") == "published":
        refuse_options(["estimator"], "as published here, since a forecast needs the joint estimator")
    outputs.reserve()
    usual = 1 if given["noise_reduction_db"] else 16
    counts = averages if len(averages) > 1 else averages[0] if averages else usual
    outputs.deliver(physrc.predict(_open_result(files, loading, analysis), counts, **given))


@click.command(context_settings={"show_default": True})
@files_argument
@click.option("--task", "names", multiple=True, metavar="NAME", help="A built-in task. Repeatable.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="A channel, a FILE, or FILE:NAME.")
@click.option(
    "--test", multiple=True, metavar="FILE", help="Train on FILES and score on this recording. Repeatable."
)
@option_group("scoring", TaskOptions)
@option_group("analysis", AnalysisOptions, only=("estimator", "align", *MODE_THRESHOLDS))
@option_group("loading", LoadOptions)
@output_options
def tasks(
    files: tuple[str, ...],
    names: tuple[str, ...],
    targets: tuple[str, ...],
    test: tuple[str, ...],
    loading: Keywords,
    analysis: Keywords,
    scoring: Keywords,
    outputs: Outputs,
) -> None:
    """Score benchmark tasks, or your own targets, on a recording.

    The built-in tasks are narmaN, parityN, delayN, forecastN, xorN, header10110 and sine and, for a periodic
    input, square, triangle, sawtooth, cosine and double. With no --task or --target, it scores the benchmark
    that was played (physrc stimulus --task), or else the tasks that suit the input.
    """
    from physrc.loading.targets import list_own_channels, load_with_targets

    outputs.reserve()
    recording, stored = load_with_targets(files, targets, **loading)
    if test:
        scoring["test"], own = load_with_targets(test, list_own_channels(targets), **loading)
        scoring["test_targets"] = own or None
    chosen = {**{name: name for name in names}, **stored}
    outputs.deliver(physrc.score_tasks(recording, chosen or None, **analysis, **scoring))


@click.command()
@files_argument
@option_group("loading", LoadOptions)
@option_group("analysis", AnalysisOptions)
@click.option(
    "-o",
    "--output",
    "--report",
    "output",
    type=FILE,
    default="report.html",
    metavar="FILE.html",
    help="FILE.csv or FILE.tex gets the table alone.  [default: report.html]",
)
@click.option("--export", type=FILE, metavar="FOLDER", help="Also write the table and each figure as files.")
@force_option
def report(
    files: tuple[str, ...],
    loading: Keywords,
    analysis: Keywords,
    output: Path,
    export: Path | None,
    force: bool,
) -> None:
    """Write an HTML report on a stored result, or on a recording.

    --export writes the table as CSV and LaTeX, and the figures as PDF, SVG and PNG.
    """
    from physrc.core.messages import tell
    from physrc.reporting.report import reserve_report

    note_named_inputs()
    reserve_report(output, export, force)
    physrc.report(_open_result(files, loading, analysis), output, export=export, force=force)
    tell(f"Wrote {output}{f', and the table and figures in {export}' if export else ''}.")


def _analyze_files(files: tuple[str, ...], loading: Keywords, analysis: Keywords) -> xr.Dataset:
    from physrc.analysis.settings import Settings

    # A mistake in the options is refused before a long file is read.
    Settings(**analysis)
    return physrc.analyze(physrc.load(files, **loading), **analysis)


def _open_result(files: tuple[str, ...], loading: Keywords, analysis: Keywords) -> xr.Dataset:
    """The stored result that FILES name, or else the analysis of the recording that they do."""
    from physrc.io.stored import open_stored

    path = Path(os.path.expanduser(files[0]))
    stored = open_stored(path) if len(files) == 1 and path.is_file() else None
    if stored is None:
        return _analyze_files(files, loading, analysis)
    refuse_options([*loading, *analysis], f"on {files[0]}, which is a stored result and not a recording")
    return stored
