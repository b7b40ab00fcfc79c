"""What `score_tasks` returns, as a table and as a report."""

import json
import math

import xarray as xr

from physrc.core.conventions import CLEAR_DIFFERENCE
from physrc.core.findings import read_findings
from physrc.core.formatting import format_count, format_error, format_list
from physrc.reporting.parts import FINDING, Note, Page, Panel
from physrc.reporting.summary import Summary, extract_values

ROW_VARIABLE = "nmse"

HEADER = ("task", "held-out NMSE", "input alone", "delay line", "accuracy", "capacity", "modes")
REPORTED = (
    *("target", "nmse", "nmse_stderr", "nmse_input", "nmse_delay_line", "accuracy", "ridge", "steps_scored"),
    *("target_capacity", "onset_mode", "offset_mode", "modes_used", "modes_scored"),
    *("kernel_rank", "generalization_rank_upper"),
)


def build_table(tasks: xr.Dataset) -> Summary:
    """A row for each task."""
    attrs, limit = tasks.attrs, float(tasks.generalization_rank_upper)
    generalization = (
        "cannot be told: it takes a longer record of an uncorrelated input"
        if math.isnan(limit)
        else f"at most {limit:.0f} (histories that share their last {attrs['recent_inputs']} inputs)"
    )
    kernel = f"{int(tasks.kernel_rank)} (singular values above {attrs['rank_threshold']:g} of the largest)"
    nodes = format_count(attrs["nodes"], "node")
    return Summary(
        title=f"{attrs['source']}: {nodes}, {tasks.sizes['time']:,} steps".removeprefix(": "),
        header=HEADER,
        rows=[_build_row(tasks.isel(target=index)) for index in range(tasks.sizes["target"])],
        facts=[("Kernel rank", kernel), ("Generalisation rank", generalization)],
        values={
            **extract_values(tasks, REPORTED),
            "findings": [finding._asdict() for finding in read_findings(tasks)],
        },
    )


def _build_row(task: xr.Dataset) -> list[str]:
    accuracy = float(task.accuracy)
    return [
        str(task.target.item()),
        _format_nmse(float(task.nmse), float(task.nmse_stderr)),
        f"{float(task.nmse_input):.3f}",
        f"{float(task.nmse_delay_line):.3f}",
        "" if math.isnan(accuracy) else f"{accuracy:.1%}",
        f"{float(task.target_capacity):.3f}",
        f"{int(task.onset_mode)}–{int(task.offset_mode)}" if task.modes_used > 0 else "none",
    ]


def _format_nmse(value: float, stderr: float) -> str:
    if stderr < 1e-6:
        return f"{value:.2g}"
    return format_error(value, stderr, places=max(3, -math.floor(math.log10(stderr))))


def build_notes(tasks: xr.Dataset) -> list[Note]:
    """How the tasks were scored, what is special about any of them, and the findings."""
    attrs = tasks.attrs
    legend = (
        f"NMSE is the squared error over the target's variance, in {attrs['folds']}-fold cross-validation: "
        "1 is no better than the mean. Beside it is the same readout without the device, given the newest "
        f"input or the last {attrs['taps']}."
    )
    notes = [Note("legend", legend)]
    if "channel" in attrs:
        notes.append(Note("channel", f"Built-in tasks derive from the input channel {attrs['channel']}."))
    if (scored := int(tasks.modes_scored.min())) < tasks.sizes["mode"]:
        text = (
            f"There are few steps for so many nodes, so capacities count only the {scored} strongest modes. "
            "The NMSE uses every node. Record more steps."
        )
        notes.append(Note("few_steps", text))
    notes += [Note("remark", f"{name} {remark}.") for name, remark in json.loads(attrs["remarks"]).items()]
    return notes + [Note(FINDING, finding.message) for finding in read_findings(tasks)]


def build_page(tasks: xr.Dataset) -> Page:
    """The tasks are grouped by the baseline that the device clearly beats."""
    attrs, names = tasks.attrs, tasks.target.values.astype(str)
    worst = (tasks.nmse + CLEAR_DIFFERENCE * tasks.nmse_stderr).values
    helps = worst < tasks.nmse_input.values.clip(max=1)
    wins = helps & (worst < tasks.nmse_delay_line.values)
    groups = {
        "Where it beats a delay line": (wins, "No linear filter of the recent input does as well"),
        "Where it helps less": (helps & ~wins, "It beats the newest input alone, but not a delay line"),
        "Where it does not help": (~helps, "It is not clearly better than the newest input alone"),
    }
    answer = {
        question: [f"{format_list(names[chosen].tolist())}.", f"{meaning}."]
        for question, (chosen, meaning) in groups.items()
        if chosen.any()
    }
    errors = (
        "0 is perfect, and 1 no better than the target's mean. The device earns its place where its dot lies "
        "left of both other marks."
    )
    scores = "Dark cells are the modes that hold each task, strongest on the left."
    cumulative = "Each task's capacity as modes are added. A late rise is the first to be lost to noise."
    modes = [
        Panel("mode_scores", tasks, "Where each task lies", scores),
        Panel("cumulative_scores", tasks, "Cumulative scores", cumulative),
    ]
    panels = {
        "Errors": [Panel("tasks", tasks, "Held-out error", errors)],
        "Which modes hold the tasks": modes if tasks.sizes["mode"] > 1 else [],
    }
    methods = (
        f"We used physrc {attrs['physrc_version']} to train a linear ridge readout on "
        f"{format_count(attrs['nodes'], 'node')} for each task. Errors are normalised mean squared errors "
        f"on held-out steps, in {attrs['folds']}-fold cross-validation, with one standard error. The "
        f"baselines are the same readout on the newest input and on a delay line of {attrs['taps']} taps. "
        "Tasks were projected onto the modes of the states (Abdalla and Rontani, 2026)."
    )
    headline = f"The device beats a delay line on {wins.sum()} of {format_count(len(names), 'task')}"
    return Page(headline, answer, panels, methods, read_findings(tasks))
