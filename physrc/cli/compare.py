"""`physrc compare`"""

from pathlib import Path
from typing import Any

import click

from physrc.cli.analyze import analysis_options, take_settings
from physrc.cli.loading import load_keywords, load_options
from physrc.cli.outputs import (
    check_outputs,
    deliver,
    force_option,
    json_option,
    output_option,
    report_option,
)
from physrc.cli.sweep import measure_option


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--name", "names", multiple=True, metavar="NAME", help="Each system's name, in order. Repeatable."
)
@click.option("--control", metavar="FILE", help="A recording or result with the device bypassed.")
@click.option("--esn/--no-esn", default=True, help="Set one recording beside ESNs. Default: on.")
@measure_option
@click.option("--snr-db", type=float, metavar="DB", help="The ESNs' SNR. Default: the device's own noise.")
@click.option("--seed", default=0, help="Fixes the search.")
@load_options
@analysis_options
@output_option
@report_option
@json_option
@force_option
def command(
    files: tuple[str, ...], output: Path | None, report: Path | None, as_json: bool, force: bool, **given: Any
) -> None:
    """A device beside ESNs of its size and noise, or beside other devices.

    Each of FILES is one system: a recording or a saved result. With --each, they are one recording together.
    """
    import physrc
    from physrc.sweeps.points import open_source

    check_outputs(output, report, force=force)
    loading = load_keywords(**given)
    systems = [physrc.load(files, **loading)] if given["each"] else [open_source(f, loading) for f in files]
    comparison = physrc.compare(
        *systems,
        names=given["names"] or None,
        control=open_source(given["control"], loading) if given["control"] else None,
        **{name: given[name] for name in ("esn", "measure", "snr_db", "seed")},
        **take_settings(given),
    )
    deliver(comparison, output=output, report=report, as_json=as_json, force=force)
