"""Every file that loading may read, known before it is read."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from physrc.io.discovery import expanded
from physrc.io.formats import IMAGES, READERS

# The keywords of `load` and `analyze` that may name a file.
FILE_OPTIONS = ("input", "noise", "mask", "stimulus", "dark")


def files_behind(path: Path) -> list[Path]:
    """A file and the companion that would be found beside it, or a folder's images."""
    if os.path.isdir(path):
        return sorted(file for file in path.iterdir() if file.suffix.lower() in IMAGES)
    return [file for file in (path, path.with_suffix(".json")) if os.path.isfile(file)]


def paths_in(option: Any) -> Iterator[Path]:
    """The files or folders that an option names, as FILE, FILE:NAME or a list of those."""
    if isinstance(option, list | tuple):
        for part in option:
            yield from paths_in(part)
    elif isinstance(option, str | os.PathLike):
        text = os.path.expanduser(option)
        yield from [Path(name) for name in (text, text.rpartition(":")[0]) if os.path.exists(name)][:1]


def files_in_options(options: Mapping[str, Any]) -> list[Path]:
    return [
        file for name in FILE_OPTIONS for path in paths_in(options.get(name)) for file in files_behind(path)
    ]


def files_named(names: Any) -> Iterator[Path]:
    """All that names could stand for, as files, folders or patterns with *."""
    for name in names:
        matches = expanded(os.path.expanduser(name)) if isinstance(name, str) and "*" in name else []
        for path in paths_in([name, *matches]):
            yield from files_behind(path)
            if path.is_dir():
                yield from (file for file in path.iterdir() if file.suffix.lower() in READERS)
