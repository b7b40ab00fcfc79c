"""From what the user named to a list of files."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from physrc.core.errors import PhysrcError
from physrc.core.formatting import format_list
from physrc.core.messages import tell
from physrc.core.writing import PathLike
from physrc.io.formats import IMAGES, is_known_format
from physrc.io.names import common_start, is_called_input, natural_key
from physrc.io.reading import check_readable
from physrc.io.series import LONG_SERIES, series_name, split_strays

Files = PathLike | Sequence[PathLike]

_STIMULUS = re.compile(r"(?<![a-z])(?:stim?(?:ulus|uli|ulation)?|input|pulse|trigger)s?(?![a-z])")


def as_names(files: Files) -> list[str]:
    """One name or several, as a list of strings."""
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


def find_input_beside(paths: Sequence[Path]) -> Path | None:
    """The one file called input in the first file's folder, if it is not among the files."""
    beside = [
        path for path in paths[0].parent.iterdir() if is_called_input(path.stem) and is_known_format(path)
    ]
    return beside[0] if len(beside) == 1 and beside[0] not in paths else None


def find_stimuli_beside(paths: Sequence[Path]) -> list[Path]:
    """The other files given, or else those in the first one's folder, that are named like a stimulus."""
    others = paths if len(paths) > 1 else [path for path in paths[0].parent.iterdir() if path not in paths]
    return [path for path in others if _STIMULUS.search(path.stem.casefold()) and is_known_format(path)]


def describe_files(paths: Sequence[Path]) -> str:
    """Files for a title. Bytes of a name that are no text, which nothing could store, are spelled out."""
    last = paths[-1].name if paths[-1].parent == paths[0].parent else paths[-1]
    text = ", ".join(map(str, paths)) if len(paths) <= 3 else f"{paths[0]} … {last} ({len(paths)} files)"
    return text.encode(errors="backslashreplace").decode()


def abridged(names: Sequence[str]) -> list[str]:
    """A long list of files as the one pattern that gives it, if there is one."""
    pattern = f"{common_start(names)}*{Path(names[0]).suffix}"
    return [pattern] if len(names) > 3 and set(expanded(pattern)) == set(names) else list(names)


def expanded(pattern: str) -> list[str]:
    """Only * is a wildcard. Some shells leave it to the program."""
    return glob.glob("*".join(map(glob.escape, pattern.split("*"))))


def _inside(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$"))]
    data = [path for path in files if is_known_format(path) and path.suffix.lower() not in IMAGES]
    if sum(path.suffix.lower() in IMAGES for path in files) > len(data):
        return [folder, *(path for path in data if is_called_input(path.stem))]
    if not data:
        raise PhysrcError(f"{folder} holds no file of a kind that physrc reads. Name the files themselves.")
    series, others = split_strays(data) or (data, [])
    strays = [path for path in others if not is_called_input(path.stem)]
    if len(series) < LONG_SERIES or not strays:
        return data
    names = format_list(sorted(path.name for path in strays))
    tell(f"Left out, as they are not of the series {series_name(series[0])}: {names}.")
    return [path for path in data if path not in strays]
