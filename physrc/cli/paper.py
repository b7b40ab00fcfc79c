"""`physrc paper`"""

from pathlib import Path
from typing import Any

import click

from physrc.cli.outputs import FILE, force_option, json_option
from physrc.cli.sweep import scheduler_option, workers_option


@click.command()
@click.option("-o", "--output", type=FILE, required=True, metavar="FOLDER", help="Where to write them.")
@click.option("--networks", default=200, metavar="N", help="Networks of each family. Default: 200.")
@click.option("--steps", default=30_000, metavar="N", help="The length of each input. Default: 30,000.")
@workers_option
@scheduler_option
@json_option
@force_option
def command(output: Path, as_json: bool, **given: Any) -> None:
    """Reproduce the figures and tables of the method's paper.

    An interrupted run goes on where it was when the command is run again.
    """
    from physrc.paper.reproduce import reproduce

    tables = reproduce(output, **given)
    click.echo(tables.to_json() if as_json else str(tables))
