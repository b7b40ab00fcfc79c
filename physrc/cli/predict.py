"""`physrc predict`"""

from pathlib import Path
from typing import Any

import click

from physrc.cli.analyze import analysis_options, result_from
from physrc.cli.loading import recording_options
from physrc.cli.outputs import check_outputs, deliver, force_option, json_option, output_option, report_option


@click.command()
@recording_options
@click.option(
    "--averages", type=int, multiple=True, metavar="M", help="Plays averaged. Repeatable. Default: 16."
)
@click.option("--noise-reduction-db", default=0.0, metavar="DB", help="A readout that is this much quieter.")
@click.option("--share", default=0.9, help="Find the averages that recover this share. Default: 0.9.")
@analysis_options
@output_option
@report_option
@json_option
@force_option
def command(
    averages: tuple[int, ...],
    noise_reduction_db: float,
    share: float,
    output: Path | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    **given: Any,
) -> None:
    """Forecast capacity after averaging, from a result or a recording."""
    import physrc

    check_outputs(output, report, force=force)
    counts = averages if len(averages) > 1 else averages[0] if averages else 1 if noise_reduction_db else 16
    forecast = physrc.predict(result_from(given), counts, noise_reduction_db=noise_reduction_db, share=share)
    deliver(forecast, output=output, report=report, as_json=as_json, force=force)
