"""LabVIEW's TDMS files, through npTDMS."""

import struct
from collections import Counter
from pathlib import Path
from typing import IO, Any

import xarray as xr

from physrc.core.errors import PhysrcError, require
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
    return from_traces(_trace(channel, uses[channel.name] > 1) for channel in channels)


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


def _trace(channel: Any, with_group: bool) -> StoredTrace:
    properties = channel.properties
    return StoredTrace(
        f"{channel.group_name}/{channel.name}" if with_group else channel.name,
        channel[:],
        str(properties.get("unit_string", "")),
        properties.get("wf_start_offset", 0.0),
        properties.get("wf_increment") or None,
        str(properties.get("wf_xunit_string", "s")),
    )
