"""physrc inspect"""

import click

from physrc.cli.outputs import json_option


@click.command("inspect")
@click.argument("files", nargs=-1, required=True)
@json_option
def command(files: tuple[str, ...], as_json: bool) -> None:
    """Show what a file holds, what is wrong with it, and the analyze command that it supports."""
    import physrc
    from physrc.analysis.inspection import inspect_files
    from physrc.io.stored import open_stored
    from physrc.reporting.inspection import summarize

    if len(files) == 1 and "*" not in files[0] and (stored := open_stored(files[0])) is not None:
        summary, advice = physrc.summary(stored), ""
    else:
        inspection = inspect_files(files)
        summary = summarize(inspection)
        last = (
            f"Try: {inspection.command}"
            if inspection.command
            else f"No command is suggested. {inspection.missing}"
        )
        advice = "\n".join(["\n", *inspection.evidence, last])
    click.echo(summary.to_json() if as_json else f"{summary}{advice}")
