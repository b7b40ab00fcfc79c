"""LabVIEW's TDMS files, through npTDMS."""

import struct
from collections import Counter
from pathlib import Path
from typing import IO, Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError, require
from physrc.core.units import seconds_in
from physrc.io.readers._contents import truncated
from physrc.io.readers._traces import StoredTrace, from_traces

LEAD_IN_BYTES = 28
BIG_ENDIAN = 1 << 6
UNFINISHED = 2**64 - 1


def read(path: Path) -> xr.Dataset:
    nptdms = require("nptdms", "Reading TDMS files", "npTDMS")
    # Given a path, npTDMS would trust a .tdms_index beside it, which may be stale.
    with path.open("rb") as stream:
        _check_complete(stream, path.stat().st_size)
        file = nptdms.TdmsFile.read(stream)
    channels = [channel for group in file.groups() for channel in group.channels()]
    statuses = file.file_status.channel_statuses or {}
    for channel in channels:
        if channel.path in statuses and (claimed := statuses[channel.path].expected_length) > len(channel):
            raise truncated(channel.name, claimed, len(channel), "values")
    channels = [channel for channel in channels if len(channel) and channel.dtype.kind in "biuf"]
    if not channels:
        raise PhysrcError("it holds no channel of real numbers.")
    uses = Counter(channel.name for channel in channels)
    origin = min((start for start in map(_start_time, channels) if start is not None), default=None)
    return from_traces(_trace(channel, uses[channel.name] > 1, origin) for channel in channels)


def _check_complete(stream: IO[bytes], size: int) -> None:
    """Follow the segments to the end of the file. npTDMS would return the part before a cut as the whole."""
    while lead_in := stream.read(LEAD_IN_BYTES):
        if len(lead_in) < LEAD_IN_BYTES or not lead_in.startswith(b"TDSm"):
            raise PhysrcError("it is not a TDMS file, or is truncated or corrupt. Copy or save it again.")
        (length,) = struct.unpack_from(">Q" if lead_in[4] & BIG_ENDIAN else "<Q", lead_in, 12)
        if length == UNFINISHED:
            raise PhysrcError(
                "it is incomplete: its writer is still running, or stopped without closing it. "
                "Close it, or repair it with LabVIEW's TDMS Defragment."
            )
        if length > size - stream.tell():
            raise truncated("a segment", length, size - stream.tell())
        stream.seek(length, 1)
    stream.seek(0)


def _start_time(channel: Any) -> np.datetime64 | None:
    """LabVIEW writes its own epoch for a waveform that has no time stamp."""
    start = channel.properties.get("wf_start_time")
    return start if isinstance(start, np.datetime64) and start > np.datetime64("1905") else None


def _trace(channel: Any, with_group: bool, origin: np.datetime64 | None) -> StoredTrace:
    """Time counts from the start of the earliest channel."""
    properties, start = channel.properties, _start_time(channel)
    step_units = str(properties.get("wf_xunit_string", "s"))
    delay = 0.0 if start is None or origin is None else float((start - origin) / np.timedelta64(1, "s"))
    return StoredTrace(
        f"{channel.group_name}/{channel.name}" if with_group else channel.name,
        channel[:],
        str(properties.get("unit_string", "")),
        properties.get("wf_start_offset", 0.0) + delay / (seconds_in(step_units) or 1),
        properties.get("wf_increment") or None,
        step_units,
    )
