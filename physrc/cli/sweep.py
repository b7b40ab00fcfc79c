"""`physrc sweep`"""

from pathlib import Path
from typing import Any

import click

from physrc.cli.analyze import analysis_options, take_settings
from physrc.cli.loading import OPTIONS, load_keywords, load_options
from physrc.cli.outputs import (
    FILE,
    check_outputs,
    deliver,
    force_option,
    json_option,
    output_option,
    report_option,
)
from physrc.core.writing import check_distinct

MAX_GRID_VALUES = 100_000

measure_option = click.option(
    "--measure",
    default="total_capacity",
    metavar="NAME",
    help="What counts as best: total_capacity (default), linear_capacity, nonlinear_capacity, "
    "noise_aware_capacity, or one degree's, as in capacity_3 or snr_3.",
)
workers_option = click.option(
    "--workers", type=int, metavar="N", help="Local processes. Default: one a core."
)
scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on this dask scheduler's workers."
)


def _value(text: str) -> Any:
    for kind in (int, float):
        try:
            return None if text.lower() in ("none", "inf") else kind(text)
        except ValueError:
            continue
    return text


def _values(text: str, option: str) -> Any:
    """One value for --set; for the others a list, LOW:HIGH for --draw and LOW:HIGH:COUNT for --grid."""
    if option == "fixed":
        return _value(text)
    if ":" not in text:
        return [_value(part.strip()) for part in text.split(",")]
    if option == "draw":
        low, high = map(_value, text.split(":"))
        return low, high
    low, high, count = map(_value, text.split(":"))
    if not 2 <= count <= MAX_GRID_VALUES:
        raise ValueError
    spaced = [float(f"{low + (high - low) * step / (count - 1):.12g}") for step in range(count)]
    return [int(value) for value in spaced] if all(value.is_integer() for value in spaced) else spaced


def _settings(context: click.Context, parameter: click.Parameter, texts: tuple[str, ...]) -> dict[str, Any]:
    try:
        pairs = [text.split("=") for text in texts]
        return {name.replace("-", "_"): _values(values, str(parameter.name)) for name, values in pairs}
    except (ValueError, TypeError):
        raise click.BadParameter(f"give {parameter.metavar}.") from None


def _setting(*flags: str, metavar: str, help: str) -> Any:
    return click.option(*flags, multiple=True, callback=_settings, metavar=metavar, help=help)


@click.command()
@click.argument("files", nargs=-1)
@click.option("--pattern", metavar="TEXT", help="Coordinates in the files' names, as in 'bias{bias}V.csv'.")
@click.option("--table", type=FILE, metavar="FILE", help="Coordinates in a table with a column `file`.")
@_setting("--grid", metavar="NAME=A,B,C or NAME=LOW:HIGH:COUNT", help="An ESN setting's values. Repeatable.")
@_setting("--draw", metavar="NAME=LOW:HIGH or NAME=A,B,C", help="An ESN setting to draw. Repeatable.")
@_setting("--set", "fixed", metavar="NAME=VALUE", help="An ESN setting for every point. Repeatable.")
@click.option("--draws", default=100, metavar="N", help="How many networks to draw. Default: 100.")
@click.option("--seed", default=0, help="Fixes the draws, and the network of a grid.")
@measure_option
@workers_option
@scheduler_option
@click.option("--checkpoint", type=FILE, metavar="FILE", help="Keep finished points. Default: beside -o.")
@load_options
@analysis_options
@output_option
@report_option
@json_option
@force_option
def command(
    files: tuple[str, ...], output: Path | None, report: Path | None, as_json: bool, force: bool, **given: Any
) -> None:
    """Many files or ESN settings, and the best among them.

    An interrupted sweep with -o goes on where it was when the command is run again.
    """
    import physrc

    scratch = None
    if output and not given["checkpoint"]:
        scratch = given["checkpoint"] = output.parent / f"{output.name}.checkpoint"
    check_distinct(*filter(None, [output, report, given["checkpoint"]]))
    check_outputs(output, report, force=force)
    options = {name: value for name, value in take_settings(given).items() if value is not None}
    options |= load_keywords(**{name: given.pop(name) for name in OPTIONS}) | given.pop("fixed")
    if not files and isinstance(options.get("nodes"), str) and (given["grid"] or given["draw"]):
        options["nodes"] = _value(options["nodes"])
    found = physrc.sweep(list(files) or None, **given | options)
    deliver(found, output=output, report=report, as_json=as_json, force=force)
    if scratch:
        scratch.unlink(missing_ok=True)
