"""The report of an analysis."""

import numpy as np
import xarray as xr

from physrc import plot
from physrc.analysis.forecasts import predict
from physrc.plot.outlooks import AVERAGES
from physrc.plot.readings import shows_range
from physrc.presentation.pages.layout import Page, Panel, panel_of
from physrc.presentation.pages.methods import command_of, methods_of
from physrc.presentation.pages.verdicts import verdict_of

FORECAST = (
    "Dots were measured; curves are the forecast for the average of several plays of one input, with one standard "
    "error. A flat curve will not gain from less noise."
)


def page_of(res: xr.Dataset) -> Page:
    found = bool(res.total_capacity > 0)
    forecast = predict(res, AVERAGES) if found and "degree_covariance" in res else None
    verdict = verdict_of(res, forecast)
    answer = {
        "What it computes": verdict.computes,
        "What limits it": verdict.limits,
        "What to try next": verdict.next_steps,
    }
    # A figure that would be empty, or one block of colour, is left out.
    panels = {
        "What it computes, and above what noise": _degrees(res, found),
        "What would help": _outlook(res, forecast),
        "Which modes hold it" if found else "The modes": _modes(res, found) if res.sizes["mode"] > 1 else [],
        "The recording": _recording(res),
    }
    return Page(res, verdict.headline, answer, panels, methods_of(res), command_of(res))


def forecast_panel(forecast: xr.Dataset) -> Panel:
    apart = (forecast.capacity - forecast.capacity_lower).max() > 0.02 * forecast.capacity.max()
    dotted = " Dotted curves hold if the noise is only the least that it can be." * bool(apart)
    return panel_of(plot.forecast, forecast, "Averaging", FORECAST + dotted)


def _degrees(res: xr.Dataset, found: bool) -> list[Panel]:
    limits = " Triangles are 95% limits on degrees that were not detected." * bool((res.capacity == 0).any())
    ranges = " Pale bars run up to the value at the least that the noise can be." * (
        found and shows_range(res)
    )
    capacity = (
        "Degree 1 is recall of past inputs; higher degrees are their powers and products. A capacity of 1 is one such "
        "function, read perfectly."
    )
    memory = "1 is perfect recall of the input that many steps ago, for each input channel."
    snr = (
        "The energy of each degree over that of the noise in all nodes. Below 0 dB a degree is faint, which does not "
        "mean lost: its measured capacity says what survives."
    )
    index = (
        "Pale bars are each degree's share, C̄_d. Solid ones are C̄_d^γ, the share times γ_d / (1 + γ_d): an index "
        "that marks faint degrees, and no forecast."
    )
    return [
        panel_of(plot.capacity, res, "Capacity by degree", capacity + limits),
        *[panel_of(plot.memory, res, "Memory", memory)] * bool(res.memory.any()),
        panel_of(plot.snr, res, "Signal over noise", snr + ranges),
        *[panel_of(plot.noise_aware_capacity, res, "The noise-aware index", index)] * found,
    ]


def _outlook(res: xr.Dataset, forecast: xr.Dataset | None) -> list[Panel]:
    if forecast is None:
        return []
    nodes = (
        "The capacity from a random choice of so many nodes. The dotted line is the bound, 1 for each node. If the "
        "stack still climbs at the right, more nodes will help."
    )
    by_nodes = panel_of(plot.capacity_by_nodes, res, "Reading more nodes", nodes)
    return [forecast_panel(forecast), *[by_nodes] * (res.sizes["mode"] > 1)]


def _modes(res: xr.Dataset, found: bool) -> list[Panel]:
    spectrum = (
        "Modes are the independent patterns in which the nodes move, strongest first. Where the two curves meet, a "
        "mode holds little of the input. The dashed line is the floor, shared evenly among the modes"
        if "residual_covariance" in res
        else "Modes are the independent patterns in which the nodes move. The dashed line is the weakest one"
    ) + ("; the band reaches down to the least that it can be." if shows_range(res) else ".")
    shapes = "How much each node takes part in the strongest modes. A mode that sits on one node is that node's own."
    usage = "Each mode can hold a capacity of 1. Colours show which degrees fill it; the white above is unexplained."
    energy = (
        "The same, weighted by each mode's energy, whose whole is grey. The axis is logarithmic, with the highest "
        "degree at the bottom: read the heights, not the areas."
    )
    scores = "Dark cells are the modes that recall the input of each delay. Older inputs tend to lie in weaker modes."
    cumulative = (
        "Recall of each delay as modes are added, strongest first. Dots mark where it starts and stops rising; a late "
        "rise is the first to be lost to noise."
    )
    eigentasks = "The best readouts, by their signal over the measured noise. Those above 0 dB are usable from one play."
    recalls = bool(np.any((res.target_degree.values == 1) & (res.target_delay.values >= 0)))
    return [
        panel_of(plot.spectrum, res, "The mode spectrum", spectrum),
        panel_of(plot.mode_shapes, res, "Mode shapes", shapes),
        *[
            panel_of(plot.mode_usage, res, "Mode usage", usage),
            panel_of(plot.degree_energy, res, "Energy by mode and degree", energy),
        ]
        * found,
        *[
            panel_of(plot.mode_scores, res, "Where the memory lies", scores),
            panel_of(plot.cumulative_scores, res, "Cumulative scores", cumulative),
        ]
        * recalls,
        *[panel_of(plot.eigentasks, res, "Eigentasks", eigentasks)] * ("eigentask_snr" in res),
    ]


def _recording(res: xr.Dataset) -> list[Panel]:
    steps = (
        "The input and up to eight nodes, each scaled to its own range, as they were analysed. A node should move "
        "with the input or after it, never before."
    ) + " The pale trace is the input where it was recorded." * bool(res.attrs["lag"])
    folding = (
        "Each blue dash is one virtual node: the trace's mean over that window. Dotted lines part the input's steps. "
        "Dashes should miss the jumps between levels."
    )
    return [
        panel_of(plot.recording, res, "The first steps", steps),
        *[panel_of(plot.folding, res, "Folding", folding)] * ("folding" in res.attrs),
    ]
