"""What `sweep` returns, as a table and as a report."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.conventions import SHOWN_DEGREES
from physrc.core.findings import Finding, decode_findings
from physrc.core.formatting import format_count, format_decibels, format_error, join_words
from physrc.core.results import describe_measure, flatten_sweep, list_swept_settings
from physrc.reporting.parts import Note, Page, Panel
from physrc.reporting.summary import Summary, extract_values
from physrc.reporting.wording import begin_methods, format_rounded

ROW_VARIABLE = "capacity"
MAX_PROFILES = 4
CAUTIONS = "Bear in mind"

SHOWN_POINTS = 20
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def build_table(swept: xr.Dataset) -> Summary:
    """A row for each of the best points."""
    points, axes, measure = flatten_sweep(swept), json.loads(swept.attrs["axes"]), swept.attrs["measure"]
    failed = np.flatnonzero(points.error.values != "")
    order = np.argsort(-points.score.values, kind="stable")[: points.sizes["point"] - len(failed)]
    best, labels = _select_best(points), axes or ["source"]
    degrees = points.degree.values[:SHOWN_DEGREES]
    header = [*labels, measure, *(f"C{degree}".translate(SUBSCRIPTS) for degree in degrees), "floor (dB)", ""]
    rows = [_build_row(points.isel(point=index), labels) for index in order[:SHOWN_POINTS]]
    place = {name: best[name].values.tolist() for name in [*axes, "source"]}
    facts = [("best", _name_point(best, axes))]
    if axes and place["source"] and swept.attrs.get("over") == "recordings":
        facts.append(("from", place["source"]))
    names = [str(name) for name in points.data_vars if set(points[name].dims) <= {"point", "degree"}]
    values = extract_values(points, [*axes, "degree", *(name for name in names if name != "findings")])
    values |= {"axes": axes, "measure": measure, "best_point": place, "left_out": swept.attrs.get("left_out")}
    title = f"{points.sizes['point']:,} points, by {measure}"
    if len(failed):
        title += f"; {len(failed):,} failed"
    if len(order) > SHOWN_POINTS:
        title += f"; the best {SHOWN_POINTS} are shown"
    return Summary(title, header, rows, facts, values=values)


def _build_row(point: xr.Dataset, labels: list[str]) -> list[str]:
    return [
        *(_format_setting(point[name].values.tolist()) for name in labels),
        format_error(point.score, point.score_stderr),
        *(f"{capacity:.2f}" for capacity in point.capacity.values[:SHOWN_DEGREES]),
        format_decibels(point.noise_floor),
        "best" if point.best else "tied" if point.tied else "",
    ]


def _format_setting(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _select_best(points: xr.Dataset) -> xr.Dataset:
    return points.isel(point=int(points.score.fillna(-np.inf).argmax("point")))


def _name_point(point: xr.Dataset, axes: list[str]) -> str:
    return ", ".join(
        f"{name} = {_format_setting(point[name].values.tolist())}" for name in axes or ["source"]
    )


def build_notes(swept: xr.Dataset) -> list[Note]:
    """Why the best point may not be the best, the findings, and what was left out."""
    points = flatten_sweep(swept)
    notes = [Note("legend", "Each point is measured with its own noise. ± is one standard error.")]
    notes += [
        Note(key, text, CAUTIONS) for key, text in _list_cautions(points, json.loads(swept.attrs["axes"]))
    ]
    if messages := _group_findings(points):
        commonest = sorted(messages, key=lambda code: -len(messages[code]))
        counts = ", ".join(f"{code} at {len(messages[code]):,}" for code in commonest)
        text = f"The checks found {counts} of the points. Analyse a point alone to read why."
        notes.append(Note("finding_codes", text))
    for index in np.flatnonzero(points.error.values != "")[:SHOWN_POINTS]:
        notes.append(Note("failed", f"left out: {points.source.values[index]}: {points.error.values[index]}"))
    if strays := swept.attrs.get("left_out"):
        notes.append(Note("stray_files", f"left out: {strays}"))
    return notes


def _list_cautions(points: xr.Dataset, axes: list[str]) -> Iterator[tuple[str, str]]:
    best = _select_best(points)
    if not best.score > 0:
        yield "no_best", "No point has any of this measure, so none is better than another."
    elif ties := int(points.tied.sum()) - 1:
        yield "ties", f"Within two standard errors of the best, and so perhaps as good: {ties:,} more."
    numeric = [axis for axis in axes if points[axis].dtype.kind in "if" and len(set(points[axis].values)) > 2]
    ends = [a for a in numeric if a != "seed" and best[a] in (points[a].min(), points[a].max())]
    if ends and best.score > 0:
        yield (
            "edge",
            f"The best point is at the end of the range of {', '.join(ends)}: a better may lie beyond.",
        )
    for name, what in (("node_count", "number of live nodes"), ("estimator", "estimator")):
        if len(set(points[name].values[points.error.values == ""])) > 1 and "nodes" not in axes:
            yield "differences", f"The points differ in their {what}, which alone changes the capacity."


def _group_findings(points: xr.Dataset) -> dict[str, list[str]]:
    """For each code, one message from each point that has it."""
    messages = defaultdict(list)
    for text in points.findings.values:
        for code, message in dict(decode_findings(text)).items():
            messages[code].append(message)
    return messages


def build_page(swept: xr.Dataset) -> Page:
    """The answer is the best point; the notes say what to bear in mind."""
    points, settings = flatten_sweep(swept), list_swept_settings(swept)
    best, measure = _select_best(points), describe_measure(swept.attrs["measure"])
    place, score = (
        _name_point(best, json.loads(swept.attrs["axes"])),
        format_error(best.score, best.score_stderr),
    )
    count = format_count(points.sizes["point"], "point")
    lowest, highest = format_rounded(points.score.min()), format_rounded(best.score)
    span = f"Over the {count}, it runs from {lowest} to {highest}."
    answer = {"The best point": [f"At {place}, the {measure} is {score}.", span] if best.score > 0 else []}
    methods = (
        f"{begin_methods(swept)}, with the {best.estimator.item()} "
        f"estimator, at {count} that differed in {join_words(settings)}, and ranked them by {measure}. "
        "Points within two standard errors of the best were counted as tied with it."
    )
    headline = f"The {measure} is greatest at {place}" if best.score > 0 else f"No point has any {measure}"
    panels = _build_sections(swept, settings) if points.total_capacity.max() > 0 else {}
    findings = [
        Finding(code, f"At {format_count(len(messages), 'point')}. At the first: {messages[0]}")
        for code, messages in _group_findings(points).items()
    ]
    return Page(headline, answer, panels, methods, findings)


def _build_sections(swept: xr.Dataset, settings: list[str]) -> dict[str, list[Panel]]:
    hidden = f" Each place shows the greatest value over {join_words(settings[2:])}." if settings[2:] else ""
    own = swept.attrs["measure"]
    readings = {
        own: "",
        "linear_capacity": "Recall of past inputs alone. The star is still the best point of the sweep.",
        "nonlinear_capacity": "All higher degrees together. It often rises where the linear capacity falls.",
        "effective_rank": "How many modes share the energy, in effect.",
    }
    readings[own] = "The star is the best point; rings are those that cannot be told from it."
    maps = [
        Panel("sweep", swept, f"The {describe_measure(name)}", reading + hidden, {"measure": name}, stem=name)
        for name, reading in readings.items()
    ]
    others = " At each value, the other settings are those that did best." * (len(settings) > 1)
    profiles = [
        Panel(
            "sweep_degrees",
            swept,
            f"Along {name}",
            f"Capacity by degree, with one standard error.{others}",
            {"over": name},
            stem=f"degrees_{number}",
        )
        for number, name in enumerate(settings[:MAX_PROFILES], 1)
    ]
    return {"Over the settings": maps, "By degree": profiles}
