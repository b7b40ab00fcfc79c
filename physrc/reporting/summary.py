"""A result of any kind as a table: text on a terminal, HTML in a notebook, JSON for programs."""

import html
import importlib
import json
import math
import sys
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.metadata import kind_of

KINDS = ("result", "forecast", "tasks", "comparison", "sweep")
LINE_WIDTH = 100
# For a standard output that lacks these letters, as a redirected one on Windows does.
SPELLINGS = {
    **{letter: unicodedata.name(letter).split()[-1].lower() for letter in "βγδεηθιρχ"},
    **{digit: f"_{unicodedata.digit(digit)}" for digit in "₀₁₂₃₄₅₆₇₈₉"},
    **{"Φ": "Phi", "\N{COMBINING MACRON}": "bar", "²": "^2", "≤": "<=", "≥": ">=", "±": "+/-"},
    **{"−": "-", "–": "-", "×": "x", "…": "..."},
}


@dataclass(frozen=True, repr=False)
class Summary:
    """A title, a table, named figures and notes, all as text; `values` holds the numbers behind them."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    facts: Sequence[tuple[str, str]] = ()
    notes: Sequence[str] = ()
    values: dict[str, Any] = field(default_factory=dict)

    def __repr__(self) -> str:
        table = [list(map(_printable, row)) for row in (self.header, *self.rows)]
        named = [list(map(_printable, fact)) for fact in self.facts]
        widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
        lines = ["   ".join(map(_right, row, widths)).rstrip() for row in table]
        name_width = max((_width(name) for name, _ in named), default=0)
        facts = [f"{name}{' ' * (name_width - _width(name))}   {value}" for name, value in named]
        notes = [
            textwrap.fill(_printable(note), LINE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
            for note in self.notes
        ]
        return "\n\n".join(
            "\n".join(part) for part in ([_printable(self.title)], lines, facts, notes) if part
        )

    def _repr_html_(self) -> str:
        def tagged(tag: str, texts: Sequence[str]) -> str:
            return "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts)

        def table(head: str, rows: Sequence[Sequence[str]]) -> str:
            return f"<table>{head}{''.join('<tr>' + tagged('td', row) + '</tr>' for row in rows)}</table>"

        main = table(f"<tr>{tagged('th', self.header)}</tr>", self.rows)
        body = tagged("strong", [self.title]) + main + table("", self.facts) + tagged("p", self.notes)
        # These classes keep a notebook from typesetting a $ in a user's name.
        return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'

    def to_json(self) -> str:
        return json.dumps(_finite(self.values), allow_nan=False)


def summary(result: xr.Dataset) -> Summary:
    """Summarise what `analyze`, `predict`, `score_tasks`, `compare` or `sweep` returned.

    Print the `result`'s summary for a table. A notebook shows it as HTML, and `.to_json()`
    gives the numbers.
    """
    kind = kind_of(result)
    if kind not in KINDS:
        given = kind or type(result).__name__
        raise PhysrcError(f"summary needs a result, not a {given}. Call physrc.analyze first.")
    return importlib.import_module(f"physrc.reporting.tables.{kind}").summarize(result)


def values_of(dataset: xr.Dataset, names: Sequence[str]) -> dict[str, Any]:
    """Those of the named variables that the Dataset has, as plain lists and numbers."""
    return {name: dataset[name].values.tolist() for name in names if name in dataset.variables}


def decibels(ratio: float) -> str:
    return f"{10 * math.log10(ratio):z.1f}" if ratio > 0 else "-inf"


def plus_minus(value: float, error: float) -> str:
    """To two decimals, or to three where the value is small. An error is never rounded to nothing."""
    places = 3 if 0 < value < 0.1 else 2
    return f"{value:.{places}f} ± {max(error, 10**-places if value else 0):.{places}f}"


def _printable(text: str) -> str:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    lacking = {ord(sign): name for sign, name in SPELLINGS.items() if not sign.encode(encoding, "ignore")}
    return text.translate(lacking).encode(encoding, "backslashreplace").decode(encoding)


def _width(text: str) -> int:
    return sum(not unicodedata.combining(character) for character in text)


def _right(text: str, width: int) -> str:
    return " " * (width - _width(text)) + text


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
