"""Wild samples of the input, such as a tracker's lost frame or a logger's −999."""

import numpy as np

from physrc.diagnostics import thresholds
from physrc.diagnostics.alignment import MAX_LAG
from physrc.diagnostics.input import standardize
from physrc.diagnostics.pilot import null_limit
from physrc.numerics.correlation import run_sums
from physrc.numerics.record import RawSample

MAX_SHARE = 0.05
TAIL_SAMPLES = 20
PROBE_NODES = 16


def find_outliers(input: np.ndarray, sample: RawSample, nodes: np.ndarray) -> np.ndarray:
    """(row, channel): samples beyond a gap that neither a heavy tail nor a train of pulses explains."""
    wild = np.zeros(input.shape, bool)
    for channel, values in enumerate(input.T):
        known = values[np.isfinite(values)]
        offsets = np.nan_to_num(values - np.median(known[:: 1 + len(known) // 4096]))
        for edge in _gaps(np.abs(offsets), int(MAX_SHARE * len(known))):
            beyond = np.abs(offsets) > edge
            pulses = (np.sign(offsets) * beyond)[sample.rows]
            if beyond.sum() <= thresholds.MAX_LONE_OUTLIERS or not _states_answer(pulses, sample, nodes):
                wild[:, channel] = beyond
                break
    return wild


def _gaps(distances: np.ndarray, most: int) -> list[float]:
    """The distances from the median, smallest first, beyond which up to `most` samples stand apart."""
    count = most + TAIL_SAMPLES + 1
    largest = np.partition(distances, -count)[-count:]
    if largest.max() <= thresholds.OUTLIER_RATIO * largest.min():
        return []
    largest = np.sort(largest[largest > 0])[::-1]
    gaps = -np.diff(np.log(largest))
    # In a power-law tail these are independent and exponential, with one mean.
    scaled = gaps * np.arange(1, len(largest))
    return [
        largest[rank + 1]
        for rank in np.flatnonzero(
            gaps[: max(len(gaps) - TAIL_SAMPLES, 0)] > np.log(thresholds.OUTLIER_RATIO)
        )[::-1]
        if scaled[rank] > thresholds.OUTLIER_GAP * scaled[rank + 1 :][:TAIL_SAMPLES].mean()
    ]


def _states_answer(pulses: np.ndarray, sample: RawSample, nodes: np.ndarray) -> bool:
    """Whether the states move with these signed pulses, at any lag."""
    starts = pulses * (np.diff(pulses, prepend=0) != 0)
    if not starts.any():
        return False
    states = sample.states[0][:, nodes[:: -(-len(nodes) // PROBE_NODES)]]
    states = np.nan_to_num(standardize(np.where(np.isfinite(states), states, np.nan)))
    # Slow states show a pulse best in their changes, and rectifying ones answer either sign alike.
    columns = standardize(np.hstack([states, np.diff(states, axis=0, prepend=states[:1])]))
    reach = min(MAX_LAG, len(pulses) // 2)
    factors = np.stack([np.ones_like(starts), starts, np.abs(starts)])[None]
    sums = run_sums(factors, [(((-reach, 0, kind),), 2 * reach + 1) for kind in (1, 2)], columns)
    return bool(np.max(sums**2) > np.count_nonzero(starts) * null_limit(1, sums.size))
