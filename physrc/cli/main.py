"""The `physrc` command: its subcommands, and errors as a line instead of a traceback."""

import gc
import importlib
import sys
from typing import Any, NoReturn

import click

from physrc.cli.signals import INTERRUPTED, ending_on_signals
from physrc.core.errors import PhysrcError
from physrc.core.writing import guarding_files

# Each is a module of this package that defines `command`.
COMMANDS = (
    "inspect",
    "analyze",
    "simulate",
    "predict",
    "tasks",
    "compare",
    "sweep",
    "stimulus",
    "acquire",
    "watch",
    "report",
    "bench",
    "paper",
)
# These have more to do on a signal than to end, such as ramping a source down.
HANDLE_SIGNALS = ("acquire", "watch", "bench")


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return importlib.import_module(f"physrc.cli.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        with guarding_files():
            return super().invoke(ctx)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="physrc")
@click.pass_context
def physrc(context: click.Context) -> None:
    """What a physical reservoir computes, and how much of it stands above the noise.

    To try it: physrc simulate -o run.nc && physrc analyze run.nc
    """
    if context.invoked_subcommand not in HANDLE_SIGNALS:
        context.with_resource(ending_on_signals())


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        # A pipe on Windows would otherwise fail on the first γ.
        stream.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # Importing the scientific libraries makes many objects and no garbage.
    gc.set_threshold(200_000)
    try:
        # A * may be meant for the names of nodes. Where it is meant for files, load expands it.
        sys.exit(physrc.main(prog_name="physrc", standalone_mode=False, windows_expand_args=False))
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), error.exit_code)
    except click.Abort:
        _fail(INTERRUPTED, 130)
    except (PhysrcError, OSError) as error:
        _fail(str(error), 1)
    except MemoryError:
        _fail("Out of memory. Use fewer nodes or steps.", 1)


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"physrc: {message}", err=True)
    sys.exit(status)
