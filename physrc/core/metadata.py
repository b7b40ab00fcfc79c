"""The attributes that say what a Dataset is, what made it and what was seen in it."""

import json
import re
import zlib
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.options import FILE_OPTIONS

__version__ = version("physrc")

FORMAT_VERSION = 1
# The attribute of a recording whose input and states one instrument timed, so that a delay is the device's.
ONE_CLOCK = "one_clock"
_MAX_HASHED = 25_000_000


def stamp(kind: str) -> dict[str, str | int]:
    """Attributes for a new Dataset: a recording, a result, a comparison and so on."""
    return {"physrc_kind": kind, "physrc_format": FORMAT_VERSION, "physrc_version": __version__}


def kind_of(dataset: object) -> str | None:
    """The kind that physrc stamped on a Dataset, or None for anything else."""
    if not isinstance(dataset, xr.Dataset):
        return None
    if dataset.attrs.get("physrc_format", FORMAT_VERSION) > FORMAT_VERSION:
        writer = dataset.attrs.get("physrc_version")
        raise PhysrcError(f"These data come from physrc {writer}, in a newer format. Upgrade physrc.")
    return dataset.attrs.get("physrc_kind")


def list_file_names(dataset: xr.Dataset) -> list[str]:
    """Whatever may name a file that a recording or a result was made from."""
    attrs = dataset.attrs
    options = json.loads(attrs.get("load_options", "{}")) | json.loads(attrs.get("settings", "{}"))
    sources = [attrs.get("source", ""), *(dataset["source"].values.flat if "source" in dataset else ())]
    names = [
        *json.loads(attrs.get("source_files", "[]")),
        *json.loads(attrs.get("made_from", "[]")),
        attrs.get("noise_file"),
        *(name for source in sources for name in (source, *re.split(", | … ", str(source)))),
        *(name for option in FILE_OPTIONS for name in np.ravel(np.array(options.get(option), object))),
    ]
    return [name for name in dict.fromkeys(names) if name and isinstance(name, str)]


def made_from(*datasets: xr.Dataset | None) -> dict[str, str]:
    """The attribute by which a result keeps the files behind these from being saved over."""
    names = [name for dataset in datasets if dataset is not None for name in list_file_names(dataset)]
    return {"made_from": json.dumps(list(dict.fromkeys(names)))}


def with_history(dataset: xr.Dataset, step: str) -> xr.Dataset:
    """A copy whose history has one more line."""
    changed = dataset.assign_attrs(history="\n".join([*dataset.attrs.get("history", "").splitlines(), step]))
    # The options that loaded the data no longer give these data.
    for name in ("load_options", "simulate_options", "fingerprint"):
        changed.attrs.pop(name, None)
    return changed


def with_fingerprint(recording: xr.Dataset) -> xr.Dataset:
    """A copy that can tell later whether it still is what was loaded. xarray keeps attributes regardless."""
    return recording.assign_attrs(fingerprint=_fingerprint(recording))


def without_stale_command(recording: xr.Dataset) -> xr.Dataset:
    """The recording, without the options that loaded it if it has been selected from or changed since."""
    if "fingerprint" not in recording.attrs or recording.attrs["fingerprint"] == _fingerprint(recording):
        return recording
    return with_history(recording, "changed after loading")


def _fingerprint(recording: xr.Dataset) -> str:
    """States that are still in their file are known by three rows, and others by about a million values."""
    states = recording.states.variable.transpose(..., "time", "node", missing_dims="ignore")
    steps = states.sizes.get("time", 1)
    stride = 1 + states.size // 1_000_000 if states.size < _MAX_HASHED else max(1, (steps - 1) // 2)
    labels = [recording[name].values for name in ("input", "segment") if name in recording.variables]
    checksum = zlib.crc32(repr((states.shape, recording["node"].values.tolist())).encode())
    for values in (states.isel(time=slice(None, None, stride), missing_dims="ignore").values, *labels):
        checksum = zlib.crc32(np.ascontiguousarray(values).data, checksum)
    return f"{checksum:08x}"


def operations_of(dataset: xr.Dataset) -> list[dict[str, Any]]:
    """What was done to a recording's states that changes their noise, oldest first."""
    return json.loads(dataset.attrs.get("operations", "[]"))


def with_operation(dataset: xr.Dataset, name: str, **values: Any) -> xr.Dataset:
    """A copy that records one more operation, so that a noise recording can pass through it too."""
    return dataset.assign_attrs(operations=json.dumps([*operations_of(dataset), {"name": name, **values}]))


def sample_interval(data: xr.Dataset | xr.DataArray) -> float | None:
    """The usual seconds from one row to the next, or None without a clock."""
    if "time" not in data.coords or data.time.dtype.kind not in "fiu" or data.sizes["time"] < 2:
        return None
    return float(np.median(np.diff(data.time.values[:100_000]))) or None
