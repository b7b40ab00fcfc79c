"""What one cell of a table can hold."""

import math
import re

# The patterns are written so that Python and polars read them alike.
NUMBER = r"[-+]?(?:(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf|infinity))"
MISSING = (
    r"(?i:|na|n/a|null|none|missing|-{2,}|-?∞|#n/a|#div/0!|#value!|#num!|#ref!|-?1\.#[a-z]+0*|-nan\(ind\))"
)
# Thousands marks, accountants' signs and units: surely meant as numbers, but not to be guessed at.
_DRESSED = (
    r"[-+−(]?(?:\d{1,3}(?:[.,'’\s]\d{3})+|\d+)(?:[.,]\d+)?(?:[eE][-+−]?\d+)?[-)%]?"
    r"|[-+−]?\d+[.,]\d+\s?[A-Za-zµΩ°]{1,3}"
)

is_number = re.compile(NUMBER).fullmatch
is_missing = re.compile(MISSING).fullmatch
looks_numeric = re.compile(f"{NUMBER}|{_DRESSED}").fullmatch
has_decimal_comma = re.compile(r"[-+−]?[\d.\s]*,\d+(?:[eE][-+]?\d+)?").fullmatch
may_be_thousands = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}").fullmatch
is_summary = re.compile(
    r"(?i)(?:grand )?(?:totals?|sum|mean|average|avg|median|min|max|count|sd|std\.? ?(?:dev)?|stdev):?"
).fullmatch


def is_text(cell: str) -> bool:
    return not (looks_numeric(cell) or is_missing(cell))


def to_float(cell: str) -> float | None:
    """A setting's value, or None if it is no finite number."""
    number = float(cell.replace(",", ".")) if is_number(cell) else math.nan
    return number if math.isfinite(number) else None
