"""Figures for a recording with no input, and for a table of pulse words."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from physrc.core.errors import PhysrcError
from physrc.core.formatting import format_count
from physrc.core.metadata import kind_of
from physrc.core.patterns import match_all
from physrc.plot.style import (
    GREY,
    INK,
    MAX_EVEN_MODES,
    add_legend,
    add_legend_entry,
    add_remark,
    degree_color,
    draw_error_bars,
    draw_upper_limits,
    ensure_axes,
    explain_empty,
    literal_text,
    name_ticks,
    set_log_axis,
    set_mode_axis,
    shorten_name,
)

MAX_NAMED_WORDS = 32


def mode_energy(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """The energy fraction η_i of each mode, with each node's share of the noise floor where that is known.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze`, of a recording with no input or of a table of pulse words.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import physrc
    >>> res = physrc.analyze(physrc.recording(physrc.simulate(nodes=8, steps=600).states))
    >>> ax = physrc.plot.mode_energy(res)
    """
    _check_kind(res, "a recording with no input, or of pulse words", "modes", "words")
    ax = ensure_axes(ax)
    energy = res.mode_energy.values
    marker = "o" if len(energy) <= MAX_EVEN_MODES else ""
    ax.plot(energy, color=INK, linewidth=1, marker=marker, markersize=2.2, label="mode", zorder=3)
    lowest = energy.min()
    for name, label, style in (
        ("noise_floor", "floor, from repeats", "--"),
        ("noise_floor_weakest_mode", "floor, weakest mode", ":"),
    ):
        if (floor := float(res.get(name, np.nan)) / res.sizes["node"]) > 0:
            ax.axhline(floor, color=GREY, linewidth=0.8, linestyle=style, label=label)
            lowest = min(lowest, floor)
    set_mode_axis(ax, len(energy))
    set_log_axis(ax, "Energy fraction $η_i$")
    ax.set_ylim(min(lowest / 2, 0.008), 2)
    add_legend(ax)
    return ax


def word_responses(res: xr.Dataset, ax: Axes | None = None, *, node: str | None = None) -> Axes:
    """One node's response to each pulse word, in rising order, with the standard deviation of one reading.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze`, of a table of pulse words.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.
    node : str, optional
        The node to show. By default, the one that varies most from word to word.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pandas, physrc
    >>> table = pandas.DataFrame({"pulse": ["00", "01", "10", "11"], "current": [0.1, 1.0, 0.5, 1.2]})
    >>> ax = physrc.plot.word_responses(physrc.analyze(physrc.load(table, words="pulse")))
    """
    _check_kind(res, "a table of pulse words", "words")
    names = res.node.values.tolist()
    node = names[res.response.values.var(axis=0).argmax()] if node is None else match_all(node, names)[0]
    ax = ensure_axes(ax)
    shown = res[["response", "response_std", "told_apart"]].sel(node=node).sortby("response")
    places, values, apart = np.arange(res.sizes["word"]), shown.response.values, shown.told_apart.values > 0
    area = 12 if len(places) <= 2 * MAX_NAMED_WORDS else 3
    if apart.any():
        if len(places) <= 4 * MAX_NAMED_WORDS:
            draw_error_bars(ax, places, values, shown.response_std)
        label = f"{format_count(apart.sum(), 'word')} told apart"
        ax.scatter(places[apart], values[apart], area, color=degree_color(1), label=label, zorder=3)
    if not apart.all():
        label = "the others" if apart.any() else ""
        ax.scatter(
            places[~apart], values[~apart], area, "white", edgecolors=GREY, linewidths=0.7, label=label
        )
    name_ticks(ax, "x", shown.word.values, MAX_NAMED_WORDS)
    ticks = ax.get_xticklabels()
    room = 0.85 * ax.bbox.width * 72 / ax.figure.figure.dpi / len(ticks)
    for tick in ticks:
        size = min(float(tick.get_fontsize()), room)
        tick.set(rotation=90, ha="center", va="top", rotation_mode="default", fontsize=size)
    unit = res.response.attrs.get("unit", "")
    ax.set_xlabel("Word, by response")
    ax.set_ylabel(shorten_name(node) + f" ({unit})" * (unit not in node), **literal_text(ax))
    add_legend(ax)
    return ax


def word_capacity(res: xr.Dataset, ax: Axes | None = None) -> Axes:
    """Capacity C_d of a table of pulse words by degree, which is the number of bits in a product.

    Parameters
    ----------
    res : xarray.Dataset
        From `physrc.analyze`, of a table of pulse words.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, a new figure one journal column wide.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pandas, physrc
    >>> table = pandas.DataFrame({"pulse": ["00", "01", "10", "11"], "current": [0.1, 1.0, 0.5, 1.2]})
    >>> ax = physrc.plot.word_capacity(physrc.analyze(physrc.load(table, words="pulse")))
    """
    _check_kind(res, "a table of pulse words", "words")
    ax = ensure_axes(ax)
    degrees, capacity, limits = res.degree.values, res.capacity.values, res.capacity_upper.values
    ax.set(xlabel="Degree $d$", ylabel="Capacity $C_d$", xticks=degrees, xlim=(0.4, len(degrees) + 0.6))
    if np.isnan(capacity).any():
        return explain_empty(ax, "Capacity needs a reading of every word")
    colors, found = np.array([degree_color(degree) for degree in degrees.tolist()]), capacity > 0
    ax.bar(degrees, capacity, 0.72, color=colors)
    if res.capacity_stderr.any():
        draw_error_bars(ax, degrees[found], capacity[found], res.capacity_stderr[found])
    if (missed := ~found & (limits > 0)).any():
        draw_upper_limits(ax, degrees[missed], limits[missed], colors[missed])
        add_legend_entry(ax, "upper limit", marker="v", linestyle="", markerfacecolor="white", markersize=4)
    add_remark(ax, f"total {float(res.total_capacity):.2f} of at most {int(res.capacity_bound):,}")
    ax.set_ylim(0, 1.08 * limits.max() or 1)
    add_legend(ax)
    return ax


def _check_kind(res: xr.Dataset, source: str, *kinds: str) -> None:
    if kind_of(res) not in kinds:
        raise PhysrcError(f"This figure draws what physrc.analyze returns for {source}. Call that first.")
