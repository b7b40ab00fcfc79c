"""Tektronix .isf files: the scope's answer to WAVFrm?, a text preamble and a block of codes."""

import re
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.io.readers._binary import array_at, corrupt, tell_envelope
from physrc.io.readers._contents import truncated
from physrc.io.readers._traces import StoredTrace, from_traces, scaled

MAX_PREAMBLE_BYTES = 8192
CURVE = re.compile(rb":CURVE? +", re.IGNORECASE)
SETTING = re.compile(r'(?:^|[;:])\s*([A-Z_]+) +("[^"]*"|[^;]*)', re.IGNORECASE)
# A scope spells each key in full, or shortens it to its capitals.
KEYS = "BYT_Nr BN_Fmt BYT_Or ENCdg NR_Pt WFId PT_Fmt PT_Off XINcr XZEro XUNit YMUlt YOFf YZEro YUNit"
SHORT_KEYS = {
    spelling: key.rstrip(ascii_lowercase)
    for key in KEYS.split()
    for spelling in (key.upper(), key.rstrip(ascii_lowercase))
}
KINDS = {"RI": "i", "RP": "u", "FP": "f"}
SAMPLE_TYPES = {"i1", "i2", "i4", "u1", "u2", "u4", "f4", "f8"}


def read(path: Path) -> xr.Dataset:
    data = path.read_bytes()
    traces: dict[str, StoredTrace] = {}
    position = 0
    while curve := CURVE.search(data, position, position + MAX_PREAMBLE_BYTES):
        settings = _settings(data[position : curve.start()].decode("latin-1"))
        codes, position = _codes(data, curve.end(), settings)
        trace = _trace(codes, settings, path.stem)
        name = f"{trace.name}_{len(traces) + 1}" if trace.name in traces else trace.name
        traces[name] = trace._replace(name=name)
    if not traces or data[position:].strip(b" \r\n\0;").startswith(b":WFM"):
        raise PhysrcError(
            "it is not a Tektronix ISF file, or is truncated before its samples. Save it again."
        )
    return from_traces(traces.values())


def _settings(preamble: str) -> dict[str, str]:
    return {
        SHORT_KEYS[key.upper()]: value.strip().strip('"')
        for key, value in SETTING.findall(preamble)
        if key.upper() in SHORT_KEYS
    }


def _number(settings: dict[str, str], key: str, default: str = "") -> float:
    try:
        return float(settings.get(key, default))
    except ValueError:
        raise corrupt(f"its {key} setting is missing or is not a number") from None


def _codes(data: bytes, start: int, settings: dict[str, str]) -> tuple[np.ndarray, int]:
    """The curve that begins at `start`, and the byte where it ends."""
    if settings.get("ENC", "").upper().startswith("ASC"):
        text = re.compile(rb"[-+\d.,eE ]*").match(data, start)[0]  # type: ignore[index]
        try:
            return np.array(text.split(b","), float), start + len(text)
        except ValueError:
            raise PhysrcError("its samples are truncated or corrupt. Copy or save it again.") from None
    block = re.fullmatch(rb"#([1-9])(\d+).*", data[start : start + 11], re.DOTALL)
    kind = KINDS.get(settings.get("BN_F", "RI").upper(), "") + settings.get("BYT_N", "")
    order = {"MSB": ">", "LSB": "<"}.get(settings.get("BYT_O", "MSB").upper())
    if not block or kind not in SAMPLE_TYPES or not order:
        raise corrupt("it does not say how the samples are stored")
    digits, dtype = int(block[1]), np.dtype(order + kind)
    size, first = int(block[2][:digits]), start + 2 + digits
    return array_at(data, first, size // dtype.itemsize, dtype), first + size


def _trace(codes: np.ndarray, settings: dict[str, str], unnamed: str) -> StoredTrace:
    name = settings.get("WFI", "").partition(",")[0].strip().upper() or unnamed
    envelope = settings.get("PT_F", "").upper().startswith("ENV")
    points = _number(settings, "NR_P", str(len(codes)))
    if not 0 < points < np.inf:
        raise corrupt(f"it claims {points:g} samples")
    if points > len(codes):
        raise truncated(name, int(points), len(codes), "samples")
    if envelope:
        tell_envelope(name)
    # Some models count an envelope's pairs, others its samples.
    codes = codes if envelope and 2 * points == len(codes) else codes[: int(points)]
    gain, step = _number(settings, "YMU"), _number(settings, "XIN")
    values = scaled(codes, gain, _number(settings, "YZE", "0") - gain * _number(settings, "YOF", "0"))
    start = _number(settings, "XZE", "0") - step * _number(settings, "PT_O", "0")
    return StoredTrace(name, values, settings.get("YUN", ""), start, step, settings.get("XUN", "s"))
