"""What a change at the bench would bring: more averages, or more nodes."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

import physrc
from physrc.core.conventions import FORECAST_AVERAGES
from physrc.core.errors import PhysrcError
from physrc.core.metadata import kind_of
from physrc.core.results import bracket_forecast, list_bracketed_degrees, list_detected_degrees
from physrc.plot.style import (
    GREY,
    add_degree_legend,
    check_kind,
    degree_color,
    draw_error_bars,
    ensure_axes,
    explain_empty,
)


def forecast(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Capacity by degree against the number of repeats averaged, with bands of one standard error.

    Dots are what was measured. Dotted curves are the forecasts with the least and the most noise.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze`, for 1 to 64 averages, or from `physrc.predict`, for those that it holds.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> res = physrc.predict(physrc.analyze(physrc.simulate(nodes=4, steps=600)), [1, 4, 16])
    >>> ax = physrc.plot.forecast(res)
    """
    check_kind(res, "result", "forecast")
    ahead = res if kind_of(res) == "forecast" else physrc.predict(res, FORECAST_AVERAGES)
    measured = ahead.capacity_measured
    ahead = ahead.sortby("averages") if "averages" in ahead.dims else ahead.expand_dims("averages")
    ax = ensure_axes(ax)
    degrees, averages = ahead.degree.values[measured.values > 0], ahead.averages.values
    bracketed = list_bracketed_degrees(ahead)
    for degree in degrees:
        at, color = ahead.sel(degree=degree), degree_color(degree)
        mean, error = at.capacity.values, at.capacity_stderr.values
        ax.fill_between(averages, (mean - error).clip(0), mean + error, color=color, alpha=0.15, linewidth=0)
        ax.plot(averages, mean, color=color, linewidth=1.2, marker="_" * (len(averages) == 1))
        if len(averages) == 1:
            draw_error_bars(ax, averages, mean, error)
        if degree in bracketed:
            for end in bracket_forecast(ahead):
                ax.plot(averages, end.sel(degree=degree), color=color, linewidth=0.9, linestyle=":")
        ax.plot(1, float(measured.sel(degree=degree)), "o", color=color, markersize=3.5, clip_on=False)
    most = max(float(averages.max()), 2)
    ax.set_xscale("log", base=2 if most <= 128 else 4 if most <= 4096 else 10)
    ax.xaxis.set(major_formatter=StrMethodFormatter("{x:,.0f}"), minor_locator=NullLocator())
    ax.set(xlabel="Repeats averaged", ylabel="Forecast capacity $C_d$", xlim=(most**-0.03, most**1.03))
    ax.set_ylim(bottom=0)
    add_degree_legend(ax, degrees)
    return ax if len(degrees) else explain_empty(ax, "No capacity was detected, so none can be forecast")


def capacity_by_nodes(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Capacity, stacked by degree, against how many nodes are read, when they are chosen at random.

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
    >>> res = physrc.analyze(physrc.simulate(nodes=4, steps=600))
    >>> ax = physrc.plot.capacity_by_nodes(res)
    """
    check_kind(res, "result")
    if "capacity_by_nodes" not in res:
        raise PhysrcError("Capacity against nodes needs the joint estimator, the default. Analyse with that.")
    ax = ensure_axes(ax)
    degrees, nodes = list_detected_degrees(res), np.r_[0, res.nodes_read.values]
    ax.set(xlabel="Nodes read", ylabel="Capacity", xlim=(0, 1.02 * nodes[-1]))
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True))
    if not degrees:
        return explain_empty(ax, "No capacity was detected")
    curves = np.pad(res.capacity_by_nodes.sel(degree=degrees).values.T, ((0, 0), (1, 0)))
    ax.stackplot(nodes, curves, colors=[degree_color(degree) for degree in degrees], linewidth=0)
    draw_error_bars(ax, nodes[-1], float(res.total_capacity), float(res.total_capacity_stderr))
    ax.set_ylim(0, 1.1 * float(res.total_capacity + res.total_capacity_stderr))
    ax.axline((0, 0), (1, 1), color=GREY, linewidth=0.8, linestyle=":")
    add_degree_legend(ax, degrees)
    return ax
