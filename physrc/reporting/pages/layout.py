"""The parts of a report, and how they become HTML and files."""

import base64
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain

import jinja2
import xarray as xr
from markupsafe import Markup, escape
from matplotlib import style
from matplotlib.axes import Axes

from physrc.core.messages import progress
from physrc.core.metadata import __version__, findings_of
from physrc.plot.export import DRAWING, FORMATS, rendered
from physrc.plot.style import column_axes, fit
from physrc.reporting.export import SYMBOL, TABLE_NAMES, TABLES
from physrc.reporting.summary import summary

# For the few parts of a figure that are pixels.
PAGE_DPI = 250


@dataclass(frozen=True)
class Panel:
    """A figure, and a line on how to read it. Its name is that of its files."""

    name: str
    title: str
    reading: str
    draw: Callable[[Axes], object]

    def rendered(self, formats: Sequence[str], **options: int) -> list[bytes]:
        # A report looks the same whatever style its author's notebook has.
        with DRAWING, style.context("default"), warnings.catch_warnings():
            # A letter that no installed font has is drawn as a box, which says as much.
            warnings.filterwarnings("ignore", "Glyph .* missing from font")
            self.draw(ax := column_axes())
            fit(ax)
            return [rendered(ax, format, **options) for format in formats]


@dataclass(frozen=True)
class Page:
    dataset: xr.Dataset
    headline: str
    # Questions, and the sentences that answer each.
    answer: Mapping[str, Sequence[str]]
    # Headings, and the figures under each.
    panels: Mapping[str, Sequence[Panel]]
    methods: str
    command: str | None = None
    findings: Sequence[Mapping[str, str]] | None = None

    def html(self) -> str:
        table = summary(self.dataset)
        findings = findings_of(self.dataset) if self.findings is None else self.findings
        said = [*(each["message"] for each in findings), *chain(*self.answer.values())]
        images = {panel.name: panel.rendered(["svg"], dpi=PAGE_DPI)[0] for panel in self._each_panel()}
        return _template().render(
            page=self,
            table=table,
            notes=[note for note in table.notes if not note.endswith(tuple(said))],
            findings=findings,
            images=images,
            downloads={
                suffix: write(self.dataset).encode(errors="replace") for suffix, write in TABLES.items()
            },
            command=self.command or self.dataset.attrs.get("command"),
            settings=self.dataset.attrs.get("settings"),
            history=self.dataset.attrs.get("history", "").splitlines(),
            version=self.dataset.attrs.get("physrc_version", __version__),
        )

    def export_names(self) -> list[str]:
        figures = [f"{panel.name}.{format}" for panel in chain(*self.panels.values()) for format in FORMATS]
        return [*TABLE_NAMES, *figures]

    def exports(self) -> Iterator[bytes]:
        """The content of each file, in the order of `export_names`."""
        for write in TABLES.values():
            yield write(self.dataset).encode(errors="replace")
        for panel in self._each_panel():
            yield from panel.rendered(FORMATS)

    def _each_panel(self) -> Iterator[Panel]:
        yield from progress(
            [panel for group in self.panels.values() for panel in group], "Drawing", unit="figure"
        )


def panel_of(plot: Callable[..., object], dataset: xr.Dataset, title: str, reading: str) -> Panel:
    return Panel(plot.__name__, title, reading, lambda ax: plot(dataset, ax))


@cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("physrc.reporting", "pages")
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"typeset": _typeset, "base64": lambda content: base64.b64encode(content).decode()}
    return environment.get_template("report.html")


def _typeset(text: str) -> Markup:
    """Escaped, with the paper's symbols set as they are there."""

    def symbol(name: str) -> str:
        letter = '<i class="bar">C</i>' if name.startswith("C̄") else f"<i>{name[0]}</i>"
        return f"{letter}<sub>d</sub>{'<sup>γ</sup>' * name.endswith('^γ')}"

    unbroken = str(escape(text)).replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")
    return Markup(SYMBOL.sub(lambda match: symbol(match[0]), unbroken))
