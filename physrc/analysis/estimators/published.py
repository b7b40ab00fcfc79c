"""The paper's estimator: each target scored alone against the modes of the centred states."""

from itertools import chain

import numpy as np
from scipy.special import chdtri

from physrc.analysis.estimators.estimates import Estimate, by_degree, score_variance
from physrc.analysis.estimators.floors import LOWEST_FLOOR, weakest_eigenvalue_share
from physrc.analysis.estimators.scans import Candidates
from physrc.analysis.estimators.search import Found
from physrc.analysis.numerics.bases import Basis
from physrc.analysis.numerics.fits import gram_of
from physrc.analysis.numerics.kernel import run_sums
from physrc.analysis.numerics.records import Record
from physrc.analysis.numerics.targets import Run, in_order, newest, pattern_of, patterns
from physrc.analysis.numerics.whitening import Modes, Whitening
from physrc.core.messages import progress

READ_VALUES = 2**24
# Above this many targets × rows × modes the sums are float32, which is still good to 1e-6 in c_k.
FLOAT64_WORK = 2e9


def default_threshold(rank: int, rows: int) -> float:
    """Twice the score that chance exceeds once in 10,000."""
    return 2 * float(chdtri(rank, 1e-4)) / rows


def runs_around(found: Found, max_powers: tuple[int, ...]) -> list[Run]:
    """Windows from a search: each pattern that it met, as far back as it met it."""
    counts = dict.fromkeys(patterns(1, max_powers, 0, len(max_powers)), found.fit.depth + 1)
    for target in chain(found.fit.targets[1:], *found.spares.values()):
        pattern = pattern_of(target)
        counts[pattern] = max(counts.get(pattern, 0), newest(target) + 1)
    return [(pattern, counts[pattern]) for pattern in in_order(counts)]


def estimate_published(
    record: Record,
    whitening: Whitening,
    basis: Basis,
    runs: list[Run],
    degrees: np.ndarray,
    threshold: float | None,
) -> tuple[Estimate, float]:
    """The estimate from the first play, and the threshold that it used."""
    candidates = Candidates(runs)
    rows, covariance, cross, norms = _sums(record, whitening, basis, candidates)
    modes = Modes.of(covariance, whitening)
    rank = len(modes.energy)
    scores = np.square(cross @ modes.rotation.astype(cross.dtype), dtype=float) / norms[:, None]
    capacities = scores.sum(axis=1)
    threshold = default_threshold(rank, rows) if threshold is None else threshold
    kept = np.flatnonzero(capacities > threshold)
    scores, capacities, target_degrees = scores[kept], capacities[kept], candidates.degree[kept]
    energies = scores @ modes.energy
    linear = target_degrees == 1
    window = candidates.oldest[candidates.degree == 1].max(initial=0) + 1

    # Sampling error alone, from the variance of R². This estimator's bias is usually larger.
    capacity_variance = score_variance(capacities, rank, rows)
    energy_variance = 4 * (scores * (1 - np.minimum(scores, 1)) ** 2) @ modes.energy**2 / rows
    floor = max(rank * modes.energy[-1], LOWEST_FLOOR)
    errors = [np.sqrt(by_degree(v, target_degrees, degrees)) for v in (capacity_variance, energy_variance)]
    # A degree with no target above the threshold could still hold one just below it.
    missed = threshold * ~np.isin(degrees, target_degrees)
    nothing = np.zeros((len(degrees) + 1, len(degrees)))
    estimate = Estimate(
        modes=modes,
        degrees=degrees,
        targets=candidates.targets(kept),
        target_degrees=target_degrees,
        scores=scores,
        memory=np.bincount(candidates.oldest[kept][linear], capacities[linear], window).astype(float),
        rows=rows,
        noise_floor=floor,
        weakest_floor=floor / weakest_eigenvalue_share(rank, rows),
        capacity_errors=np.vstack([np.diag(errors[0]), nothing]),
        energy_errors=np.vstack([nothing[1:], np.diag(errors[1]), nothing[0]]),
        floor_errors=np.append(np.zeros(2 * len(degrees)), floor * np.sqrt(2 / rows)),
        measured_capacity=by_degree(capacities, target_degrees, degrees) + missed,
        measured_energy=by_degree(energies, target_degrees, degrees) + missed * modes.energy[0],
    )
    return estimate, threshold


def _sums(
    record: Record, whitening: Whitening, basis: Basis, candidates: Candidates
) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """The rows used, the states' covariance, that with each target, and the targets' variances."""
    runs, depth, rank = candidates.runs, int(candidates.oldest.max()), whitening.rank
    dtype = np.float64 if len(candidates.run) * record.steps * rank < FLOAT64_WORK else np.float32
    powers = max(power for pattern, _ in runs for _, _, power in pattern)
    gram, cross = np.zeros((rank + 1, rank + 1)), np.zeros((len(candidates.run), rank + 1))
    squares = np.zeros(len(cross))
    length = max(READ_VALUES // record.nodes, 4096)
    for start in progress(range(depth, record.steps, length), "scoring", unit="block"):
        rows = slice(start, min(start + length, record.steps))
        modes, whole = whitening.average(record.read(rows), dtype)
        valid = whole & (record.history[rows] >= depth)
        # A column of ones gives the means, for centring. The first rows only lend their input.
        columns = np.zeros((depth + len(valid), rank + 1), dtype)
        columns[depth:, :rank], columns[depth:, rank] = modes, 1
        columns[depth + np.flatnonzero(~valid)] = 0
        factors = basis.factors(record.input[start - depth : rows.stop], dtype, powers)
        gram += gram_of(columns)
        cross += run_sums(factors, runs, columns)
        squares += run_sums(factors**2, runs, columns[:, rank:])[:, 0]
    count = round(gram[-1, -1])
    means, target_means = gram[-1, :-1] / count, cross[:, -1] / count
    covariance = gram[:-1, :-1] / count - np.outer(means, means)
    variances = np.maximum(squares / count - target_means**2, 1e-12)
    return count, covariance, cross[:, :-1] / count - np.outer(target_means, means), variances
