"""A finding says what was seen, what was done about it, and what to do at the bench.

A Dataset keeps its findings as JSON, in the attribute `findings`. Only this module knows that.
"""

import json
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    import xarray as xr


class Finding(NamedTuple):
    """`code` is for programs and never changes; `message` is for people."""

    code: str
    message: str


def encode_findings(findings: Iterable[Finding]) -> str:
    """The text that is stored, with each finding once."""
    return json.dumps([finding._asdict() for finding in dict.fromkeys(findings)])


def decode_findings(text: str) -> list[Finding]:
    """The findings in a stored text. A point of a sweep that failed has an empty one."""
    return [Finding(each["code"], each["message"]) for each in json.loads(text or "[]")]


def read_findings(dataset: "xr.Dataset") -> list[Finding]:
    """The findings of a recording or a result."""
    return decode_findings(dataset.attrs.get("findings", ""))


def add_findings(dataset: "xr.Dataset", *findings: Finding) -> "xr.Dataset":
    """A copy with more findings. A recording's findings pass into its result."""
    if not findings:
        return dataset
    return dataset.assign_attrs(findings=encode_findings([*read_findings(dataset), *findings]))
