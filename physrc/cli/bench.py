import time
from pathlib import Path

import click

from physrc.cli.outputs import FILE


@click.command("bench")
@click.argument("rig", type=FILE, required=False)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The first port.  [default: free ones]"
)
def command(rig: Path | None, port: int) -> None:
    """Serve simulated instruments, until Ctrl-C.

    They listen on this computer only, and are all wired to one ESN. A simulated RIG's [bench] table sets that
    ESN and any faults.
    """
    from physrc_drivers.bench.servers import Bench

    from physrc.acquisition.rig import read_rig

    with Bench(settings=read_rig(rig).bench if rig else None, port=port) as bench:
        for name, address in bench.addresses.items():
            click.echo(f"{name:<24}{address}")
        click.echo("A scope's channel 1 shows the drive. Ctrl-C ends the bench.", err=True)
        try:
            while True:
                time.sleep(1)
        except KeyboardInterrupt:
            pass
