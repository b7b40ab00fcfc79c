"""What all figures share: their size, their colours, and text that stays text.

Everything is set on the axes themselves, so that matplotlib's settings are never touched.
"""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter, NullLocator
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_number
from physrc.core.metadata import kind_of

# Keywords for matplotlib.
Style = dict[str, Any]

# One journal column, in inches, and the size of its text in points.
COLUMN = (3.4, 2.5)
FONT_SIZE = 8
INK, GREY, FAINT = "#222222", "#777777", "#d9d9d9"
# Okabe and Ito's colours, then Paul Tol's: both sets stay apart for colour-blind readers.
DEGREE_COLORS = (
    *("#0072b2", "#009e73", "#e69f00", "#d55e00", "#cc79a7", "#56b4e9"),
    *("#332288", "#882255", "#999933", "#aa4499", "#555555"),
)
LONGEST_NAME = 20
MAX_EVEN_MODES = 120
# matplotlib's own font has no Chinese, Japanese or Korean.
EAST_ASIAN_FONTS = (
    "Noto Sans CJK JP",
    "Hiragino Sans",
    "Arial Unicode MS",
    "Microsoft YaHei",
    "Malgun Gothic",
)
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
MAKERS = {
    "recording": "load",
    "result": "analyze",
    "forecast": "predict",
    "tasks": "score_tasks",
    "classification": "classify",
    "comparison": "compare",
    "sweep": "sweep",
    "tuning": "tune",
}


def degree_color(degree: int) -> str:
    """The colour that a degree has in every figure.

    Parameters
    ----------
    degree : int
        From 1. Degrees above 11 share one grey.

    Returns
    -------
    str
        The colour, as matplotlib and CSS take it.

    Examples
    --------
    >>> import physrc
    >>> physrc.plot.degree_color(1)
    '#0072b2'
    """
    check_number("degree", degree, 1, whole=True)
    return DEGREE_COLORS[degree - 1] if degree <= len(DEGREE_COLORS) else "#aaaaaa"


def check_kind(dataset: xr.Dataset, *kinds: str) -> None:
    """Refuse anything that is of none of these kinds, and say which function makes one."""
    if (kind := kind_of(dataset)) not in kinds:
        makers = " or ".join(f"physrc.{MAKERS[name]}" for name in kinds)
        given = kind or type(dataset).__name__
        raise PhysrcError(f"This figure draws what {makers} returns, not a {given}. Call that first.")


def ensure_axes(ax: Axes | None) -> Axes:
    """The user's axes as they are, or new ones that `plt.show()` and notebooks will show."""
    if ax is not None:
        if not isinstance(ax, Axes):
            raise PhysrcError(f"ax is a {type(ax).__name__}; give one matplotlib Axes, or leave it out.")
        return ax
    from matplotlib import pyplot

    return apply_style(pyplot.figure(figsize=COLUMN, dpi=150, layout="constrained").add_subplot())


def make_column_axes() -> Axes:
    """New axes that pyplot knows nothing of. Call `fit_labels` once they are drawn on."""
    return apply_style(Figure(figsize=COLUMN).add_subplot())


def fit_labels(ax: Axes) -> None:
    """Make room for the labels once and for all. A layout engine would draw the figure twice at each save."""
    figure = ax.figure.figure
    figure.tight_layout(pad=0.4)
    figure.set_layout_engine(None)


def apply_style(ax: Axes) -> Axes:
    """Give axes the thin lines and small text of a journal's column."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_linewidth(0.6)
    ax.tick_params(labelsize=FONT_SIZE - 1, width=0.6, length=2.5, pad=2)
    for axis in (ax.xaxis, ax.yaxis):
        axis.label.set_fontsize(FONT_SIZE)
        axis.offsetText.set_fontsize(FONT_SIZE - 1)
    return ax


def small_font_size(ax: Axes) -> float:
    """The size of legends and notes, which follows that of the axis labels."""
    return 0.875 * float(ax.xaxis.label.get_fontsize())


@functools.cache
def _installed_fallbacks() -> list[str]:
    return sorted(set(EAST_ASIAN_FONTS) & set(font_manager.get_font_names()))


def literal_text(ax: Axes) -> Style:
    """Text properties under which a user's name is drawn as it is spelt."""
    family = [*ax.xaxis.label.get_fontfamily(), *_installed_fallbacks()]
    return {"parse_math": False, "usetex": False, "fontfamily": family}


