"""How a report names the files that a result came from, without giving their folders away."""

import json
import os
import re
import shlex
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.metadata import list_file_names

# A result made on one system may be reported on another.
ROOTED = re.compile(r"[/\\]|~[^/\\]*[/\\]|[A-Za-z]:[/\\]|(.*[/\\])?\.\.[/\\]")
FOLDER = re.compile(r".*[/\\]")


def hide_folders(dataset: xr.Dataset) -> xr.Dataset:
    """A copy that names files from the working folder, and those outside it by their own name alone."""
    words = [word.partition("=")[2] or word for word in shlex.split(dataset.attrs.get("command", ""))]
    # These are for a path that only a message or the history holds.
    outer = [os.path.join(folder, "") for folder in (Path.cwd(), *Path.cwd().parents, Path.home())]
    names = [*list_file_names(dataset), *words, *outer]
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


def _shorten_folder(folder: str) -> str:
    path, here = Path(os.path.realpath(os.path.expanduser(folder))), Path.cwd().resolve()
    below = path.is_relative_to(here) and path != here and path.exists()
    return os.path.join(path.relative_to(here), "") if below else ""
