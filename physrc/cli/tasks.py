"""`physrc tasks`."""

from pathlib import Path
from typing import Any

import click

from physrc.cli.loading import OPTIONS, load_keywords, recording_options
from physrc.cli.outputs import check_outputs, deliver, force_option, json_option, output_option, report_option


@click.command(context_settings={"show_default": True})
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="A built-in task. Repeatable.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="A channel, a FILE, or FILE:NAME.")
@click.option("--channel", metavar="NAME", help="The input channel that built-in tasks derive from.")
@click.option("--folds", default=5, help="Stretches that are each predicted from the others.")
@click.option("--estimator", default="joint", type=click.Choice(["joint", "published"]), help="Of capacity.")
@click.option("--align/--no-align", default=True, help="Correct a lag between the input and the states.")
@click.option("--onset-threshold", default=0.01, help="δ_on.")
@click.option("--offset-threshold", default=0.01, help="δ_off.")
@click.option("--rank-threshold", default=0.01, help="Ranks count singular values above this of the largest.")
@click.option("--recent-inputs", default=3, help="Inputs that histories share, for the generalisation rank.")
@recording_options
@output_option
@report_option
@json_option
@force_option
def command(
    files: tuple[str, ...],
    tasks: tuple[str, ...],
    targets: tuple[str, ...],
    output: Path | None,
    report: Path | None,
    as_json: bool,
    force: bool,
    **options: Any,
) -> None:
    """Score benchmark tasks, or your own targets, on a recording.

    The built-in tasks are narmaN, parityN, delayN, forecastN and sine and, for a periodic input, square,
    triangle, sawtooth, cosine and double. With no --task or --target, it scores those that suit the input.
    """
    from physrc.loading.targets import load_with_targets
    from physrc.tasks.score import score_tasks

    check_outputs(output, report, force=force)
    recording, stored = load_with_targets(files, targets, **load_keywords(**options))
    settings = {name: value for name, value in options.items() if name not in OPTIONS}
    scores = score_tasks(recording, {**{task: task for task in tasks}, **stored} or None, **settings)
    deliver(scores, output=output, report=report, as_json=as_json, force=force)
