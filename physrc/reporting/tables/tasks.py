"""The table of what `score_tasks` found."""

import json
import math
from collections.abc import Iterator

import xarray as xr

from physrc.core.metadata import findings_of
from physrc.reporting.summary import Summary, values_of

HEADER = ("task", "held-out NMSE", "input alone", "delay line", "accuracy", "capacity", "modes")
REPORTED = (
    *("target", "nmse", "nmse_stderr", "nmse_input", "nmse_delay_line", "accuracy", "ridge", "steps_scored"),
    *("target_capacity", "onset_mode", "offset_mode", "modes_used", "modes_scored"),
    *("kernel_rank", "generalization_rank_upper"),
)


def summarize(tasks: xr.Dataset) -> Summary:
    attrs, limit = tasks.attrs, float(tasks.generalization_rank_upper)
    generalization = (
        "cannot be told: it takes a longer record of an uncorrelated input"
        if math.isnan(limit)
        else f"at most {limit:.0f} (histories that share their last {attrs['recent_inputs']} inputs)"
    )
    kernel = f"{int(tasks.kernel_rank)} (singular values above {attrs['rank_threshold']:g} of the largest)"
    nodes = f"{attrs['nodes']:,} node{'s' * (int(attrs['nodes']) != 1)}"
    return Summary(
        title=f"{attrs['source']}: {nodes}, {tasks.sizes['time']:,} steps".removeprefix(": "),
        header=HEADER,
        rows=[_row(tasks.isel(target=index)) for index in range(tasks.sizes["target"])],
        facts=[("Kernel rank", kernel), ("Generalisation rank", generalization)],
        notes=list(_notes(tasks)),
        values={**values_of(tasks, REPORTED), "findings": findings_of(tasks)},
    )


def _row(task: xr.Dataset) -> list[str]:
    accuracy = float(task.accuracy)
    return [
        str(task.target.item()),
        _with_error(float(task.nmse), float(task.nmse_stderr)),
        f"{float(task.nmse_input):.3f}",
        f"{float(task.nmse_delay_line):.3f}",
        "" if math.isnan(accuracy) else f"{accuracy:.1%}",
        f"{float(task.target_capacity):.3f}",
        f"{int(task.onset_mode)}–{int(task.offset_mode)}" if task.modes_used > 0 else "none",
    ]


def _with_error(value: float, stderr: float) -> str:
    if stderr < 1e-6:
        return f"{value:.2g}"
    places = max(3, -math.floor(math.log10(stderr)))
    return f"{value:.{places}f} ± {stderr:.{places}f}"


def _notes(tasks: xr.Dataset) -> Iterator[str]:
    attrs = tasks.attrs
    yield (
        f"NMSE is the squared error over the target's variance, in {attrs['folds']}-fold cross-validation: "
        "1 is no better than the mean. Beside it is the same readout without the device, given the newest "
        f"input or the last {attrs['taps']}."
    )
    if "channel" in attrs:
        yield f"Built-in tasks derive from the input channel {attrs['channel']}."
    if (scored := int(tasks.modes_scored.min())) < tasks.sizes["mode"]:
        yield (
            f"There are few steps for so many nodes, so capacities count only the {scored} strongest modes. "
            "The NMSE uses every node. Record more steps."
        )
    for name, remark in json.loads(attrs["remarks"]).items():
        yield f"{name} {remark}."
    for finding in findings_of(tasks):
        yield finding["message"]
