"""The report of a sweep."""

import json
from collections import defaultdict
from functools import partial

import xarray as xr

from physrc import plot
from physrc.core.findings import counted
from physrc.plot.labels import measure_in_words
from physrc.plot.sweeps import swept_settings
from physrc.reporting.pages.layout import Page, Panel
from physrc.reporting.pages.methods import opening
from physrc.reporting.pages.words import joined, rounded
from physrc.reporting.summary import plus_minus, summary
from physrc.sweeps.run import points_of

MAX_PROFILES = 4


def page_of(swept: xr.Dataset) -> Page:
    points, table, settings = points_of(swept), summary(swept), swept_settings(swept)
    best, measure = (
        points.isel(point=int(points.best.argmax("point"))),
        measure_in_words(swept.attrs["measure"]),
    )
    place, score = dict(table.facts)["best"], plus_minus(float(best.score), float(best.score_stderr))
    count = counted(points.sizes["point"], "point")
    span = f"Over the {count}, it runs from {rounded(points.score.min())} to {rounded(best.score)}."
    answer = {
        "The best point": [f"At {place}, the {measure} is {score}.", span] if best.score > 0 else [],
        "Bear in mind": [
            note for note in table.notes[1:] if not note.startswith(("left out", "The checks found"))
        ],
    }
    methods = (
        f"{opening(swept)}, with the {best.estimator.item()} "
        f"estimator, at {count} that differed in {joined(settings)}, and ranked them by {measure}. Points "
        "within two standard errors of the best were counted as tied with it."
    )
    headline = f"The {measure} is greatest at {place}" if best.score > 0 else f"No point has any {measure}"
    panels = _panels(swept, settings) if points.total_capacity.max() > 0 else {}
    return Page(swept, headline, answer, panels, methods, findings=_findings(points))


def _panels(swept: xr.Dataset, settings: list[str]) -> dict[str, list[Panel]]:
    hidden = f" Each place shows the greatest value over {joined(settings[2:])}." if settings[2:] else ""
    own = swept.attrs["measure"]
    readings = {
        own: "",
        "linear_capacity": "Recall of past inputs alone. The star is still the best point of the sweep.",
        "nonlinear_capacity": "All higher degrees together. It often rises where the linear capacity falls.",
        "effective_rank": "How many modes share the energy, in effect.",
    }
    readings[own] = "The star is the best point; rings are those that cannot be told from it."
    maps = [
        Panel(
            name,
            f"The {measure_in_words(name)}",
            reading + hidden,
            partial(plot.sweep, swept, measure=name),
        )
        for name, reading in readings.items()
    ]
    others = " At each value, the other settings are those that did best." * (len(settings) > 1)
    profiles = [
        Panel(
            f"degrees_{number}",
            f"Along {name}",
            f"Capacity by degree, with one standard error.{others}",
            partial(plot.sweep_degrees, swept, over=name),
        )
        for number, name in enumerate(settings[:MAX_PROFILES], 1)
    ]
    return {"Over the settings": maps, "By degree": profiles}


def _findings(points: xr.Dataset) -> list[dict[str, str]]:
    """Each kind once, in the words of the first point that has it."""
    messages = defaultdict(list)
    for text in points.findings.values:
        for code, message in {each["code"]: each["message"] for each in json.loads(text or "[]")}.items():
            messages[code].append(message)
    return [
        {"code": code, "message": f"At {counted(len(found), 'point')}. At the first: {found[0]}"}
        for code, found in messages.items()
    ]
