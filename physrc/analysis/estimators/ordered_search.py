"""Finding the targets that matter, for an input that is correlated in time or across channels.

Targets then overlap, so each is judged by what it adds to those before it, in order of degree and delay.
"""

from itertools import count

import numpy as np

from physrc.analysis.estimators.candidates import Space
from physrc.analysis.estimators.confirmations import added_parts, block_statistics, shifted_chances
from physrc.analysis.estimators.search import Found
from physrc.analysis.numerics.fits import Fit, independent
from physrc.analysis.numerics.records import Stretch
from physrc.analysis.numerics.significance import Tests, candidate_levels
from physrc.analysis.numerics.targets import Target, degree_of, in_order, oldest, targets_of, window_runs

# For one channel these are windows of 256, 34, 12, 7 and 5 steps.
CANDIDATES = {1: 256, 2: 600, 3: 400, 4: 210, 5: 130}
MAX_TARGETS = 1000
SEARCH_ROWS = 2**15
SWEEPS = 4
LEAST_NEW = 1e-13
LIMIT_TARGETS = 6


def ordered_search(stretch: Stretch, space: Space, depth: int, loadings: np.ndarray, tonal: bool) -> Found:
    head = stretch.head(SEARCH_ROWS)
    if space.windows is None:
        rows, reach = int(np.sum(head.history >= 0)), head.deepest(0.8, space.max_delay)
        groups = [_window(degree, min(most, rows // 4), reach, space) for degree, most in CANDIDATES.items()]
        candidates = in_order(target for group in groups for target in group)
    else:
        candidates = in_order(targets_of(space.windows))
    everything = Fit.of(head, max(map(oldest, candidates)), candidates)
    degrees = np.array([degree_of(target) for target in everything.targets])
    delays = np.array([oldest(target) for target in everything.targets])
    levels = np.append(1, candidate_levels(degrees[1:], delays[1:]))
    most = min(space.max_targets, MAX_TARGETS, everything.rows // 3)

    kept = [0]
    for _ in range(SWEEPS):
        before = len(kept)
        for degree in np.unique(degrees[1:]):
            # A degree goes on while it gains, so that the next one is not credited with what it missed.
            for _ in range(SWEEPS):
                untried = np.setdiff1d(np.flatnonzero(degrees == degree), kept).tolist()
                new = _additions(everything, kept, untried, levels, most + 1 - len(kept), loadings, tonal)
                kept += new
                if len(new) <= len(kept) / 20:
                    break
        if len(kept) <= 1.03 * before:
            break

    exhausted = len(kept) > most
    at_edge = space.windows is None and any(
        delays[index] == delays[degrees == degrees[index]].max() > 3 for index in kept
    )
    unconfirmed = set(degrees) - set(degrees[kept])
    for degree in unconfirmed:
        kept += np.flatnonzero(degrees == degree)[: min(LIMIT_TARGETS, 1 + everything.rows // 100)].tolist()
    targets = [everything.targets[index] for index in sorted(kept)]
    fit = Fit.of(stretch, max(depth, *map(oldest, targets)), targets)
    return Found(
        fit.kept(independent(fit.gram, LEAST_NEW)),
        ordered=True,
        unconfirmed=frozenset(map(int, unconfirmed)),
        candidates=len(candidates),
        exhausted=exhausted,
        at_edge=at_edge,
    )


def _window(degree: int, most: int, reach: int, space: Space) -> list[Target]:
    """All the targets of the longest window that holds at most so many."""
    most *= min(len(space.max_powers), 2)
    best = []
    for window in count(1):
        runs = window_runs({degree: window}, space.max_powers, most + 1)
        if window > reach + 1 or (window > 1 and sum(shifts for _, shifts in runs) > most):
            break
        best = runs
    return targets_of(best)


def _additions(
    everything: Fit,
    kept: list[int],
    untried: list[int],
    levels: np.ndarray,
    room: int,
    loadings: np.ndarray,
    tonal: bool,
) -> list[int]:
    """Which of the untried targets add to the kept ones."""
    fit = everything.kept(kept)
    order = np.array(kept + untried)
    tests = Tests.against(fit.residual_covariance, loadings)
    limits = tests.limits(levels[order], fit.freedom)

    def passes(index: int, scores: np.ndarray) -> bool:
        return bool((tests.statistics(scores) > limits[index]).any())

    joined = everything.kept(kept + untried)
    shortlist = independent(joined.gram, LEAST_NEW, tests.columns(joined.cross), passes, first=len(kept))
    shortlist = shortlist[: len(kept) + room]
    new = shortlist[len(kept) :]
    if not new:
        return []
    trial = joined.kept(shortlist)
    parts = added_parts(trial, len(new))
    confirmed = block_statistics(parts, trial, loadings) > limits[new]
    # Any shift of a sine is as good as the sine itself, so shifts say nothing about one.
    if not tonal:
        confirmed &= shifted_chances(parts, fit, tests) < levels[order[new], None]
    return order[new][confirmed.any(axis=1)].tolist()
