"""Reading the file that `physrc acquire` streams into, also while it grows.

A stream is netCDF-3 with a header that never changes. Only its first `committed` rows count, and only the
first `log_length` bytes of `log`, which holds one JSON line for each start and each end of a session.
"""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from physrc.core.errors import PhysrcError
from physrc.core.metadata import with_finding, with_history
from physrc.core.recording import recording
from physrc.core.writing import PathLike
from physrc.io.netcdf_files import OPENING, open_netcdf
from physrc.io.readers._in_use import FileInUse

STREAM_VERSION = 1
# The bits of `flags(time, node)`.
HOLE, CLIPPED, COMPLIANCE = 1, 2, 4

_MAGIC = b"CDF\x02"
_EAGER_VALUES = 20_000_000
_FINDINGS = (
    (HOLE, "missing_values", "The instrument gave no reading, or an overflow,"),
    (CLIPPED, "clipping", "The digitiser clipped"),
    (COMPLIANCE, "clipping", "The source was held at its limit"),
)


def is_stream(path: PathLike) -> bool:
    """Whether `physrc acquire` wrote the file. Its mark comes first, so even a cut file shows it."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(512)
    return start.startswith(_MAGIC) and b"physrc_stream" in start


def read_stream(path: PathLike, start: int = 0, stop: int | None = None) -> xr.Dataset:
    """The committed steps of a stream, as a recording. A long run's states stay in the file until used.

    Parameters
    ----------
    path
        The file, which may still be growing.
    start, stop
        Which steps, as in a slice.
    """
    with opened(path) as (file, committed):
        rows = range(committed)[start:stop]
        if not rows:
            raise PhysrcError(f"{path} holds no steps there: it has {committed:,} so far.")
        span = slice(rows.start, rows.stop)
        states = _States(Path(path).resolve(), file, rows)
        result = recording(
            np.broadcast_to(np.float32(0), states.shape),
            file["input"][span],
            nodes=json.loads(file.nodes),
            time=file["time"][span],
            segment=file["segment"][span],
            units=file["states"].units,
            input_units=file["input"].units,
            source=str(path),
        )
        eager = states.size <= _EAGER_VALUES
        values = states.take(file, slice(None)) if eager else indexing.LazilyIndexedArray(states)
        result["states"] = xr.Variable(result.states.dims, values, result.states.attrs)
        sessions = sessions_of(file)
        result.attrs |= {
            "started": sessions[0]["started"],
            "rig": sessions[-1]["rig"],
            "instruments": json.dumps(sessions[-1]["instruments"]),
            "sessions": json.dumps([{**session, "rig": None} for session in sessions]),
        }
        result = _with_flags(result, file["flags"], rows)
    return with_history(result, f"acquire: steps {rows.start} to {rows.stop - 1} of {committed}")


@contextmanager
def opened(path: PathLike) -> Iterator[tuple[netCDF4.Dataset, int]]:
    """A checked stream, and its number of committed rows."""
    if not is_stream(path):
        cause = "was not written by physrc acquire" if Path(path).exists() else "does not exist"
        raise PhysrcError(f"{path} {cause}. Give the file of a run.")
    try:
        # An open file keeps the row count that it first saw, so the mark is read before the final opening.
        with _dataset(path) as file:
            if file.physrc_stream > STREAM_VERSION:
                raise PhysrcError(
                    f"{path} is in a newer format, of physrc {file.physrc_version}. Upgrade physrc."
                )
            committed = int(file["committed"][...])
        with _dataset(path) as file:
            _check_size(Path(path), file, committed)
            yield file, committed
    except (OSError, RuntimeError, AttributeError, LookupError, ValueError) as error:
        raise PhysrcError(
            f"{path} is truncated or damaged ({error}). Copy it again from its source."
        ) from error


def sessions_of(file: netCDF4.Dataset) -> list[dict[str, Any]]:
    """What each session logged. One with no `status` is still running, or was killed."""
    sessions: list[dict[str, Any]] = []
    for line in file["log"][: int(file["log_length"][...])].tobytes().splitlines():
        entry = json.loads(line)
        if "started" in entry:
            # A rig is logged only when it differs from the one before.
            sessions.append({"rig": sessions[-1]["rig"] if sessions else "", **entry})
        else:
            sessions[-1] |= entry
    return sessions


@contextmanager
def _dataset(path: PathLike) -> Iterator[netCDF4.Dataset]:
    file = open_netcdf(path)
    try:
        file.set_auto_maskandscale(False)
        yield file
    finally:
        with OPENING:
            file.close()


def _check_size(path: Path, file: netCDF4.Dataset, committed: int) -> None:
    """netCDF-3 gives zeros for whatever a cut file lacks, so only its size can tell."""
    per_row = (variable for variable in file.variables.values() if "time" in variable.dimensions)
    widths = [variable.dtype.itemsize * math.prod(variable.shape[1:]) for variable in per_row]
    header_bytes, size = int(file["header_bytes"][...]), path.stat().st_size
    # Each variable is padded to four bytes, but the very last padding is written only on closing.
    needed = header_bytes + committed * sum(width + -width % 4 for width in widths) - (-widths[-1] % 4)
    if header_bytes <= 0 or size < needed or not 0 <= committed <= len(file.dimensions["time"]):
        raise PhysrcError(
            f"{path} is truncated: its {size:,} bytes do not hold all the steps that the run committed. "
            "Copy it again from its source."
        )


def _with_flags(result: xr.Dataset, flags: netCDF4.Variable, rows: range) -> xr.Dataset:
    nodes = result.node.values
    steps, seen = np.zeros(len(_FINDINGS), int), np.zeros(len(nodes), np.int8)
    length = max(1, _EAGER_VALUES // 10 // len(nodes))
    for first in rows[::length]:
        block = flags[first : min(first + length, rows.stop)]
        if block.any():
            by_step = np.bitwise_or.reduce(block, axis=1)
            steps += [np.count_nonzero(by_step & bit) for bit, _, _ in _FINDINGS]
            seen |= np.bitwise_or.reduce(block, axis=0)
    for count, (bit, code, what) in zip(steps, _FINDINGS, strict=True):
        if count:
            names = nodes[seen & bit > 0]
            shown = ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
            result = with_finding(result, code, f"{what} in {count:,} of {len(rows):,} steps, on {shown}.")
    return result


class _States(BackendArray):
    """Committed states, in a recording's order. They never change, so each use may open the file anew."""

    def __init__(self, path: Path, file: netCDF4.Dataset, rows: range) -> None:
        self.path, self.run, self.rows = path, file.run, rows
        self.in_use = FileInUse(path)
        _, repeats, nodes = file["states"].shape
        self.shape = (repeats, len(rows), nodes) if repeats > 1 else (len(rows), nodes)
        self.dtype = np.dtype(np.float32)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def take(self, file: netCDF4.Dataset, steps: slice) -> np.ndarray:
        rows = self.rows[steps]
        values = file["states"][rows.start : rows.stop : rows.step]
        return np.ascontiguousarray(
            values.swapaxes(0, 1) if len(self.shape) == 3 else values[:, 0], self.dtype
        )

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        *repeat, steps, nodes = key
        with opened(self.path) as (file, _):
            if file.run != self.run:
                raise PhysrcError(f"{self.path} has been replaced by another run. Load it again.")
            if isinstance(steps, slice):
                return self.take(file, steps)[*repeat, :, nodes]
            return self.take(file, slice(steps, steps + 1 or None))[*repeat, 0, nodes]
