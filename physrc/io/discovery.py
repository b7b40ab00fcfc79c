"""From what the user named to a list of files."""

import glob
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from physrc.core.errors import PhysrcError
from physrc.core.messages import tell
from physrc.core.writing import PathLike
from physrc.io.formats import IMAGES, READERS
from physrc.io.names import common_start, is_called_input, listed, natural_key
from physrc.io.reading import check_readable

Files = PathLike | Sequence[PathLike]
# From this many files on, a folder is a numbered series, and files with other names are strays.
SERIES = 10


def as_names(files: Files) -> list[str]:
    given = [files] if isinstance(files, str | os.PathLike) else files
    try:
        names = [os.fspath(file) for file in given]
    except TypeError:
        raise PhysrcError("load takes the names of files. For arrays, use physrc.recording.") from None
    if not names:
        raise PhysrcError("No file was given. Check the pattern or the folder that was to list them.")
    return names


def find_files(names: Sequence[str]) -> list[Path]:
    """Files in natural order. A folder of images counts as one file."""
    paths: list[Path] = []
    for name in map(os.path.expanduser, names):
        for path in map(Path, [name] if os.path.exists(name) else expanded(name) or [name]):
            paths += _inside(path) if path.is_dir() else [path]
    for path in paths:
        check_readable(path)
    distinct = {path.resolve(): path for path in paths}
    return sorted(distinct.values(), key=lambda path: natural_key(str(path)))


def describe_files(paths: Sequence[Path]) -> str:
    if len(paths) <= 3:
        return ", ".join(map(str, paths))
    last = paths[-1].name if paths[-1].parent == paths[0].parent else paths[-1]
    return f"{paths[0]} … {last} ({len(paths)} files)"


def abridged(names: Sequence[str]) -> list[str]:
    """A long list of files as the one pattern that gives it, if there is one."""
    pattern = f"{common_start(names)}*{Path(names[0]).suffix}"
    return [pattern] if len(names) > 3 and set(expanded(pattern)) == set(names) else list(names)


def expanded(pattern: str) -> list[str]:
    """Only * is a wildcard. Some shells leave it to the program."""
    return glob.glob("*".join(map(glob.escape, pattern.split("*"))))


def family(path: Path) -> tuple[str, str]:
    """What the files of a numbered series have in common."""
    return re.split(r"\d", path.stem)[0], path.suffix.lower()


def _inside(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$"))]
    data = [path for path in files if path.suffix.lower() in READERS.keys() - IMAGES]
    if sum(path.suffix.lower() in IMAGES for path in files) > len(data):
        return [folder, *(path for path in data if is_called_input(path.stem))]
    if not data:
        raise PhysrcError(f"{folder} holds no file of a kind that physrc reads. Name the files themselves.")
    usual, count = Counter(map(family, data)).most_common(1)[0]
    strays = {path for path in data if family(path) != usual and not is_called_input(path.stem)}
    if count < max(SERIES, 4 * len(strays)) or not strays:
        return data
    tell(
        f"Left out, as they are not of the series {'*'.join(usual)}: "
        f"{listed(sorted(path.name for path in strays))}."
    )
    return [path for path in data if path not in strays]
