"""physrc inspect"""

import click

from physrc.cli.outputs import json_option


@click.command()
@click.argument("files", nargs=-1, required=True)
@json_option
def command(files: tuple[str, ...], as_json: bool) -> None:
    """Show what a file holds, and the analyze command that would probably fit."""
    import physrc
    from physrc.io.inspect import inspect_files
    from physrc.io.stored import open_stored
    from physrc.reporting.tables.inspection import summarize

    if len(files) == 1 and "*" not in files[0] and (stored := open_stored(files[0])) is not None:
        summary, advice = physrc.summary(stored), ""
    else:
        inspection = inspect_files(files)
        summary, advice = (
            summarize(inspection),
            f"\n\nTry: {inspection.command}" if inspection.command else "",
        )
    click.echo(summary.to_json() if as_json else f"{summary}{advice}")
