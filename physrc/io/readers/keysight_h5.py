"""Keysight Infiniium .h5 files, with segmented memory as repeats."""

import re
from pathlib import Path

import h5py
import numpy as np
import xarray as xr

from physrc.io.formats import NotThisFormat
from physrc.io.readers import hdf5
from physrc.io.readers._contents import check_claim, truncated
from physrc.io.readers._traces import StoredTrace, from_traces, scaled

SAMPLES = re.compile(r"Waveforms/([^/]+)/[^/]*?(?:Seg(\d+))? ?Data")


def read(path: Path) -> xr.Dataset:
    with hdf5.open_file(path) as file:
        segments: dict[str, dict[int, h5py.Dataset]] = {}
        for name, dataset in hdf5.datasets(file) if "Waveforms" in list(file) else ():
            if dataset is not None and (match := SAMPLES.fullmatch(name)) and "XInc" in dataset.parent.attrs:
                segments.setdefault(match[1], {})[int(match[2] or 0)] = dataset
        if not segments:
            raise NotThisFormat("it holds no Keysight waveform.")
        return from_traces(
            _trace(path, name, [found[n] for n in sorted(found)]) for name, found in segments.items()
        )


def _trace(path: Path, name: str, segments: list[h5py.Dataset]) -> StoredTrace:
    attrs = segments[0].parent.attrs

    def number(key: str, default: float) -> float:
        return float(np.ravel(attrs.get(key, default))[0])

    if (claimed := number("NumSegments", 0)) > len(segments):
        raise truncated(name, int(claimed), len(segments), "segments")
    held = min(segment.size if segment.id.get_storage_size() else 0 for segment in segments)
    samples = int(number("NumPoints", 0)) or held
    if samples > held:
        raise truncated(name, samples, held, "samples")
    check_claim(path, name, sum(segment.nbytes for segment in segments))
    rows = [segment[()].ravel()[:samples] for segment in segments]
    values = np.stack(rows) if len(rows) > 1 else rows[0]
    # Floats are volts already, although the scale attributes stand beside them too.
    if values.dtype.kind != "f":
        values = scaled(values, number("YInc", np.nan), number("YOrg", 0))
    units, step_units = (hdf5.text(attrs.get(key, "")) for key in ("YUnits", "XUnits"))
    return StoredTrace(name, values, units, number("XOrg", 0), number("XInc", np.nan), step_units)
