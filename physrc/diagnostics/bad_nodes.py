"""Nodes that are dead, copies of others, or clipped."""

from collections.abc import Sequence

import numpy as np

from physrc.core.findings import Finding
from physrc.core.formatting import format_count, format_list
from physrc.core.parallel import in_parallel
from physrc.diagnostics import thresholds
from physrc.diagnostics.alignment import FAINT_LAGS, MAX_LAG
from physrc.diagnostics.pilot import (
    PILOT_MODES,
    PILOT_ROWS,
    linear_patterns,
    null_limit,
    response_scores,
    wide_products,
)
from physrc.numerics.record import Sample
from physrc.numerics.whitening import Whitening
from physrc.preprocessing.clipping import MIN_SHARE, clipped_share

CHECK_ROWS = 4096
MIN_COPIED_EVENTS = 5


def find_live_nodes(states: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, list[Finding]]:
    """The nodes worth reading, from (repeat, row, node) states."""
    low, high = in_parallel(lambda extreme: extreme(states, axis=1), [np.min, np.max])
    missing = np.zeros(len(names))
    for node in np.flatnonzero(~np.isfinite(high - low).all(axis=0)):
        values = states[..., node]
        known = np.isfinite(values)
        missing[node] = 1 - known.mean()
        low[:, node] = values.min(axis=1, where=known, initial=np.inf)
        high[:, node] = values.max(axis=1, where=known, initial=-np.inf)
    rounding = 4 * np.finfo(states.dtype).eps * np.minimum(np.abs(low), np.abs(high))
    # A row goes if any node lacks its value, so one node that is mostly missing would cost the record.
    empty = missing > min(0.9, thresholds.MISSING_SHARE + 2 * np.median(missing))
    constant = ~empty & ~(high - low > rounding).any(axis=0)
    findings = [
        dead_finding([names[node] for node in np.flatnonzero(dead).tolist()], seen)
        for dead, seen in ((constant, "never changed"), (empty, "had too many missing values"))
        if dead.any()
    ]
    live = np.flatnonzero(~(constant | empty))
    if len(live) > 1:
        originals = _find_originals(_sample_rows(states)[:, live])
        copies = np.flatnonzero(originals != np.arange(len(live)))
        if len(copies):
            pairs = [f"{names[live[copy]]} = {names[live[originals[copy]]]}" for copy in copies]
            message = (
                f"{format_count(len(copies), 'node')} repeated another, up to gain and offset "
                f"({format_list(pairs)}). The copies are left out, also from the noise floor. Check the "
                "channel list and the wiring."
            )
            findings.append(Finding("duplicate_node", message))
            live = np.delete(live, copies)
    return live, findings


def dead_finding(names: Sequence[str], seen: str) -> Finding:
    """Say which nodes are left out, and what was `seen` of them."""
    return Finding(
        "dead_node",
        f"{format_count(len(names), 'node')} {seen} ({format_list(names)}). Such nodes are left out, also "
        "from the "
        "noise floor. Check their contacts and ranges.",
    )


def find_silent_nodes(sample: Sample, whitening: Whitening, max_powers: tuple[int, ...]) -> np.ndarray:
    """Nodes that hold only a little noise of their own, as a loose electrode does."""
    variances = np.sum(whitening.loadings**2, axis=0)
    quiet = np.flatnonzero((variances > 0) & (variances < thresholds.QUIET_SHARE * np.median(variances)))
    # The signal of a quiet node may lie in the modes that were not read.
    if whitening.left_out or not len(quiet):
        return np.array([], int)
    # One that shares its noise with others is of use, since a readout can subtract it.
    own = 1 / (np.sum(whitening.transform[quiet] ** 2, axis=1) * variances[quiet] * whitening.scale**2)
    null_share = (whitening.rank + 6 * np.sqrt(2 * whitening.rank)) / np.sum(sample.history >= 0)
    quiet = quiet[own > 1 - thresholds.USEFUL_SHARE - null_share]
    head = sample.head(PILOT_ROWS)
    reach = len(head.history) // 4
    linear = [(pattern, min(MAX_LAG, reach)) for pattern in linear_patterns(len(max_powers))]
    products = [(pattern, min(FAINT_LAGS, reach)) for pattern in wide_products(max_powers, min(127, reach))]
    silent = []
    for start in range(0, len(quiet), PILOT_MODES):
        batch = quiet[start : start + PILOT_MODES]
        shapes = whitening.loadings[:, batch] / np.sqrt(variances[batch])
        columns, explained = head.modes @ shapes.astype(head.modes.dtype), np.zeros(len(batch))
        for runs in linear, products:
            scores, shares = response_scores(head.factors, runs, columns)
            explained += np.sum(shares * (scores > null_limit(1, len(scores))), axis=0)
        silent += batch[explained < thresholds.USEFUL_SHARE].tolist()
    return whitening.nodes[silent]


def find_clipping(states: np.ndarray, nodes: np.ndarray, names: Sequence[str]) -> list[Finding]:
    """Values piled up at a node's highest or lowest level."""
    rows = _sample_rows(states)[:, nodes]
    at_ends = np.sum(rows == rows.min(axis=0), axis=0) + np.sum(rows == rows.max(axis=0), axis=0)
    suspects = np.flatnonzero(at_ends >= MIN_SHARE * len(rows))
    shares = {names[nodes[column]]: share for column in suspects if (share := clipped_share(rows[:, column]))}
    if not shares:
        return []
    message = (
        f"{format_count(len(shares), 'node')} sat at a limit for up to {max(shares.values()):.1%} of the "
        f"steps ({format_list(list(shares))}). Clipping stays in: it is a nonlinearity, and its capacity is "
        "credited to the device. If the limit is the digitiser's, widen its range or weaken the drive."
    )
    return [Finding("clipping", message)]


def _sample_rows(states: np.ndarray) -> np.ndarray:
    """A few thousand whole rows of the first repeat, from all through the record."""
    rows = states[0, :: -(-states.shape[1] // CHECK_ROWS)]
    known = np.isfinite(rows)
    whole = known.all(axis=1, where=known.mean(axis=0) > 0.75)
    return rows[whole] if whole.any() else rows


def _find_originals(rows: np.ndarray) -> np.ndarray:
    """For each node, the first one of which it is a copy, which may be itself."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 8:
        return np.arange(rows.shape[1])
    centred = rows - rows.mean(axis=0, dtype=float)
    std = centred.std(axis=0)
    moving = std > 0
    centred /= np.where(moving, std, 1)
    rounding = (np.finfo(rows.dtype).eps * np.abs(rows).max(axis=0) / np.where(moving, std, np.inf)) ** 2
    mismatch = 1 - np.abs(centred.T @ centred / len(rows))
    # Nodes that fire once or twice may do so together by chance.
    rare = moving & (np.sum(rows != rows.min(axis=0), axis=0) < MIN_COPIED_EVENTS)
    mismatch[rare] = mismatch[:, rare] = 1
    np.fill_diagonal(mismatch, 0)
    return np.argmax(
        mismatch < thresholds.COPY_MISMATCH + np.minimum(rounding[:, None] + rounding, 1e-4), axis=0
    )
