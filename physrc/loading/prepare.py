"""From a timeline to the recording that was asked for: folded or resampled, then cropped and scaled."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from physrc.benchmarks.benchmark import with_task
from physrc.core.errors import PhysrcError
from physrc.core.findings import add_findings
from physrc.core.options import FoldOptions, LoadOptions
from physrc.io.companion import Companion
from physrc.io.sources import read_mask
from physrc.io.timeline import Timeline, as_recording, one_drive
from physrc.preprocessing import operations


def make_steps(timeline: Timeline, options: LoadOptions, companion: Companion | None) -> xr.Dataset:
    """The recording, with one row for each step of the input."""
    if companion or options.samples_per_step is not None:
        return add_findings(
            _fold(timeline, FoldOptions.changed(vars(options)), companion), *timeline.findings
        )
    return _resample(timeline, options.resample) if options.resample else as_recording(timeline)


def apply_operations(recording: xr.Dataset, options: LoadOptions) -> xr.Dataset:
    """Crop, detrend, average and standardize, in that order, as far as the options ask."""
    if options.crop is not None:
        recording = operations.crop(recording, *options.crop)
    if options.detrend or options.detrend_degree is not None:
        recording = operations.detrend(
            recording, 1 if options.detrend_degree is None else options.detrend_degree
        )
    if options.average_repeats:
        recording = operations.average_repeats(recording)
    return operations.standardize(recording) if options.standardize else recording


def _fold(timeline: Timeline, arguments: dict[str, Any], companion: Companion | None) -> xr.Dataset:
    from physrc.preprocessing.folding.fold import fold_channels

    states, drive = timeline.states, timeline.drive
    if "mask" in arguments:
        arguments["mask"] = read_mask(arguments["mask"])
    if timeline.segment is not None:
        states = states.assign_coords(segment=("time", timeline.segment))
    if drive is not None and timeline.is_trace and not companion:
        folded = fold_channels(states, None, input=drive.values, **arguments)
        return folded.assign_coords(channel=drive.channel.values) if "channel" in folded.dims else folded
    if drive is not None:
        if drive.sizes["channel"] > 1:
            raise PhysrcError("Folding follows one drive, and this input has several channels. Choose one.")
        drive = drive.isel(channel=0, drop=True).assign_attrs(long_name=str(drive.channel.values[0]))
    if companion:
        folded = fold_channels(states, drive, **companion.folding_arguments(states, arguments))
        folded = with_task(folded, companion.task) if companion.task else folded
        return folded.assign(input=folded.input.assign_attrs(units="V")).assign_attrs(stimulus=companion.name)
    return fold_channels(states, drive, **arguments)


def _resample(timeline: Timeline, method: str) -> xr.Dataset:
    """Onto the steps of an input that has its own clock or, if it has none, is held for several rows."""
    states, drive = timeline.states, one_drive(timeline)
    if "time" not in drive.coords or states.time.variable.equals(drive.time.variable):
        return operations.resample(as_recording(replace(timeline, drive=drive)), method=method)
    stand_in = drive.isel(time=np.zeros(states.sizes["time"], int))
    raw = as_recording(replace(timeline, drive=stand_in))
    result = operations.resample(raw, drive.squeeze().values, drive.time.values, method=method)
    return result.assign_coords(channel=drive.channel) if "channel" in result.dims else result