def shorten_name(name: object, longest: int = LONGEST_NAME) -> str:
    """On one line. A long path loses its start, and any other long name its middle."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    start = 0 if "/" in text or "\\" in text else longest // 2 - 1
    return text if len(text) <= longest else f"{text[:start]}…{text[start + 1 - longest :]}"


def name_ticks(ax: Axes, axis: str, names: Sequence[object] | np.ndarray, most: int = 16) -> None:
    """Label positions 0, 1, 2 and so on with names, or with every few of them."""
    places = range(0, len(names), max(1, -(-len(names) // most)))
    labels, properties = [shorten_name(names[place]) for place in places], literal_text(ax)
    if axis == "x" and len(labels) * max(map(len, labels)) > 40:
        properties |= {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    getattr(ax, f"{axis}axis").set_ticks(places, labels, **properties)


def set_count_axis(ax: Axes, label: str, count: int) -> None:
    """An x axis for things that are numbered from 0, which grows if others are already drawn on it."""
    right = max(count - 0.5, -np.inf if ax.get_autoscalex_on() else ax.get_xlim()[1])
    ax.set(xlabel=label, xlim=(-0.5, right))
    ax.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))


def set_mode_axis(ax: Axes, count: int, label: str = "Mode $i$") -> None:
    """Logarithmic where there are many modes, since the first few hold most of what there is to see."""
    set_count_axis(ax, label, count)
    if count > MAX_EVEN_MODES:
        ax.set_xscale("symlog", linthresh=10, linscale=0.7)
        ax.set_xticks([tick for tick in (0, 5, 10, 30, 100, 300, 1000) if tick <= count])
        ax.xaxis.set(major_formatter="{x:.0f}", minor_locator=NullLocator())
        ax.set_xlim(right=max(count, ax.get_xlim()[1]))


def set_log_axis(ax: Axes, label: str) -> None:
    """A logarithmic y axis, labelled in plain powers of ten."""
    ax.set(yscale="log", ylabel=label)
    ax.yaxis.set_major_locator(LogLocator(numticks=7))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda value, _: _power_of_ten(round(np.log10(value)))))
    ax.yaxis.set_minor_locator(NullLocator())


def label_log_ticks(ax: Axes, which: Literal["x", "y"]) -> None:
    """Plain numbers over a narrow range, and powers of ten over a wide one."""
    axis = getattr(ax, f"{which}axis")
    low, high = axis.get_view_interval()
    decades = np.log10(high / low)

    def write(value: float, _: object) -> str:
        exponent = int(np.floor(np.log10(value) + 1e-9))
        if low > 5e-4 or value == 1:
            return f"{value:.2g}"
        factor = f"{value / 10.0**exponent:.2g}×".removeprefix("1×")
        return f"{factor}10{str(exponent).translate(SUPERSCRIPTS)}"

    steps = (
        (1,)
        if decades > 2
        else (1, 3)
        if decades > 1.2
        else (1, 2, 3, 5, 7)
        if decades > 0.5
        else range(1, 10)
    )
    axis.set(major_locator=LogLocator(subs=steps, numticks=8), major_formatter=FuncFormatter(write))
    axis.set_minor_formatter(NullFormatter())
    ax.tick_params(axis=which, which="minor", length=0)


def _power_of_ten(exponent: int) -> str:
    return "10" + str(exponent).translate(SUPERSCRIPTS) if exponent else "1"


def add_legend(
    ax: Axes, handles: Sequence[Artist] | None = None, ncols: int | None = None, **options: Any
) -> None:
    """Above the axes, where it hides no data. Without handles, of everything that has a label."""
    handles = ax.get_legend_handles_labels()[0] if handles is None else handles
    if not handles:
        return
    labels = [str(handle.get_label()) for handle in handles]
    columns = ncols or min(len(labels), max(2, 52 // (max(map(len, labels)) + 5)))
    spacing = {"handlelength": 1.4, "handletextpad": 0.4, "columnspacing": 1, "labelspacing": 0.25}
    place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2, "borderpad": 0}
    settings = {
        "ncols": columns,
        "frameon": False,
        "fontsize": small_font_size(ax),
        **spacing,
        **place,
        **options,
    }
    # A label is set afterwards, since one that begins with an underscore would be left out.
    for text, label in zip(ax.legend(handles, ["-"] * len(labels), **settings).texts, labels, strict=True):
        text.set(text=label, **literal_text(ax))


def add_degree_legend(ax: Axes, degrees: Iterable[int]) -> None:
    """One row of swatches for the degrees."""
    if swatches := [Patch(color=degree_color(degree), label=str(degree)) for degree in degrees]:
        handles = [Patch(visible=False, label="Degree"), *swatches]
        add_legend(ax, handles, ncols=len(handles), handlelength=0.7, handletextpad=0.2, columnspacing=0.5)


def add_color_bar(ax: Axes, colors: ScalarMappable, label: str) -> Colorbar:
    """A narrow colour bar whose text follows that of the axes."""
    bar = ax.figure.colorbar(colors, ax=ax, fraction=0.05, pad=0.03)
    bar.set_label(label, fontsize=ax.xaxis.label.get_fontsize())
    bar.ax.tick_params(labelsize=small_font_size(ax), width=0.6, length=2.5, pad=2)
    bar.ax.spines[:].set_linewidth(0.6)
    return bar


def add_remark(ax: Axes, text: str) -> None:
    """A line above the axes, on the right."""
    place: Style = {
        "xy": (1, 1),
        "xycoords": "axes fraction",
        "xytext": (0, 2),
        "textcoords": "offset points",
    }
    ax.annotate(
        text, ha="right", va="bottom", fontsize=small_font_size(ax), color=INK, **place, **literal_text(ax)
    )


def explain_empty(ax: Axes, why: str) -> Axes:
    """Say why there is nothing to draw."""
    ax.text(
        0.5,
        0.5,
        why,
        transform=ax.transAxes,
        ha="center",
        va="center",
        color=GREY,
        fontsize=small_font_size(ax),
    )
    return ax


def to_decibel_array(ratios: ArrayLike) -> np.ndarray:
    """Ratios of energies in decibels. No energy at all is far below any axis, but can be drawn to."""
    return 10 * np.log10(np.maximum(np.asarray(ratios), np.finfo(float).tiny))


def draw_error_bars(ax: Axes, x: Any, y: Any, errors: Any) -> None:
    """Thin bars: one length for each point, or a lower and an upper one."""
    ax.errorbar(
        x, y, np.asarray(errors), fmt="none", ecolor=INK, elinewidth=0.7, capsize=1.5, capthick=0.7, zorder=4
    )


def draw_upper_limits(ax: Axes, x: Any, y: Any, colors: Any) -> None:
    """Open triangles that point down from each limit."""
    if len(x):
        style = {
            "facecolors": "white",
            "edgecolors": colors,
            "linewidths": 0.9,
            "zorder": 5,
            "clip_on": False,
        }
        ax.scatter(x, y, 20, marker="v", gid="upper-limits", **style)


def draw_lower_limits(ax: Axes, x: Any, y: Any, colors: Sequence[str]) -> None:
    """Arrows that point up from each limit."""
    for place, color in zip(zip(np.asarray(x), np.asarray(y), strict=True), colors, strict=True):
        arrow = {"arrowstyle": "<-", "color": color, "linewidth": 0.9, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", place, (0, 14), textcoords="offset points", arrowprops=arrow, gid="lower-limit")


def add_legend_entry(ax: Axes, label: str, **style: Any) -> None:
    """An entry for the legend, once, for something that is drawn in each degree's colour."""
    if label not in ax.get_legend_handles_labels()[1]:
        ax.plot([], [], label=label, **{"color": GREY, **style})
