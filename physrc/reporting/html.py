"""A report as HTML, and its table and figures as files of their own."""

import base64
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import jinja2
import xarray as xr
from markupsafe import Markup, escape
from matplotlib import style

from physrc import plot
from physrc.core.messages import progress
from physrc.core.metadata import __version__
from physrc.plot.export import DRAWING, FORMATS, render_figure
from physrc.plot.style import fit_labels, make_column_axes
from physrc.reporting.export import SYMBOL, TABLE_NAMES, TABLES
from physrc.reporting.kinds import find_kind
from physrc.reporting.parts import FINDING, Note, Page, Panel

# For the few parts of a figure that are pixels.
PAGE_DPI = 250


def render_page(dataset: xr.Dataset, page: Page) -> str:
    """The whole HTML file."""
    kind = find_kind(dataset)
    notes = kind.build_notes(dataset)
    return _load_template().render(
        page=page,
        table=kind.build_table(dataset),
        answer=gather_answer(page, notes),
        notes=[note.text for note in notes if note.question is None and note.key != FINDING],
        images={panel.name: render_panel(panel, ["svg"], dpi=PAGE_DPI)[0] for panel in _track_panels(page)},
        downloads={suffix: write(dataset).encode(errors="replace") for suffix, write in TABLES.items()},
        command=page.command or dataset.attrs.get("command"),
        settings=dataset.attrs.get("settings"),
        history=dataset.attrs.get("history", "").splitlines(),
        version=dataset.attrs.get("physrc_version", __version__),
    )


def gather_answer(page: Page, notes: Sequence[Note]) -> dict[str, list[str]]:
    """The page's questions, each with the page's own sentences and then the notes that answer it."""
    answer = {question: list(sentences) for question, sentences in page.answer.items()}
    for note in notes:
        if note.question is not None:
            answer.setdefault(note.question, []).append(note.text)
    return answer


def list_exports(page: Page) -> list[str]:
    """The names of the files that `export=` writes."""
    return [*TABLE_NAMES, *(f"{panel.name}.{format}" for panel in page.panels for format in FORMATS)]


def render_exports(dataset: xr.Dataset, page: Page) -> Iterator[bytes]:
    """The content of each file, in the order of `list_exports`."""
    for write in TABLES.values():
        yield write(dataset).encode(errors="replace")
    for panel in _track_panels(page):
        yield from render_panel(panel, FORMATS)


def render_panel(panel: Panel, formats: Sequence[str], **options: int) -> list[bytes]:
    """One figure, drawn once, in each of the formats."""
    # A report looks the same whatever style its author's notebook has.
    with DRAWING, style.context("default"), warnings.catch_warnings():
        # A letter that no installed font has is drawn as a box, which says as much.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        ax = getattr(plot, panel.plot)(panel.dataset, make_column_axes(), **panel.options)
        fit_labels(ax)
        return [render_figure(ax, format, **options) for format in formats]


def _track_panels(page: Page) -> Iterable[Panel]:
    return progress(page.panels, "Drawing", unit="figure")


@cache
def _load_template() -> jinja2.Template:
    loader = jinja2.PackageLoader("physrc.reporting")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"typeset": _typeset, "base64": lambda content: base64.b64encode(content).decode()}
    return environment.get_template("report.html")


def _typeset(text: str) -> Markup:
    """Escaped, with the paper's symbols set as they are there."""

    def mark_up(name: str) -> str:
        letter = '<i class="bar">C</i>' if name.startswith("C̄") else f"<i>{name[0]}</i>"
        return f"{letter}<sub>d</sub>{'<sup>γ</sup>' * name.endswith('^γ')}"

    unbroken = str(escape(text)).replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")
    return Markup(SYMBOL.sub(lambda match: mark_up(match[0]), unbroken))
