"""Tektronix .wfm files, versions 1 to 3, with FastFrame captures as repeats.

The layout is that of Tektronix's Reference Waveform File Format manual.
"""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.io.readers._binary import array_at, corrupt, fields_at, not_a_trace, record_type, tell_envelope
from physrc.io.readers._traces import StoredTrace, from_traces, scaled

BYTE_ORDERS = {b"\x0f\x0f": "<", b"\xf0\xf0": ">"}
# Where each version keeps the vertical axis, the time axis and the first frame's limits.
SECTIONS = {b":WFM#001": (166, 478, 790), b":WFM#002": (168, 480, 792), b":WFM#003": (168, 488, 808)}
FILE = {
    "sample_bytes": (15, "u1"),
    "curve_start": (16, "i4"),
    "label": (40, "S32"),
    "later_frames": (72, "u4"),
    "data_type": (122, "i4"),
    "acquired_frames": (150, "u4"),
    "summary_frame": (154, "u2"),
}
AXIS = {"scale": (0, "f8"), "offset": (8, "f8"), "units": (20, "S20")}
VERTICAL_AXIS = {**AXIS, "format": (72, "i4"), "storage": (76, "i4")}
LIMITS = {"start": (14, "u4"), "stop": (18, "u4"), "size": (26, "u4")}
SAMPLE_TYPES = dict(enumerate(("i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1")))
VECTOR, MIN_MAX = 2, 1
TRIGGER_BYTES = 24


def read(path: Path) -> xr.Dataset:
    data = path.read_bytes()
    if data[:2] not in BYTE_ORDERS or data[2:10] not in SECTIONS:
        raise PhysrcError("it is not a Tektronix waveform (WFM#001 to WFM#003). Export the trace as CSV.")
    order, (vertical_at, time_at, limits_at) = BYTE_ORDERS[data[:2]], SECTIONS[data[2:10]]
    header = fields_at(data, 0, FILE, order)
    vertical, time = fields_at(data, vertical_at, VERTICAL_AXIS, order), fields_at(data, time_at, AXIS, order)
    if header["data_type"] != VECTOR or vertical["storage"] not in (0, MIN_MAX):
        raise not_a_trace("digital lines, a histogram or an image")
    dtype = np.dtype(order + SAMPLE_TYPES.get(vertical["format"], "V0"))
    if not dtype.itemsize or header["sample_bytes"] not in (dtype.itemsize, 2 * dtype.itemsize):
        raise corrupt("its sample format is unknown")

    frames, end = _frames(data, header, limits_at, order, dtype)
    # Frames that never triggered are padding, and a summary frame is made from the others.
    has_summary = len(frames) > 1 and data[2:10] != b":WFM#001" and header["summary_frame"] != 0
    frames = frames[: min(len(frames) - has_summary, header["acquired_frames"] or len(frames))]
    values = scaled(frames if len(frames) > 1 else frames[0], vertical["scale"], vertical["offset"])

    name = header["label"] or path.stem
    parts = {name: values}
    if data.find(b"IQ_centerFrequency", end) >= 0:
        parts = {"I": values[..., 0::2], "Q": values[..., 1::2]}
    elif vertical["storage"] == MIN_MAX:
        tell_envelope(name)
    return from_traces(
        StoredTrace(label, part, vertical["units"], time["offset"], time["scale"], time["units"])
        for label, part in parts.items()
    )


def _frames(
    data: bytes, header: dict[str, Any], limits_at: int, order: str, dtype: np.dtype
) -> tuple[np.ndarray, int]:
    """Each frame's codes, less the padding that the scope keeps around them, and the byte where they end."""
    limit = record_type(LIMITS, order)
    later = header["later_frames"]
    later_at = limits_at + limit.itemsize + later * TRIGGER_BYTES
    first = array_at(data, limits_at, 1, limit, "its settings")
    limits = np.concatenate([first, array_at(data, later_at, later, limit, "the frames' settings")])
    start, stop, size = first.item()
    starts, stops = limits["start"].astype(np.int64), limits["stop"].astype(np.int64)
    if (
        header["curve_start"] < later_at + later * limit.itemsize
        or not start < stop <= size
        or np.any((stops - starts != stop - start) | (stops > size))
        or np.any(np.r_[starts, stop, size] % dtype.itemsize)
    ):
        raise corrupt("the limits of its samples contradict each other")
    width = dtype.itemsize
    buffer = array_at(data, header["curve_start"], len(limits) * size // width, dtype).reshape(
        len(limits), -1
    )
    windows = np.lib.stride_tricks.sliding_window_view(buffer, (stop - start) // width, axis=1)
    return windows[np.arange(len(limits)), starts // width], header["curve_start"] + buffer.nbytes
