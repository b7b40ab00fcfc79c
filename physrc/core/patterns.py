"""Which names a pattern selects. Files of every format, stored recordings and `select` all ask here."""

import re
from collections.abc import Iterable, Sequence

from physrc.core.errors import PhysrcError
from physrc.core.formatting import format_list
from physrc.core.units import split_unit

Names = str | Sequence[str]


def as_patterns(given: object) -> list[str]:
    """Nothing, one pattern or several, as a list of strings."""
    if given is None:
        return []
    several = isinstance(given, Iterable) and not isinstance(given, str) and getattr(given, "ndim", 1) != 0
    return [str(pattern) for pattern in given] if several else [str(given)]  # type: ignore[attr-defined]


def match(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that one pattern selects. `*` is the only wildcard.

    If none fits as typed, letter case is ignored, then the units, then the groups that hold a name. Failing
    those, an array's name stands for its columns, and commas part several patterns, each of which must fit.

    >>> match("ch*", ["CH1", "CH2", "time"]), match("b,a", ["a [V]", "run/b"])
    (['CH1', 'CH2'], ['run/b', 'a [V]'])
    """
    if pattern in names:
        return [pattern]
    for plain in (str, str.casefold, _without_unit, leaf, _array_name, lambda name: leaf(_array_name(name))):
        expression = to_expression(pattern if plain is str else pattern.strip().casefold())
        if found := [name for name in names if expression.fullmatch(plain(name))]:
            return found
    if len(parts := split_list(pattern)) > 1 and all(fits := [match(part, names) for part in parts]):
        return list(dict.fromkeys(name for found in fits for name in found))
    return []


def match_all(patterns: Names | None, names: Sequence[str], what: str = "node") -> list[str]:
    """The names that any of the patterns selects, in their order. One that selects none is refused."""
    found: dict[str, None] = {}
    known = set(names)
    for pattern in as_patterns(patterns):
        if not (fits := [pattern] if pattern in known else match(pattern, names)):
            raise PhysrcError(f"No {what} is called {pattern!r}. The names are {format_list(names, 12)}.")
        found |= dict.fromkeys(fits)
    return list(found)


def split_list(pattern: str) -> list[str]:
    """The patterns between commas. The comma in `x[3,1]` parts nothing."""
    return [part.strip() for part in re.split(r",(?![^\[]*\])", pattern) if part.strip()]


def to_expression(pattern: str) -> re.Pattern[str]:
    """A pattern as a regular expression, with a group for each wildcard."""
    return re.compile("(.*)".join(map(re.escape, re.split(r"\*+", pattern))), re.DOTALL)


def leaf(name: str) -> str:
    """A name without its unit, its letter case and the groups that hold it."""
    return split_unit(name)[0].rpartition("/")[2].strip().casefold()


def _without_unit(name: str) -> str:
    return split_unit(name)[0].casefold()


def _array_name(name: str) -> str:
    return re.sub(r"\[[^][]*\]$", "", name).casefold()
