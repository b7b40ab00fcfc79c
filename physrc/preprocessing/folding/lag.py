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
    kind = classify_input(input) if probe else InputKind.DETERMINISTIC
    lags = []
    for response in responses:
        edge = find_edge(response, starts, slots)
        lag = _lag_at_foot(edge)
        if probe and kind is InputKind.INDEPENDENT:
            fraction = edge.position if edge else 0.0
            lag = fraction + _count_whole_slots(response, edge, probe, slots) * slots.length
            # Crosstalk from the drive comes before a delayed response: only the drive's timing escapes it.
            lag = _avoid_next_input(response, probe, slots, [lag, min(lag, fraction)])
        elif probe and kind is InputKind.SMOOTH:
            # Such an input blurs the onset, which therefore counts only as the way out of a leak.
            early = min(_count_whole_slots(response, edge, probe, slots), 0) * slots.length
            lag = _avoid_next_input(response, probe, slots, [lag, lag + early])
        lags.append(lag)
    return lags


def _lag_at_foot(edge: Edge | None) -> float:
    """The lag that needs no input to confirm it: slots move later only as far as a clear edge's foot."""
    if edge is None:
        return 0.0
    return min(edge.position, max(edge.foot, 0.0) if edge.settles else 0.0)


def _avoid_next_input(response: np.ndarray, probe: Probe, slots: Slots, lags: list[float]) -> float:
    """The first of these lags that keeps the next input out, if need be a little earlier; else the first."""
    reach = min(slots.length, tuned.MAX_RETREAT * slots.period)
    grain = max(tuned.MIN_RETREAT, slots.length / tuned.EDGE_GRID)
    for lag in dict.fromkeys(lags):
        for retreat in np.arange(0, max(reach, min(lag, slots.length / 2)) + grain, grain):
            if not holds_next_input(response, probe, slots, found := float(lag - retreat)):
                # A leak shows a little after it begins, so a retreat that ends near the drive goes on to it.
                return 0.0 if retreat and 0 < found < max(1, tuned.IN_STEP * slots.length) else found
    return lags[0]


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
