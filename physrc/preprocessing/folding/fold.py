"""Folding: the raw trace of a time-multiplexed reservoir becomes one row of virtual nodes for each step."""

import json
import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from physrc.core.errors import PhysrcError, check_number
from physrc.core.messages import progress, tell
from physrc.core.metadata import findings_of, with_history
from physrc.core.recording import check_recording, real_array
from physrc.core.recording import recording as make_recording
from physrc.preprocessing.folding.averaging import Slots, slot_means
from physrc.preprocessing.folding.log import account_of, excerpt_of, with_clipping
from physrc.preprocessing.folding.repeat_offset import find_offset
from physrc.preprocessing.folding.sync import (
    MIN_STEPS,
    Known,
    Lock,
    find_lag,
    lock_on_drive,
    lock_on_response,
)
from physrc.preprocessing.operations import segment_edges
from physrc.preprocessing.stimulus import check_mask

GUARD = 0.25
# Up to this many channels each has its own cable, and so its own lag. More are the pixels of one detector.
_DETECTORS = 8


@dataclass(frozen=True)
class _Plan:
    slots: Slots
    mask: np.ndarray | None
    lag: float | None
    start: float | None
    known: Known | None


def fold(
    recording: xr.Dataset,
    *,
    samples_per_step: float,
    virtual_nodes: int | None = None,
    mask: ArrayLike | None = None,
    guard: float | None = None,
    lag: float | None = None,
    start: float | None = None,
    input: ArrayLike | None = None,
) -> xr.Dataset:
    """Turn a trace of samples into virtual nodes, named like CH2_1, CH2_2 and so on.

    The steps and the generator's clock are measured on the drive. physrc says what it found, and refuses
    where it cannot lock.

    Parameters
    ----------
    recording
        One row for each sample. Its input is the recorded drive: the held input, or offset + mask × input.
    samples_per_step
        As set on the instruments. It need not be whole, and may be up to 0.2% off.
    virtual_nodes
        Slots in each step. By default as many as the mask has weights, or else one for each sample.
    mask
        The weight of each slot in the drive. Without it, it is estimated.
    guard
        The share of each slot, at its start, that is left out while the signal settles; 0.25 by default.
    lag
        The samples by which the response trails the drive. By default it is measured.
    start
        The sample at which the first step begins, where that is known.
    input
        The value played in each step, where that is known. It replaces what the drive shows.

    Examples
    --------
    >>> held = np.repeat(np.random.default_rng(0).random(200), 10)
    >>> fold(make_recording(held**2, held), samples_per_step=10, virtual_nodes=5).states.shape
    (200, 5)
    """
    recording = check_recording(recording)
    folded = fold_channels(
        recording.states,
        recording.input,
        samples_per_step=samples_per_step,
        virtual_nodes=virtual_nodes,
        mask=mask,
        guard=guard,
        lag=lag,
        start=start,
        input=input,
    )
    ours = {name: value for name, value in folded.attrs.items() if name not in ("source", "history")}
    if "findings" in ours:
        ours["findings"] = json.dumps(findings_of(recording) + findings_of(folded))
    return with_history(folded.assign_attrs(recording.attrs | ours), folded.attrs["history"])


def fold_trace(
    trace: ArrayLike, input: ArrayLike | None = None, *, drive: ArrayLike | None = None, **options: Any
) -> xr.Dataset:
    """Fold a trace that is held in arrays, with its drive, its known input, or both.

    Parameters
    ----------
    trace
        (sample,), (sample, channel) or (repeat, sample, channel).
    input
        The value played in each step. With no drive, it is found in the response.
    drive
        (sample,), or (repeat, sample).
    **options
        As for `fold`.
    """
    values = real_array(trace, "trace")
    values = values[:, None] if values.ndim == 1 else values
    recorded = None if drive is None else real_array(drive, "drive")
    if values.ndim not in (2, 3) or (recorded is not None and recorded.ndim not in (1, 2)):
        raise PhysrcError(
            "Give the trace as ([repeat,] sample, channel), and its drive as ([repeat,] sample)."
        )
    states = xr.DataArray(values, dims=("repeat", "time", "node")[-values.ndim :])
    shown = None if recorded is None else xr.DataArray(recorded, dims=("repeat", "time")[-recorded.ndim :])
    return fold_channels(states, shown, input=input, **options)


