from pathlib import Path

import click

from physrc.cli.acquire import conclude
from physrc.cli.outputs import FILE, json_option


@click.command("watch")
@click.argument("file", type=FILE)
@click.option("--once", is_flag=True, help="Show the answer so far, and do not wait for the run to end.")
@json_option
def command(file: Path, once: bool, as_json: bool) -> None:
    """Follow a run that is being recorded.

    FILE is the output of `physrc acquire`. Ctrl-C ends only the watching.
    """
    from physrc.acquisition.live_view import watch

    conclude(watch(file, once=once), report=None, as_json=as_json, force=False)
