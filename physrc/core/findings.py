"""A finding says what was seen, what was done about it, and what to do at the bench."""

from collections.abc import Sequence
from typing import NamedTuple

LISTED_NAMES = 6


class Finding(NamedTuple):
    code: str
    message: str


def listed(names: Sequence[str]) -> str:
    shown = ", ".join(names[:LISTED_NAMES])
    return shown if len(names) <= LISTED_NAMES else f"{shown} and {len(names) - LISTED_NAMES:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
