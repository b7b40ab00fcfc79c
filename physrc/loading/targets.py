"""Targets that are stored in a file, beside the recording or apart from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.io.discovery import find_files
from physrc.io.sources import input_file, read_input
from physrc.loading.load import load
from physrc.preprocessing.operations import select


def load_with_targets(
    files: Sequence[str], targets: Sequence[str], **options: Any
) -> tuple[xr.Dataset, dict[str, np.ndarray]]:
    """The recording, and targets given as NAME (a channel of its first file), FILE or FILE:NAME."""
    recording = load(files, **options)
    if not targets:
        return recording, {}
    crop = options.pop("crop", None)
    steps = (load(files, **options) if crop else recording).sizes["time"]
    found: dict[str, np.ndarray] = {}
    own = []
    for target in targets:
        elsewhere = input_file(target, [])
        path, patterns = elsewhere or (find_files(files)[0], [target])
        columns = read_input(path, patterns)
        if len(columns) != steps:
            raise PhysrcError(
                f"The target {target} has {len(columns):,} values but the recording has {steps:,} steps. "
                "Give a file with one value for each step."
            )
        # `load` turns round a log whose newest row comes first.
        if "time" in columns.coords and (np.diff(columns.time) < 0).all():
            columns = columns[::-1]
        names = list(map(str, columns.channel.values))
        found |= dict(zip(names, columns.values[slice(*crop or [None])].T, strict=True))
        own += names if path.resolve() in [file.resolve() for file in find_files(files)] else []
    # A target that was also taken for a node would be read out from itself.
    leaked = [name for name in own if name in recording.node.values]
    return select(recording, "*", exclude=leaked) if leaked else recording, found
