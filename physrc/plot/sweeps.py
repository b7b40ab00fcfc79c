"""Figures of a sweep: a measure over its settings, and capacity by degree along one of them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from physrc.comparison.measures import measure_named
from physrc.core.errors import PhysrcError, check_choice
from physrc.core.results import describe_measure, flatten_sweep, list_swept_settings
from physrc.plot.style import (
    FAINT,
    INK,
    Style,
    add_color_bar,
    add_degree_legend,
    add_legend,
    check_kind,
    degree_color,
    draw_error_bars,
    ensure_axes,
    literal_text,
    name_ticks,
    shorten_name,
)

STAR: Style = {"marker": "*", "markersize": 11, "mfc": "white", "mec": INK, "mew": 0.7, "label": "best"}
RING: Style = {
    "marker": "o",
    "markersize": 4,
    "mfc": "white",
    "mec": INK,
    "mew": 0.7,
    "label": "tied with it",
}
# A setting whose values span this factor gets a logarithmic axis.
WIDE = 50


def sweep(
    res: xr.Dataset, ax: Axes | None = None, *, measure: str | None = None, over: str | Sequence[str] = ()
) -> Axes:
    """A measure over one swept setting as a curve, or over two as a map, with a star on the best point.

    Where further settings were swept, each place shows the greatest value among them.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.sweep`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.
    measure : str, optional
        By default the sweep's own. Any that `physrc.sweep` takes, such as "capacity_2", or a variable with
        one value for each point, such as "effective_rank". The star stays on the sweep's best point.
    over : str or sequence of str, optional
        One or two of the swept settings. By default the first two.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> res = physrc.sweep(grid={"spectral_radius": [0.3, 0.9]}, nodes=4, steps=600, workers=1)
    >>> ax = physrc.plot.sweep(res)
    """
    check_kind(res, "sweep")
    points, measure = flatten_sweep(res), measure or res.attrs["measure"]
    names = _choose_settings(points, over)
    values, errors = _read_measure(points, measure)
    ax = ensure_axes(ax)
    as_cells = len(names) == 2 and "point" not in res.dims
    x = _place_points(ax, "x", points[names[0]], as_cells)
    label = describe_measure(measure)
    label = label[0].upper() + label[1:]
    if len(names) == 1:
        y, shown = values, _find_greatest(values, x)
        joined = points[names[0]].dtype.kind in "if"
        ax.plot(x[shown], y[shown], color=INK, marker="o", markersize=3, linewidth=1 if joined else 0)
        draw_error_bars(ax, x[shown], y[shown], errors[shown])
        ax.set_ylabel(label)
        ax.margins(y=0.1)
    elif as_cells:
        y = _place_points(ax, "y", points[names[1]], as_cells)
        cells = np.full((y.max() + 1, x.max() + 1), np.nan)
        np.fmax.at(cells, (y, x), values)
        ax.set_facecolor(FAINT)
        add_color_bar(ax, ax.imshow(cells, origin="lower", aspect="auto", interpolation="nearest"), label)
    else:
        y, order = _place_points(ax, "y", points[names[1]], as_cells), np.argsort(values)
        size = np.clip(3000 / len(values), 4, 40)
        add_color_bar(ax, ax.scatter(x[order], y[order], size, values[order], linewidths=0), label)
    best = points.best.values.astype(bool)
    if points.score[best].max() > 0:
        for chosen, mark in ((points.tied.values.astype(bool) & ~best, RING), (best, STAR)):
            if chosen.any():
                ax.plot(x[chosen], y[chosen], linestyle="", zorder=5, clip_on=False, **mark)
    add_legend(ax, markerscale=0.8)
    return ax


def sweep_degrees(res: xr.Dataset, ax: Axes | None = None, *, over: str | None = None) -> Axes:
    """Capacity by degree along one swept setting, with the others at their best for each of its values.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.sweep`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.
    over : str, optional
        One of the swept settings. By default the first.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> res = physrc.sweep(grid={"spectral_radius": [0.3, 0.9]}, nodes=4, steps=600, workers=1)
    >>> ax = physrc.plot.sweep_degrees(res)
    """
    check_kind(res, "sweep")
    points = flatten_sweep(res)
    setting = points[_choose_settings(points, over or ())[0]]
    ax = ensure_axes(ax)
    x = _place_points(ax, "x", setting, False)
    shown = _find_greatest(points.score.values, x)
    degrees = points.degree.values[points.capacity[shown].max("point").values > 0]
    joined = setting.dtype.kind in "if" and ("point" not in res.dims or len(list_swept_settings(res)) == 1)
    for degree in degrees:
        at = points.isel(point=shown).sel(degree=degree)
        style: Style = {"marker": "o", "markersize": 3, "linewidth": 1 if joined else 0, "elinewidth": 0.7}
        ax.errorbar(x[shown], at.capacity, at.capacity_stderr, color=degree_color(degree), **style)
    ax.set_ylabel("Capacity $C_d$")
    ax.set_ylim(bottom=0)
    add_degree_legend(ax, degrees)
    return ax


def _choose_settings(points: xr.Dataset, over: str | Sequence[str]) -> list[str]:
    names = [over] if isinstance(over, str) else list(over)
    if len(names) > 2:
        raise PhysrcError(f"over names {len(names)} settings, and a figure has room for two.")
    for name in names:
        check_choice("over", name, list_swept_settings(points))
    return names or list_swept_settings(points)[:2]


def _read_measure(points: xr.Dataset, measure: str) -> tuple[np.ndarray, np.ndarray]:
    if measure in points and points[measure].dims == ("point",) and points[measure].dtype.kind in "if":
        values = points[measure]
        return values.values, points.get(f"{measure}_stderr", values * np.nan).values
    values, errors = measure_named(measure).evaluate(points)
    return values.values, errors.values


def _place_points(ax: Axes, axis: str, setting: xr.DataArray, evenly: bool) -> np.ndarray:
    """Where each point lies along an axis, which is labelled on the way."""
    values, numeric = setting.values, setting.dtype.kind in "if"
    getattr(ax, f"set_{axis}label")(shorten_name(setting.name, 36), **literal_text(ax))
    if numeric and not evenly:
        if values.min() > 0 and values.max() > WIDE * values.min():
            getattr(ax, f"set_{axis}scale")("log")
        return values
    levels, places = np.unique(values if numeric else values.astype(str), return_inverse=True)
    name_ticks(ax, axis, [f"{level:.4g}" if numeric else level for level in levels], 8 if numeric else 16)
    getattr(ax, f"set_{axis}lim")(-0.5, len(levels) - 0.5)
    return places


def _find_greatest(values: np.ndarray, x: np.ndarray) -> np.ndarray:
    """The point with the greatest value at each x, from left to right."""
    order = np.argsort(-values, kind="stable")
    return order[np.unique(x[order], return_index=True)[1]]
