"""physrc convert"""

import os
from pathlib import Path
from typing import Any

import click

import physrc
from physrc.cli.options import files_argument, option_group
from physrc.cli.outputs import FILE, SAVED, Outputs, force_option
from physrc.core.options import LoadOptions, refuse_options


@click.command("convert")
@files_argument
@click.option("-o", "--output", type=FILE, required=True, metavar="FILE", help=SAVED)
@option_group("loading", LoadOptions)
@force_option
def command(files: tuple[str, ...], output: Path, loading: dict[str, Any], force: bool) -> None:
    """Save the states as they are loaded and folded, or a stored result, for another program."""
    from physrc.core.formatting import format_count
    from physrc.io.stored import open_stored

    Outputs(output, force=force).reserve()
    path = Path(os.path.expanduser(files[0]))
    if len(files) == 1 and path.is_file() and (dataset := open_stored(path)) is not None:
        refuse_options(loading, f"on {files[0]}, which is a stored result and not a recording")
        held = "the stored result"
    else:
        dataset = physrc.load(files, **loading)
        held = (
            f"{format_count(dataset.sizes['node'], 'node')} × {format_count(dataset.sizes['time'], 'step')}"
        )
    physrc.save(dataset, output, force=force)
    click.echo(f"Wrote {output}: {held}.")
