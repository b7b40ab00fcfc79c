"""What the names of files say: which form a numbered series, and which are channels of one capture."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from pathlib import Path

# File names often spell a decimal point as p or as a comma.
NUMBER = r"[-+]?\d+(?:[.,p]\d+)?(?:[eE][-+]?\d{1,2}(?!\d))?"
# Strays are the few beside a series. With a larger share they may be a second series, and all are kept.
MAX_STRAYS = 0.25
# Fewer files than this may be one for each channel, where an odd name or layout is no fault.
LONG_SERIES = 10
# As scopes name them: tek0000CH1, run_ch2, C3Trace00001. Neither batch1 nor c1_bias2 is a channel.
_CHANNEL = re.compile(
    r"(?:(?<![A-Za-z])(?i:ch|chan|channel)|(?<![A-Z])C[Hh]|(?<=\d)MA?TH)[ _-]?\d+|^[CF]\d(?!\d)"
)


def series_name(path: Path) -> str:
    """What the files of a numbered series have in common: their words, and their suffix.

    >>> series_name(Path("Scan_12_0p5mT.txt"))
    'scan*mt*.txt'
    """
    stem, suffix = (path.stem, path.suffix) if path.suffix[1:2].isalpha() else (path.name, "")
    # A camera that splits a recording numbers every file but the first.
    words = re.split(r"[\W_]+", re.sub(NUMBER, " ", stem))
    return f"{'*'.join(filter(None, words))}*{suffix}".casefold()


def split_strays(
    paths: Sequence[Path], kind: Callable[[Path], Hashable] = series_name
) -> tuple[list[Path], list[Path]] | None:
    """The files of the usual kind, and the strays. None if no kind is usual enough to be the series."""
    kinds = {path: kind(path) for path in paths}
    usual = Counter(kinds.values()).most_common(1)[0][0]
    strays = [path for path in paths if kinds[path] != usual]
    if len(strays) > MAX_STRAYS * len(paths):
        return None
    return [path for path in paths if kinds[path] == usual], strays


def split_channel(path: Path) -> tuple[Path, str] | None:
    """The capture that a file belongs to, and the channel that its name gives.

    >>> split_channel(Path("tek0003CH2.isf"))[1]
    'CH2'
    """
    if not (found := list(_CHANNEL.finditer(path.stem))):
        return None
    start, end = found[-1].span()
    return path.with_name(f"{path.name[:start]}*{path.name[end:]}"), found[-1][0]


def split_words(path: Path) -> tuple[Path, str] | None:
    """The same for names such as drive_3 and response_3, where only the user knows that 3 is a capture."""
    if not (found := re.fullmatch(r"(\D+?)[ _-]?(\d.*)", path.stem)):
        return None
    return path.with_name(f"*{found[2]}"), found[1]


def group_captures(
    paths: Sequence[Path], split: Callable[[Path], tuple[Path, str] | None] = split_channel
) -> dict[Path, dict[str, Path]] | None:
    """Each capture's file for each channel. None unless every file has a place, and some pair up."""
    captures: dict[Path, dict[str, Path]] = defaultdict(dict)
    for path in paths:
        if (place := split(path)) is None or place[1] in captures[place[0]]:
            return None
        captures[place[0]][place[1]] = path
    return captures if len(captures) < len(paths) else None


def find_incomplete(captures: dict[Path, dict[str, Path]]) -> dict[Path, list[str]]:
    """The captures that lack a channel which another has, with what they lack."""
    every = {channel for files in captures.values() for channel in files}
    return {name: sorted(every - files.keys()) for name, files in captures.items() if files.keys() != every}
