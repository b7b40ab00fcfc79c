"""Nodes that are dead, copies of others, or clipped."""

from collections.abc import Sequence

import numpy as np

from physrc.core.findings import Finding, counted, listed
from physrc.core.parallel import in_parallel
from physrc.numerics.least_squares import Fit
from physrc.numerics.whitening import Whitening
from physrc.preprocessing.clipping import MIN_SHARE, clipped_share

CHECK_ROWS = 4096
# Two nodes are copies if their standardised values differ by less than this variance, beyond rounding.
COPY_MISMATCH = 1e-10
# A node with no signal is dead if it is also this much quieter than the typical one, in variance.
QUIET_SHARE = 1e-3


def live_nodes(states: np.ndarray, names: Sequence[str]) -> tuple[np.ndarray, list[Finding]]:
    """The nodes worth reading, from (play, row, node) states."""
    low, high = in_parallel(lambda extreme: extreme(states, axis=1), [np.min, np.max])
    missing = np.zeros(len(names))
    for node in np.flatnonzero(~np.isfinite(high - low).all(axis=0)):
        values = states[..., node]
        known = np.isfinite(values)
        missing[node] = 1 - known.mean()
        low[:, node] = values.min(axis=1, where=known, initial=np.inf)
        high[:, node] = values.max(axis=1, where=known, initial=-np.inf)
    rounding = 4 * np.finfo(states.dtype).eps * np.minimum(np.abs(low), np.abs(high))
    # Rows are dropped for a hole in any node, so one node that is mostly holes would cost the record.
    empty = missing > min(0.9, 0.25 + 2 * np.median(missing))
    constant = ~empty & ~(high - low > rounding).any(axis=0)
    findings = [
        dead_finding([names[node] for node in np.flatnonzero(dead).tolist()], seen)
        for dead, seen in ((constant, "never changed"), (empty, "had too many missing values"))
        if dead.any()
    ]
    live = np.flatnonzero(~(constant | empty))
    if len(live) > 1:
        originals = _originals(_spread_rows(states)[:, live])
        copies = np.flatnonzero(originals != np.arange(len(live)))
        if len(copies):
            pairs = [f"{names[live[copy]]} = {names[live[originals[copy]]]}" for copy in copies]
            message = (
                f"{counted(len(copies), 'node')} repeated another, up to gain and offset ({listed(pairs)}). "
                "The copies are left out, also from the noise floor. Check the channel list and the wiring."
            )
            findings.append(Finding("duplicate_node", message))
            live = np.delete(live, copies)
    return live, findings


def dead_finding(names: Sequence[str], seen: str) -> Finding:
    return Finding(
        "dead_node",
        f"{counted(len(names), 'node')} {seen} ({listed(names)}). Such nodes are left out, also from the "
        "noise floor. Check their contacts and ranges.",
    )


def silent_nodes(fit: Fit, whitening: Whitening) -> np.ndarray:
    """Nodes that hold only a little noise of their own, as a loose electrode does."""
    if whitening.left_out:
        return np.array([], int)  # their signal may lie in the modes that were not read
    variances = np.sum(whitening.loadings**2, axis=0)
    unexplained = (
        np.sum(fit.residual_covariance @ whitening.loadings * whitening.loadings, axis=0) / variances
    )
    # One that shares its noise with others is of use, since a readout can subtract it.
    own = 1 / (np.sum(whitening.transform**2, axis=1) * variances * whitening.scale**2)
    chance = 0.02 + 4 * np.sqrt(2 * (len(fit.targets) + whitening.rank)) / fit.rows
    alone = own > 1 - chance - whitening.rank / fit.rows
    return whitening.nodes[
        (variances < QUIET_SHARE * np.median(variances)) & (unexplained > 1 - chance) & alone
    ]


def clipping(states: np.ndarray, nodes: np.ndarray, names: Sequence[str]) -> list[Finding]:
    """Values piled up at a node's highest or lowest level."""
    rows = _spread_rows(states)[:, nodes]
    at_ends = np.sum(rows == rows.min(axis=0), axis=0) + np.sum(rows == rows.max(axis=0), axis=0)
    suspects = np.flatnonzero(at_ends >= MIN_SHARE * len(rows))
    shares = {names[nodes[column]]: share for column in suspects if (share := clipped_share(rows[:, column]))}
    if not shares:
        return []
    message = (
        f"{counted(len(shares), 'node')} sat at a limit for up to {max(shares.values()):.1%} of the steps "
        f"({listed(list(shares))}). Clipping stays in: it is a nonlinearity, and its capacity is credited to "
        "the device. If the limit is the digitiser's, widen its range or weaken the drive."
    )
    return [Finding("clipping", message)]


def _spread_rows(states: np.ndarray) -> np.ndarray:
    """A few thousand whole rows of the first play, from all through the record."""
    rows = states[0, :: -(-states.shape[1] // CHECK_ROWS)]
    known = np.isfinite(rows)
    whole = known.all(axis=1, where=known.mean(axis=0) > 0.75)
    return rows[whole] if whole.any() else rows


def _originals(rows: np.ndarray) -> np.ndarray:
    """For each node, the first one of which it is a copy, which may be itself."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < 8:
        return np.arange(rows.shape[1])
    centred = rows - rows.mean(axis=0, dtype=float)
    spread = centred.std(axis=0)
    moving = spread > 0
    centred /= np.where(moving, spread, 1)
    rounding = (np.finfo(rows.dtype).eps * np.abs(rows).max(axis=0) / np.where(moving, spread, np.inf)) ** 2
    mismatch = 1 - np.abs(centred.T @ centred / len(rows))
    np.fill_diagonal(mismatch, 0)
    return np.argmax(mismatch < COPY_MISMATCH + np.minimum(rounding[:, None] + rounding, 1e-4), axis=0)
