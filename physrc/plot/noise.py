"""Figures of what the targets leave: its spectrum and its sources, and the nodes that are worth reading."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from physrc.core.errors import PhysrcError
from physrc.core.formatting import to_decibels
from physrc.core.results import SOURCE_NAMES, describe_budget, list_detected_degrees, list_noise_sources
from physrc.plot.style import (
    GREY,
    INK,
    Style,
    add_degree_legend,
    add_legend,
    add_remark,
    check_kind,
    degree_color,
    ensure_axes,
    explain_empty,
    name_ticks,
    set_count_axis,
    small_font_size,
    to_decibel_array,
)

MAX_NAMED_NODES = 16
# A spectrum that is flat within this many decibels is drawn flat, and not as a magnified scatter.
LEAST_SPAN_DB = 20
# The same for costs that are all next to nothing.
LEAST_COST_AXIS = 0.05


def noise_spectrum(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The spectrum of what the targets leave unexplained, with its lines, its white level and its budget.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze` with the joint estimator.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> ax = physrc.plot.noise_spectrum(physrc.analyze(physrc.simulate(nodes=4, steps=600)))
    """
    ax = _open_axes(res, "noise_spectrum", ax)
    frequency, is_timed = res.frequency.values, "frequency_hz" in res.coords
    scale = float(res.frequency_hz[-1] / frequency[-1]) if is_timed else 1
    ax.set(
        xlabel=f"Frequency ({'Hz' if is_timed else 'cycles a step'})",
        ylabel="Unexplained energy (dB)",
        xlim=(0, scale / 2),
    )
    if not res.noise_spectrum.min() > 0:
        return explain_empty(ax, "The targets leave nothing unexplained")
    # Halved, so that white noise lies at its own floor.
    levels = to_decibel_array(res.noise_spectrum / 2)
    ax.plot(frequency * scale, levels, color=INK, linewidth=0.8)
    white = to_decibels(res.noise_budget.sel(source="white"))
    bottom = levels.min() - 2
    if white > bottom - LEAST_SPAN_DB:
        bottom = min(bottom, white - 2)
        ax.axhline(white, color=GREY, linewidth=0.8, linestyle="--", label="white")
    if res.sizes["line"]:
        reach = res.line_width.values / 2 + 2 * frequency[0]
        near = np.abs(frequency[:, None] - res.line_frequency.values) <= reach
        peaks = np.where(near, levels[:, None], -np.inf).max(axis=0)
        mark: Style = {
            "marker": "v",
            "markersize": 4,
            "linestyle": "",
            "color": degree_color(4),
            "label": "line",
        }
        ax.plot(res.line_frequency * scale, peaks + 1.5, **mark)
    spare = max(LEAST_SPAN_DB - (levels.max() + 3 - bottom), 0)
    ax.set_ylim(bottom - spare / 3, levels.max() + 3 + 2 * spare / 3)
    add_remark(ax, describe_budget(res, 3))
    add_legend(ax, loc="upper right", bbox_to_anchor=(1, 1))
    return ax


def noise_budget(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Each source's share of the unexplained energy, beside the capacity that removing it would gain.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze` with the joint estimator.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> ax = physrc.plot.noise_budget(physrc.analyze(physrc.simulate(nodes=4, steps=600)))
    """
    ax = _open_axes(res, "noise_budget", ax)
    if not (sources := list_noise_sources(res)):
        return explain_empty(ax, "The targets leave nothing unexplained")
    shares = res.noise_budget.sel(source=sources).values / float(res.noise_budget.sum())
    costs, places = res.noise_cost.sel(source=sources).values, np.arange(len(sources))
    ax.barh(places - 0.19, 100 * shares, 0.36, color=GREY)
    # The costs have an axis of their own, above.
    percent_per_cost = 100 / max(costs.max(), LEAST_COST_AXIS)
    ax.barh(places + 0.19, costs * percent_per_cost, 0.36, color=degree_color(4))
    scales = (lambda x: x / percent_per_cost, lambda x: x * percent_per_cost)
    above = ax.secondary_xaxis("top", functions=scales)
    above.set_xlabel("Capacity gained without it", fontsize=ax.xaxis.label.get_fontsize())
    above.xaxis.label.set_color(degree_color(4))
    above.tick_params(labelsize=small_font_size(ax), colors=degree_color(4), width=0.6, length=2.5, pad=2)
    name_ticks(ax, "y", [SOURCE_NAMES[source] for source in sources])
    ax.set(xlabel="Share of the unexplained energy (%)", xlim=(0, 104), xticks=range(0, 101, 25))
    ax.set_ylim(max(len(sources), 3) - 0.5, -0.5)
    return ax


def best_nodes(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Capacity, stacked by degree, as nodes are added best first. The dashed curve is a random choice.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze` with the joint estimator.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> ax = physrc.plot.best_nodes(physrc.analyze(physrc.simulate(nodes=4, steps=600)))
    """
    ax = _open_axes(res, "capacity_best_nodes", ax)
    degrees, count = list_detected_degrees(res), res.sizes["nodes_read"]
    ax.set_ylabel("Capacity")
    if not degrees:
        return explain_empty(ax, "No capacity was detected")
    is_named = count <= MAX_NAMED_NODES
    places = np.arange(count) if is_named else res.nodes_read.values
    tops = res.capacity_best_nodes.sel(degree=degrees).clip(0).cumsum("degree").values.T
    for degree, top in zip(degrees[::-1], tops[::-1], strict=True):
        ax.stairs(top, np.append(places, places[-1] + 1) - 0.5, fill=True, color=degree_color(degree))
    ax.plot(places, res.capacity_by_nodes.sum("degree"), color=INK, linewidth=0.8, linestyle="--")
    set_count_axis(ax, "Nodes read, best first", places[-1] + 1)
    if is_named:
        name_ticks(ax, "x", res.node_order.values)
    add_degree_legend(ax, degrees)
    return ax


def _open_axes(res: xr.Dataset, variable: str, ax: Axes | None) -> Axes:
    check_kind(res, "result")
    if variable not in res:
        raise PhysrcError(f"This result has no {variable}. Analyse the recording with the default estimator.")
    return ensure_axes(ax)