def fold_channels(
    states: xr.DataArray,
    drive: xr.DataArray | None,
    *,
    samples_per_step: float,
    virtual_nodes: int | None = None,
    mask: ArrayLike | None = None,
    guard: float | None = None,
    lag: float | None = None,
    start: float | None = None,
    input: ArrayLike | None = None,
    cycle: int | None = None,
) -> xr.Dataset:
    """`fold` for states([repeat,] time, node) and a drive([repeat,] time) that may be absent.

    `cycle` is the number of steps after which a looping generator begins the known input again.
    """
    weights = None if mask is None else check_mask(mask)
    slots = _check_slots(samples_per_step, virtual_nodes, weights, guard, states.sizes["time"])
    for name, value in (("lag", lag), ("start", start)):
        if value is not None:
            check_number(name, value, -states.sizes["time"], states.sizes["time"])
    plan = _Plan(slots, weights, lag, start, _check_known(input, cycle))
    _check_drive(states, drive, plan)

    edges = segment_edges(states)
    if len(edges) == 2:
        return _fold_segment(states, drive, plan)
    if drive is None or plan.known is not None or start is not None:
        raise PhysrcError(
            "Each segment of this trace needs its own start. Fold it on its recorded drive alone."
        )
    parts: list[xr.Dataset] = []
    for number, (first, stop) in enumerate(pairwise(edges)):
        rows = {"time": slice(first, stop)}
        part = _fold_segment(states.isel(rows), drive.isel(rows), plan)
        # One mask for all, or an estimate's sign could differ between segments.
        plan = replace(plan, mask=part.attrs.get("mask"))
        parts.append(part.assign_coords(segment=("time", np.full(part.sizes["time"], number, np.int32))))
    joined = xr.concat(parts, "time")
    joined.attrs |= next((part.attrs for part in parts if findings_of(part)), {}) | joined.attrs
    return joined.assign_attrs(history="\n".join(part.attrs["history"] for part in parts))


def _check_slots(
    period: float, count: int | None, mask: np.ndarray | None, guard: float | None, samples: int
) -> Slots:
    check_number("samples_per_step", period, 2)
    if samples < MIN_STEPS * period:
        raise PhysrcError(
            f"The trace has {samples:,} samples, fewer than {MIN_STEPS} steps of {period:g}. "
            "Check samples_per_step."
        )
    count = (math.floor(period + 0.01) if mask is None else len(mask)) if count is None else count
    check_number("virtual_nodes", count, 1, whole=True)
    if (most := max(count, 0 if mask is None else len(mask))) > period * 1.002:
        raise PhysrcError(
            f"{most} slots do not fit in a step of {period:g} samples. "
            "Use fewer virtual nodes, or sample faster."
        )
    guard = GUARD if guard is None else guard
    check_number("guard", guard, 0, 0.99)
    return Slots(float(period), int(count), float(guard))


def _check_known(input: ArrayLike | None, cycle: int | None) -> Known | None:
    if input is None:
        return None
    values = real_array(input, "input").squeeze().astype(np.float64)
    if values.ndim != 1 or len(np.unique(values[np.isfinite(values)])) < 2:
        raise PhysrcError("The known input must be one value for each step, on one channel, and must vary.")
    return Known(values, cycle or len(values))


def _check_drive(states: xr.DataArray, drive: xr.DataArray | None, plan: _Plan) -> None:
    if drive is None:
        if plan.known is None:
            raise PhysrcError("Folding needs the recorded drive, or the input that was played in each step.")
    elif "channel" in drive.dims:
        raise PhysrcError("Folding follows one drive, and this input has several channels. Choose one.")
    elif any(states.sizes.get(name) != size for name, size in drive.sizes.items()):
        raise PhysrcError(
            f"The drive has shape {drive.shape} and the trace {states.shape}. "
            "Give the drive at the trace's own rate."
        )


