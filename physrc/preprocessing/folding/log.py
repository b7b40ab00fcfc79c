"""What a folded recording says of how it was folded."""

import json
import math

import numpy as np
import xarray as xr

from physrc.core.findings import Finding
from physrc.core.formatting import format_list, pluralize
from physrc.preprocessing.clipping import clipped_share
from physrc.preprocessing.folding.averaging import Slots
from physrc.preprocessing.folding.sync import Lock

EXCERPT_VERSION = 1


def describe_folding(folded: xr.Dataset, lock: Lock, lags: list[float], notes: list[str]) -> str:
    """What was found, in words."""
    found = folded.attrs
    slot = found["samples_per_step"] / found["virtual_nodes"]
    ppm = round(found["clock_ppm"], 1) + 0.0
    clock = f"{ppm:+} ppm off the nominal" if lock.measured else "as given: the clock could not be measured"
    parts = [
        f"{folded.sizes['time']:,} steps of {found['virtual_nodes']} virtual nodes "
        f"from sample {round(found['start_sample'], 1) + 0.0:,}",
        f"{found['samples_per_step']:.9g} samples a step ({clock})",
        *(
            [f"a wander of {np.ptp(lock.clock.wander):.1f} samples was followed"]
            if lock.clock.wander.any()
            else []
        ),
        *lock.notes,
        *(
            [f"the response lags by {', '.join(f'{lag:.1f}' for lag in lags)} samples"]
            if np.abs(lags).max() > 0.25
            else []
        ),
        f"each node averages {found['samples_per_node']} of its slot's {round(slot, 2):g} samples",
        *filter(None, notes),
    ]
    return "; ".join(parts)


def find_clipping(traces: np.ndarray, names: list[str]) -> list[Finding]:
    """Averaging hides clipping, so it is looked for in the (repeat, sample, channel) traces."""
    shares = np.array([max(map(clipped_share, channel)) for channel in traces.transpose(2, 0, 1)])
    if not shares.any():
        return []
    others = np.count_nonzero(shares) - 1
    message = (
        f"Before folding, {shares.max():.1%} of the samples of channel {names[shares.argmax()]} "
        f"sat at a limit{f', and fewer in {others} more' if others else ''}. Clipping stays in, and its "
        "capacity is credited to the device. If the limit is the digitiser's, widen its range."
    )
    return [Finding("clipping", message)]


def describe_outliers(rows: np.ndarray) -> list[Finding]:
    """The finding for the rows in whose steps the recorded drive left its range."""
    message = (
        f"The recorded drive leaves its range in {pluralize('step', len(rows))} {format_list(rows)}. "
        "The input there is treated as missing. Look for a glitch or an overflow on the drive's channel."
    )
    return [Finding("input_outlier", message)] if len(rows) else []


def make_excerpt(
    name: str,
    trace: np.ndarray,
    drives: list[np.ndarray],
    starts: np.ndarray,
    lag: float,
    slots: Slots,
    means: np.ndarray,
) -> str:
    """A few steps of one channel for a figure, as JSON. Positions count samples, and null is missing."""
    row = len(starts) // 2
    row = row if starts[min(row + 2, len(starts) - 1)] > starts[row] else 0
    edges = starts[row] + slots.period * np.arange(min(3 if slots.count <= 100 else 1, len(starts) - row) + 1)
    first = max(0, math.floor(edges[0] + min(lag, 0) - slots.period / 10))
    stop = min(len(trace), math.ceil(edges[-1] + max(lag, 0) + slots.period / 10))
    samples = np.arange(first, stop, math.ceil((stop - first) / 1000))

    def to_list(values: np.ndarray, form: str = ".5g") -> list[float | None]:
        return [float(format(value, form)) if math.isfinite(value) else None for value in np.ravel(values)]

    excerpt = {
        "version": EXCERPT_VERSION,
        "channel": name,
        "position": to_list(samples + 0.5, ".1f"),
        "response": to_list(trace[samples]),
        "drive": to_list(drives[0][samples]) if drives else None,
        "step_edges": to_list(edges, ".2f"),
        "slot_edges": to_list(
            np.linspace(edges[0], edges[-1], (len(edges) - 1) * slots.count + 1) + lag, ".2f"
        ),
        "window_starts": to_list(slots.windows(edges[:-1] + lag), ".2f"),
        "window_length": slots.used,
        "node_values": to_list(means[row : row + len(edges) - 1, : slots.count]),
    }
    return json.dumps(excerpt, separators=(",", ":"))
