"""The table of a sweep: its best points, and those that failed."""

import json
from collections import Counter
from typing import Any

import numpy as np
import xarray as xr

from physrc.reporting.summary import Summary, decibels, plus_minus, values_of
from physrc.sweeps.run import points_of

SHOWN_POINTS = 20
SHOWN_DEGREES = 5
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def summarize(swept: xr.Dataset) -> Summary:
    points, axes, measure = points_of(swept), json.loads(swept.attrs["axes"]), swept.attrs["measure"]
    failed = np.flatnonzero(points.error.values != "")
    order = np.argsort(-points.score.values, kind="stable")[: points.sizes["point"] - len(failed)]
    best, labels = points.isel(point=order[0]), axes or ["source"]
    degrees = points.degree.values[:SHOWN_DEGREES]
    header = [*labels, measure, *(f"C{degree}".translate(SUBSCRIPTS) for degree in degrees), "floor (dB)", ""]
    rows = [_row(points.isel(point=index), labels) for index in order[:SHOWN_POINTS]]
    place = {name: best[name].values.tolist() for name in [*axes, "source"]}
    facts = [("best", ", ".join(f"{name} = {_text(place[name])}" for name in labels))]
    if axes and place["source"] and swept.attrs.get("over") == "recordings":
        facts.append(("from", place["source"]))
    notes = [f"left out: {points.source.values[i]}: {points.error.values[i]}" for i in failed[:SHOWN_POINTS]]
    notes += [f"left out: {strays}"] if (strays := swept.attrs.get("left_out")) else []
    names = [str(name) for name in points.data_vars if set(points[name].dims) <= {"point", "degree"}]
    values = values_of(points, [*axes, "degree", *(name for name in names if name != "findings")])
    values |= {"axes": axes, "measure": measure, "best_point": place, "left_out": strays}
    title = f"{points.sizes['point']:,} points, by {measure}"
    if len(failed):
        title += f"; {len(failed):,} failed"
    if len(order) > SHOWN_POINTS:
        title += f"; the best {SHOWN_POINTS} are shown"
    return Summary(title, header, rows, facts, [*_notes(points, best, axes), *notes], values)


def _row(point: xr.Dataset, labels: list[str]) -> list[str]:
    return [
        *(_text(point[name].values.tolist()) for name in labels),
        plus_minus(float(point.score), float(point.score_stderr)),
        *(f"{capacity:.2f}" for capacity in point.capacity.values[:SHOWN_DEGREES]),
        decibels(float(point.noise_floor)),
        "best" if point.best else "tied" if point.tied else "",
    ]


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)


def _notes(points: xr.Dataset, best: xr.Dataset, axes: list[str]) -> list[str]:
    notes = ["Each point is measured with its own noise. ± is one standard error."]
    if not best.score > 0:
        notes.append("No point has any of this measure, so none is better than another.")
    elif ties := int(points.tied.sum()) - 1:
        notes.append(f"Within two standard errors of the best, and so perhaps as good: {ties:,} more.")
    numeric = [axis for axis in axes if points[axis].dtype.kind in "if" and len(set(points[axis].values)) > 2]
    ends = [a for a in numeric if a != "seed" and best[a] in (points[a].min(), points[a].max())]
    if ends and best.score > 0:
        notes.append(
            f"The best point is at the end of the range of {', '.join(ends)}: a better may lie beyond."
        )
    for name, what in (("node_count", "number of live nodes"), ("estimator", "estimator")):
        if len(set(points[name].values[points.error.values == ""])) > 1 and "nodes" not in axes:
            notes.append(f"The points differ in their {what}, which alone changes the capacity.")
    found = (json.loads(text or "[]") for text in points.findings.values)
    if codes := Counter(code for findings in found for code in {f["code"]: None for f in findings}):
        counts = ", ".join(f"{code} at {count:,}" for code, count in codes.most_common())
        notes.append(f"The checks found {counts} of the points. Analyse a point alone to read why.")
    return notes