@np.errstate(invalid="ignore")  # An overflowed sample is a hole like any other.
def _fold_segment(states: xr.DataArray, drive: xr.DataArray | None, plan: _Plan) -> xr.Dataset:
    traces = states.transpose(..., "time", "node").values
    traces = traces[None] if traces.ndim == 2 else traces
    drives = None if drive is None else np.atleast_2d(drive.transpose(..., "time").values)
    channels = traces.shape[-1]
    sampled = slice(None, None, math.ceil(channels / _DETECTORS))
    if drives is not None:
        lock = lock_on_drive(drives[0], plan.slots, plan.mask, plan.start, plan.known)
    else:
        assert plan.known is not None
        lock = lock_on_response(traces[0, :, sampled], plan.slots, plan.start, plan.known)
    slots = replace(plan.slots, period=lock.clock.period)

    each_has_drive = drives is not None and len(drives) > 1
    guides = np.asarray(drives)[..., None] if each_has_drive else traces[..., sampled]
    starts, alignment = _aligned_starts(guides, lock, must_match=each_has_drive)
    plays = [trace for trace in traces for _ in lock.steps]
    groups = (
        [slice(index, index + 1) for index in range(channels)] if channels <= _DETECTORS else [slice(None)]
    )
    if plan.lag is None:
        lags = [
            find_lag(traces[0, :, group if channels <= _DETECTORS else sampled], lock, slots)
            for group in groups
        ]
    else:
        lags = [float(plan.lag)] * len(groups)
    inside = np.all([slots.fit_in(starts + lag, traces.shape[1]) for lag in lags], axis=(0, 1))
    if inside.sum() < MIN_STEPS:
        raise PhysrcError("Too few steps lie inside every repeat of the trace. Check lag, and the trigger.")
    starts, rows = starts[:, inside], lock.rows[inside]
    averaged = [
        slot_means([play[:, group] for play in plays], starts + lag, slots)
        for group, lag in progress(list(zip(groups, lags, strict=True)), "Folding", unit="channel")
    ]
    means = averaged[0][0] if len(groups) == 1 else np.concatenate([values for values, _ in averaged], 2)
    means = means.reshape(*starts.shape, -1)

    names = [str(name) for name in states.node.values]
    shown = drive if drive is not None and plan.known is None else xr.DataArray()
    folded = make_recording(
        means if len(means) > 1 or "repeat" in states.dims else means[0],
        lock.input[inside],
        nodes=[f"{name}_{slot + 1}" for name in names for slot in range(slots.count)],
        time=_step_times(states, starts[0, 0], rows, slots),
        segment=np.cumsum(np.diff(rows, prepend=rows[0]) > 1) if np.ptp(rows) >= len(rows) else None,
    )
    folded.states.attrs.update(states.attrs)
    folded.input.attrs.update(shown.attrs)
    folded.attrs |= {
        "samples_per_step": slots.period,
        "virtual_nodes": slots.count,
        "clock_ppm": (slots.period / plan.slots.period - 1) * 1e6,
        "start_sample": float(starts[0, 0]),
        "lag_samples": np.array(lags) if len(lags) > 1 else lags[0],
        "samples_per_node": slots.used,
        "guard": slots.guard,
        **({} if lock.mask is None else {"mask": lock.mask}),
        **({} if len(traces) == 1 else {"repeat_offsets": starts[:: len(lock.steps), 0] - starts[0, 0]}),
        "folding": excerpt_of(names[0], traces[0, :, 0], drives, starts[0], lags[0], slots, means[0]),
    }
    account = account_of(folded, lock, lags, [*alignment, *dict.fromkeys(method for _, method in averaged)])
    tell(f"Folded into {account}.")
    played = slice(max(0, int(starts.min())), int(starts.max() + slots.period))
    return with_history(with_clipping(folded, traces[:, played], names), f"fold: {account}")


def _aligned_starts(guides: np.ndarray, lock: Lock, must_match: bool) -> tuple[np.ndarray, list[str]]:
    """The start of each (play, row), with every capture moved onto the first, and what to say of it."""
    starts = lock.clock.starts(lock.steps)
    offsets = [find_offset(guides[0], guide, lock.clock.period, 0.6 * must_match) for guide in guides[1:]]
    lost = ", ".join(str(number) for number, offset in enumerate(offsets, 1) if offset is None)
    if lost and must_match:
        raise PhysrcError(
            f"The drive in repeat {lost} is not the one in repeat 0. Repeats must play one input."
        )
    moves = [
        np.zeros_like(starts),
        *(np.polyval([0] if offset is None else offset, starts) for offset in offsets),
    ]
    notes = [f"repeats were aligned by up to {np.abs(moves).max():.2f} samples"] if offsets else []
    if lost:
        notes.append(f"repeat {lost} is too unlike repeat 0 to be aligned, and was left in place")
    return np.concatenate([starts + move for move in moves]), notes


def _step_times(states: xr.DataArray, first: float, rows: np.ndarray, slots: Slots) -> np.ndarray | None:
    if "time" not in states.coords or states.time.dtype.kind not in "fiu":
        return None
    begin, end = states.time[[0, -1]].values
    return begin + (first + (rows - rows[0]) * slots.period) * (end - begin) / (states.sizes["time"] - 1)
