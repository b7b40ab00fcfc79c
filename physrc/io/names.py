"""What a channel's name says: its units, and whether it is a clock, a counter or a drive."""

import os
import re
from collections.abc import Sequence

SECONDS_IN = {
    "s": 1.0,
    "ms": 1e-3,
    "µs": 1e-6,
    "ns": 1e-9,
    "ps": 1e-12,
    "fs": 1e-15,
    "min": 60.0,
    "h": 3600.0,
}

_SPELLED_OUT = {
    **dict.fromkeys(("second", "seconds", "sec", "secs"), "s"),
    **dict.fromkeys(("millisecond", "milliseconds", "msec"), "ms"),
    **dict.fromkeys(("minute", "minutes"), "min"),
    **dict.fromkeys(("hour", "hours", "hr"), "h"),
    **dict.fromkeys(("v", "volt", "volts", "volt dc"), "V"),
    **dict.fromkeys(("amp", "amps", "ampere", "amperes", "amp dc"), "A"),
    **dict.fromkeys(("watt", "watts"), "W"),
    **dict.fromkeys(("ohm", "ohms"), "Ω"),
    **dict.fromkeys(("-", "value", "sequence", "unknown", "none"), ""),
}
_UNIT = re.compile(
    r"[fpnuµμmckMG]?(?:s|V|A|W|Ω|S|F|T|Hz|m|g|N|Pa|K|M|Oe|ohm|rad)(?:/\S+)?|.?[CF]|deg.*|dB\w*|%|min|h"
    r"|a\.? ?u\.?|arb.*|counts?|px|pixels?",
    re.IGNORECASE,
)
_BRACKETED = re.compile(r"\s*(?:\[([^][]*)\]|\(([^()]*)\))$")
_SUFFIXED = re.compile(r"(?:_|\s*/\s*|(?<=ch\d))([mµunp]?V|[mµunp]A|[mµunp]?s|sec|min)$", re.IGNORECASE)

_CLOCK = re.compile(r"t|x-axis|x_value|seconds?|(?:(?:elapsed|relative|rel|abs)[ _.]?)?time(?:[ _]?stamps?)?")
_COUNTER = (
    r"#|id|idx|index|no\.?|row|segment|repeat|unnamed.*"
    r"|(?:step|sample|iteration|frame|point)s?(?:[ _]?(?:id|no\.?|number|index))?"
)
_TIME = r"@?date.*|(?:.*[ _])?time(?:[ _].*|stamps?|steps?)?"
_TARGET = re.compile(r"(?:.*[ _])?(?:target|label)s?(?:[ _\d].*)?")
# Only whole names: states are often named after the task that they were recorded for.
_ANSWER = (
    r"(?:y_?(?:true|pred|hat)|(?:ground[ _])?truth|predict(?:ed|ions?)|desired|narma-?\d*)(?:[ _]output)?"
)
_INPUT = re.compile(r"inputs?(?:[ _]?\d+)?")
_DRIVE = re.compile(r"input|drive|stim|actuat|excit|(?:^|[/_ ])(?:u|v?_?in)$")


def plain_unit(text: str) -> str:
    """One spelling for each common unit.

    >>> [plain_unit(text) for text in ("Volt", "(us)", "m/s^2")]
    ['V', 'µs', 'm/s^2']
    """
    text = text.strip()
    if text[:1] in "[(" and text[-1:] in "])":
        text = text[1:-1].strip()
    return _SPELLED_OUT.get(text.lower(), re.sub(r"^[uμ](?=[sVAWSFTmΩ]$)", "µ", text))


def is_unit(text: str) -> bool:
    return bool(_BRACKETED.fullmatch(text) or text.lower() in _SPELLED_OUT or _UNIT.fullmatch(text))


def split_unit(name: str) -> tuple[str, str]:
    """A name without the unit that ends it, and that unit.

    >>> [split_unit(name) for name in ("8_V[V]", "time_ms", "node (3)")]
    [('8_V', 'V'), ('time', 'ms'), ('node (3)', '')]
    """
    found = _BRACKETED.search(name) or _SUFFIXED.search(name)
    if found and found.start() and is_unit(unit := found[found.lastindex or 0].strip()):
        return name[: found.start()], plain_unit(unit)
    return name, ""


def seconds_in(unit: str) -> float | None:
    """How many seconds a unit of time holds. A clock without a unit counts seconds."""
    return SECONDS_IN.get(plain_unit(unit.lower()) or "s")


def leaf(name: str) -> str:
    """A name without its unit, its letter case and the groups that hold it."""
    return split_unit(name)[0].rpartition("/")[2].strip().casefold()


def is_clock(name: str) -> bool:
    return bool(_CLOCK.fullmatch(leaf(name)))


def is_bookkeeping(name: str, is_array: bool) -> bool:
    """Times, counters and targets, which are never taken for nodes unless they are asked for."""
    no_node = is_clock(name) or re.fullmatch(f"{_COUNTER}|{_TIME}|{_ANSWER}", leaf(name))
    return bool(_TARGET.fullmatch(leaf(name)) or (no_node and not is_array))


def is_called_input(name: str) -> bool:
    return bool(_INPUT.fullmatch(leaf(name)))


def sounds_like_drive(name: str) -> bool:
    return bool(_DRIVE.search(split_unit(name)[0].casefold()))


def natural_key(name: str) -> list[str | int]:
    """Sorts scan_2 before scan_10."""
    return [
        int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name.casefold()))
    ]


def listed(names: Sequence[str], most: int = 8) -> str:
    """Names for a message, with the middle of a long list left out."""
    if len(names) > most:
        return f"{', '.join(names[: most - 2])}, … {names[-1]}"
    return ", ".join(names)


def common_start(names: Sequence[str]) -> str:
    return os.path.commonprefix(list(names))  # noqa: RUF071 (letter by letter is what is meant)


def fitting(pattern: str, names: Sequence[str]) -> list[str]:
    """The names that fit a pattern, in which `*` is the only wildcard.

    If none fits as typed, letter case is ignored, and then the units and the groups that hold a name.
    """
    if pattern in names:
        return [pattern]
    for plain in (str, str.casefold, _without_unit, leaf):
        wanted = pattern if plain is str else pattern.strip().casefold()
        expression = re.compile(".*".join(map(re.escape, re.split(r"\*+", wanted))), re.DOTALL)
        if found := [name for name in names if expression.fullmatch(plain(name))]:
            return found
    return []


def _without_unit(name: str) -> str:
    return split_unit(name)[0].casefold()
