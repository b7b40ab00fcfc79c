"""The samples by which a response trails the steps. Whole steps of delay are left to the device."""

import numpy as np

from physrc.preprocessing.folding import thresholds as tuned
from physrc.preprocessing.folding.averaging import Slots
from physrc.preprocessing.folding.innovations import InputKind, classify_input
from physrc.preprocessing.folding.onset import (
    Edge,
    Probe,
    find_edge,
    find_onset,
    holds_next_input,
    make_probe,
)


def find_lags(
    responses: list[np.ndarray], starts: np.ndarray, input: np.ndarray, slots: Slots
) -> list[float]:
    """The lag of each (sample, channel) response, from consecutive steps and their input."""
    probe = make_probe(starts, input, slots.count * responses[0].shape[1])
    edges = [find_edge(response, starts, slots) for response in responses]
    if probe is None or classify_input(input) is not InputKind.INDEPENDENT:
        return [_lag_from_edge(edge) for edge in edges]
    return [_lag_from_onset(*pair, probe, slots) for pair in zip(responses, edges, strict=True)]


def _lag_from_edge(edge: Edge | None) -> float:
    """A predictable input cannot show a leak, so slots move later only as far as a clear edge's foot."""
    if edge is None:
        return 0.0
    return min(edge.position, max(edge.foot, 0.0) if edge.settles else 0.0)


def _lag_from_onset(response: np.ndarray, edge: Edge | None, probe: Probe, slots: Slots) -> float:
    """The edges give a fraction of a slot and the onset the whole slots, less what lets the next input in."""
    fraction = edge.position if edge else 0.0
    lag = fraction + _count_whole_slots(response, edge, probe, slots) * slots.length
    reach = max(fraction, min(slots.length, tuned.MAX_RETREAT * slots.period))
    retreats = np.arange(0, reach + 1, max(tuned.MIN_RETREAT, slots.length / tuned.EDGE_GRID))
    # Crosstalk from the drive arrives before a delayed response, and is escaped only on the drive's timing.
    for base in dict.fromkeys([lag, min(lag, fraction)]):
        for retreat in retreats:
            if not holds_next_input(response, probe, slots, found := float(base - retreat)):
                # A leak shows a little after it begins, so a retreat that ends near the drive goes on to it.
                return 0.0 if retreat and 0 < found < max(1, tuned.IN_STEP * slots.length) else found
    return lag


def _count_whole_slots(response: np.ndarray, edge: Edge | None, probe: Probe, slots: Slots) -> int:
    onset = find_onset(response, probe, slots, edge.position if edge else 0, range(-1, tuned.MAX_LAG_STEPS))
    if onset is None:
        return 0
    if onset.slot < 0:
        return onset.slot if onset.early > tuned.STRONG_RESPONSE else 0
    # In a response with no edges a late onset may be physics, and a first node that ignores the input is
    # likelier than a cable of exactly one slot.
    if edge is None or (onset.slot == 1 and abs(edge.position) < tuned.IN_STEP * slots.length):
        return 0
    return onset.slot % slots.count
