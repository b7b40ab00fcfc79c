"""A result's table as CSV, with every digit, and as LaTeX, rounded as the summary prints it."""

import csv
import io
import math
import re
from collections.abc import Callable

import xarray as xr

from physrc.core.metadata import kind_of
from physrc.reporting.summary import summary

# A table has a row for each point of the first of these variables that the Dataset holds.
LEADING = ("nmse", "capacity")
INTERNAL = ("degree_targets", "degree_variance", "findings")
# A spreadsheet runs text that begins so as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

SYMBOLS = {
    "C̄_d^γ": r"\bar{C}_d^\gamma",
    "C̄_d": r"\bar{C}_d",
    "C_d": "C_d",
    "Φ_d": r"\Phi_d",
    "γ_d": r"\gamma_d",
}
SYMBOL = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, SYMBOLS))})(?!\w)")
GREEK = {
    **{"α": "alpha", "β": "beta", "γ": "gamma", "δ": "delta", "ε": "varepsilon", "ζ": "zeta", "η": "eta"},
    **{"θ": "theta", "ι": "iota", "κ": "kappa", "λ": "lambda", "μ": "mu", "µ": "mu", "ν": "nu", "ξ": "xi"},
    **{"π": "pi", "ρ": "rho", "σ": "sigma", "τ": "tau", "φ": "varphi", "χ": "chi", "ψ": "psi", "ω": "omega"},
    **{"Γ": "Gamma", "Δ": "Delta", "Θ": "Theta", "Λ": "Lambda", "Σ": "Sigma", "Φ": "Phi", "Ω": "Omega"},
}
MATHEMATICS = {**GREEK, "±": "pm", "×": "times", "·": "cdot", "≤": "leq", "≥": "geq", "≈": "approx"}
ESCAPES = str.maketrans(
    {
        **{letter: f"\\{letter}" for letter in "#$%&_{}"},
        **{letter: f"${letter}$" for letter in "<>|"},
        # After a line's end, these would be read as options of it.
        **{letter: f"{{{letter}}}" for letter in "[]*"},
        **{letter: f"$\\{name}$" for letter, name in MATHEMATICS.items()},
        **{letter: f"$_{digit}$" for digit, letter in enumerate("₀₁₂₃₄₅₆₇₈₉")},
        **dict.fromkeys(map(chr, range(32)), " "),
        **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
        **{"−": "$-$", "–": "--", "…": r"\ldots{}"},
    }
)


def csv_table(dataset: xr.Dataset) -> str:
    """One row for each degree, task, system or point, under the variables' own names."""
    dims = next(dataset[name].dims for name in LEADING if name in dataset)
    names = [
        name for name in dataset.data_vars if set(dataset[name].dims) <= set(dims) and name not in INTERNAL
    ]
    frame = dataset[names].to_dataframe(dim_order=dims)
    rows = [[*frame.index.names, *frame.columns]]
    rows += [[*(key if len(dims) > 1 else [key]), *row] for key, *row in frame.itertuples(name=None)]
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in rows)
    return text.getvalue()


def latex_table(dataset: xr.Dataset) -> str:
    """A `table` environment, for the booktabs package."""
    table = summary(dataset)
    header = [
        _with_symbols(cell) if kind_of(dataset) == "result" else _escaped(cell) for cell in table.header
    ]
    rows = [[_escaped(row[0]), *map(_numbers, row[1:])] for row in table.rows]
    facts = "".join(f"; {name}: {' '.join(value.split())}" for name, value in table.facts)
    key = f" {table.notes[0]}" if kind_of(dataset) == "result" else ""
    title = _escaped(", ".join(table.title.splitlines()))
    caption = title + _with_symbols(f"{facts}.{key}")
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{caption}}}",
        rf"  \begin{{tabular}}{{l{'r' * (len(header) - 1)}}}",
        r"    \toprule",
        rf"    {' & '.join(header)} \\",
        r"    \midrule",
        *(rf"    {' & '.join(row)} \\" for row in rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        r"\end{table}",
    ]
    return "\n".join([*lines, ""])


TABLES: dict[str, Callable[[xr.Dataset], str]] = {".csv": csv_table, ".tex": latex_table}


def _inert(cell: object) -> object:
    if isinstance(cell, str):
        return f"'{cell}" if cell.lstrip(" ").startswith(FORMULA_STARTS) else cell
    return "" if isinstance(cell, float) and math.isnan(cell) else cell


def _escaped(text: str) -> str:
    return text.translate(ESCAPES)


def _with_symbols(text: str) -> str:
    return "".join(f"${SYMBOLS[part]}$" if part in SYMBOLS else _numbers(part) for part in SYMBOL.split(text))


def _numbers(text: str) -> str:
    """With powers of ten and minus signs as they are printed."""
    text = re.sub(r"(?<!\S)(\d(?:\.\d+)?)e(-?)\+?0*(\d+)\b", r"$\1{\\times}10^{\2\3}$", _escaped(text))
    return re.sub(r"(?<!\S)-(?=\d)", "$-$", text)


TABLE_NAMES = [f"table{suffix}" for suffix in TABLES]
