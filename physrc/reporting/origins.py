"""The files that a result came from, and how a report names them without giving their folders away."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.io.inputs import FILE_OPTIONS, files_named

# A result made on one system may be reported on another.
ROOTED = re.compile(r"[/\\]|~[^/\\]*[/\\]|[A-Za-z]:[/\\]|(.*[/\\])?\.\.[/\\]")
FOLDER = re.compile(r".*[/\\]")


def find_source_files(dataset: xr.Dataset) -> Iterator[Path]:
    """Those of the files behind a recording or a result that can be found from here."""
    return files_named(_list_file_names(dataset))


def hide_folders(dataset: xr.Dataset) -> xr.Dataset:
    """A copy that names files from the working folder, and those outside it by their own name alone."""
    words = [word.partition("=")[2] or word for word in shlex.split(dataset.attrs.get("command", ""))]
    # These are for a path that only a message or the history holds.
    outer = [os.path.join(folder, "") for folder in (Path.cwd(), *Path.cwd().parents, Path.home())]
    names = [*_list_file_names(dataset), *words, *outer]
    rooted = {found[0] for name in names if (found := FOLDER.match(name)) and ROOTED.match(name)}
    shown = {
        spell(folder): spell(_shorten_folder(folder))
        for folder in rooted
        # Options and findings are kept as JSON, and the command as a shell takes it.
        for spell in (str, lambda text: json.dumps(text)[1:-1], lambda text: text.replace("'", "'\"'\"'"))
        if folder.strip("/\\")
    }
    if not shown:
        return dataset
    longest_first = "|".join(map(re.escape, sorted(shown, key=len, reverse=True)))
    folders = re.compile(rf"(?<![\w./\\])(?:{longest_first})")

    def shorten(value: Any) -> Any:
        return folders.sub(lambda found: shown[found[0]], value) if isinstance(value, str) else value

    texts = {
        name: variable.copy(data=np.vectorize(shorten, [object])(variable.values))
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "OUT"
    }
    return dataset.assign(texts).assign_attrs({name: shorten(value) for name, value in dataset.attrs.items()})


def _list_file_names(dataset: xr.Dataset) -> list[str]:
    attrs = dataset.attrs
    options = json.loads(attrs.get("load_options", "{}")) | json.loads(attrs.get("settings", "{}"))
    sources = [attrs.get("source", ""), *(dataset["source"].values.flat if "source" in dataset else ())]
    names = [
        *json.loads(attrs.get("source_files", "[]")),
        attrs.get("noise_file"),
        *(name for source in sources for name in (source, *re.split(", | … ", str(source)))),
        *(name for option in FILE_OPTIONS for name in np.ravel(np.array(options.get(option), object))),
    ]
    return [name for name in dict.fromkeys(names) if name and isinstance(name, str)]


def _shorten_folder(folder: str) -> str:
    path, here = Path(os.path.realpath(os.path.expanduser(folder))), Path.cwd().resolve()
    below = path.is_relative_to(here) and path != here and path.exists()
    return os.path.join(path.relative_to(here), "") if below else ""
