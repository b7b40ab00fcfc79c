"""The report of what `score_tasks` found."""

import xarray as xr

from physrc import plot
from physrc.core.findings import counted, listed
from physrc.reporting.pages.layout import Page, panel_of

# Standard errors by which the device must beat a baseline.
CLEAR = 2


def page_of(tasks: xr.Dataset) -> Page:
    attrs, names = tasks.attrs, tasks.target.values.astype(str)
    worst = (tasks.nmse + CLEAR * tasks.nmse_stderr).values
    helps = worst < tasks.nmse_input.values.clip(max=1)
    wins = helps & (worst < tasks.nmse_delay_line.values)
    groups = {
        "Where it beats a delay line": (wins, "No linear filter of the recent input does as well"),
        "Where it helps less": (helps & ~wins, "It beats the newest input alone, but not a delay line"),
        "Where it does not help": (~helps, "It is not clearly better than the newest input alone"),
    }
    answer = {
        question: [f"{listed(names[chosen].tolist())}.", f"{meaning}."]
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
        panel_of(plot.mode_scores, tasks, "Where each task lies", scores),
        panel_of(plot.cumulative_scores, tasks, "Cumulative scores", cumulative),
    ]
    panels = {
        "Errors": [panel_of(plot.tasks, tasks, "Held-out error", errors)],
        "Which modes hold the tasks": modes if tasks.sizes["mode"] > 1 else [],
    }
    methods = (
        f"We used physrc {attrs['physrc_version']} to train a linear ridge readout on "
        f"{counted(int(attrs['nodes']), 'node')} for each task. Errors are normalised mean squared errors on "
        f"held-out steps, in {attrs['folds']}-fold cross-validation, with one standard error. The baselines "
        f"are the same readout on the newest input and on a delay line of {attrs['taps']} taps. Tasks were "
        "projected onto the modes of the states (Abdalla and Rontani, 2026)."
    )
    headline = f"The device beats a delay line on {wins.sum()} of {counted(len(names), 'task')}"
    return Page(tasks, headline, answer, panels, methods)
