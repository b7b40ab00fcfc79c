"""The report of a comparison."""

import json
from functools import partial

import xarray as xr

from physrc import plot
from physrc.plot.labels import measure_in_words
from physrc.reporting.pages.layout import Page, Panel
from physrc.reporting.pages.methods import opening
from physrc.reporting.pages.words import joined
from physrc.reporting.summary import summary

STANDINGS = {
    "ahead": "ahead of",
    "behind": "behind",
    "indistinguishable": "level with",
    "inherited": "no better than",
}
RIVALS = {"twin": "its ESN twin", "best": "the best ESN found", "control": "the control"}
MAX_IN_HEADLINE = 3


def page_of(comparison: xr.Dataset) -> Page:
    against_esn, others = comparison.attrs["against"] == "esn", comparison.sizes["system"] - 1
    # The summary opens with one sentence for each of the others, and goes on to what they rest on.
    notes = summary(comparison).notes
    context = [note for note in notes[others:] if not note.startswith(("Entries are", "The checks found"))]
    rivals = [
        "The twin is the echo state network (ESN) that comes nearest to the device, and the best is the "
        "strongest one found. Both have the device's number of nodes, its input and its noise."
    ]
    answer = {"How it stands": notes[:others], "What that rests on": rivals * against_esn + context}
    spread = " Grey bars are the standard deviation over other networks at the same settings." * against_esn
    readings = {
        "capacity": ("Capacity by degree", f"Solid bars are the first system; marks are the others.{spread}"),
        "memory": (
            "Memory",
            "1 is perfect recall of the input that many steps ago." + spread.replace("bars", "bands"),
        ),
        "spectrum": (
            "The mode spectrum",
            "A flatter curve means that more modes stand above the same noise.",
        ),
    }
    empty = {"memory": not comparison.memory.max() > 0, "spectrum": comparison.sizes["mode"] < 2}
    panels = [
        Panel(show, *texts, partial(plot.comparison, comparison, show=show))
        for show, texts in readings.items()
        if not empty.get(show)
    ]
    findings = [
        {**finding, "message": f"In {name}. {finding['message']}"}
        for name, text in zip(comparison.system.values, comparison.findings.values, strict=True)
        if not against_esn or name not in ("twin", "best")
        for finding in json.loads(text or "[]")
    ]
    return Page(
        comparison,
        _headline(comparison, against_esn),
        answer,
        {"Side by side": panels},
        _methods(comparison, against_esn),
        findings=findings,
    )


def _headline(comparison: xr.Dataset, against_esn: bool) -> str:
    first, *others = comparison.system.values.tolist()
    verdicts = comparison.total_verdict.values[1:].tolist()
    if against_esn and not comparison.total_capacity[0] > 0:
        return "No computation was detected in the device"
    if len(others) > MAX_IN_HEADLINE:
        return f"In total capacity, {first} is ahead of {verdicts.count('ahead')} of the {len(others)} others"
    names = (
        RIVALS | ({} if comparison.get("twin_fits") else {"twin": "the nearest ESN"}) if against_esn else {}
    )
    parts = [
        f"{STANDINGS[verdict]} {names.get(name, name)}"
        for name, verdict in zip(others, verdicts, strict=True)
        if verdict
    ]
    return (
        f"In total capacity, {'the ' * (first == 'device')}{first} is {joined(parts or ['not comparable'])}"
    )


def _methods(comparison: xr.Dataset, against_esn: bool) -> str:
    attrs = comparison.attrs
    text = f"{opening(comparison)}, with the {comparison.estimator.values[0]} estimator. "
    if against_esn:
        text += (
            f"The device was compared with echo state networks of {int(comparison.node_count[0]):,} nodes, "
            f"driven by the same input and read at a signal-to-noise ratio of {float(comparison.snr_db):.1f} "
            f"dB. Among {attrs['networks_tried']:,} networks we sought the one nearest to the device in "
            "capacity by degree and in memory, and the one with the greatest "
            f"{measure_in_words(attrs['measure'])}. "
        )
    spread = ", together with the spread over other networks at the same settings" * against_esn
    return f"{text}A difference was counted if it exceeded twice the combined standard errors{spread}."
