"""One round of tests of many candidate targets against the residual of a fit."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from physrc.core.parallel import in_parallel, shared_out
from physrc.numerics.correlation import run_sums, target_sums
from physrc.numerics.least_squares import Fit
from physrc.numerics.significance import ResidualTests, candidate_levels, correlation_times
from physrc.numerics.targets import Run, Target, degree_of, newest, oldest, pattern_of, shifted

# Up to this many targets of a run are cheaper to score one by one.
TARGETS_PER_RUN = 4
CONFIRMED_AT_ONCE = 128


class Candidates:
    """The targets of some runs, numbered, without building a tuple for each."""

    def __init__(self, runs: list[Run]) -> None:
        self.runs = runs
        counts = np.array([count for _, count in runs])
        self.starts = np.cumsum(counts) - counts
        self.run = np.repeat(np.arange(len(runs)), counts)
        self.shift = np.arange(counts.sum()) - self.starts[self.run]
        self.degree = np.array([degree_of(pattern) for pattern, _ in runs])[self.run]
        self.oldest = np.array([oldest(pattern) for pattern, _ in runs])[self.run] + self.shift

    def targets(self, numbers: np.ndarray) -> list[Target]:
        """The candidates with these numbers."""
        pairs = zip(self.run[numbers].tolist(), self.shift[numbers].tolist(), strict=True)
        return [shifted(self.runs[run][0], shift) for run, shift in pairs]

    def sums(self, numbers: np.ndarray, factors: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Σ_t target(t) · column(t) for these candidates: by runs, or one by one if they are scattered."""
        used, run = np.unique(self.run[numbers], return_inverse=True)
        if len(numbers) <= TARGETS_PER_RUN * len(used):
            return target_sums(factors, self.targets(numbers), columns)
        counts = np.zeros(len(used), int)
        np.maximum.at(counts, run, self.shift[numbers] + 1)
        runs = [(self.runs[number][0], count) for number, count in zip(used, counts.tolist(), strict=True)]
        return run_sums(factors, runs, columns)[(np.cumsum(counts) - counts)[run] + self.shift[numbers]]

    def among(self, targets: list[Target]) -> np.ndarray:
        """Which candidates are one of these targets."""
        places = {
            pattern: (start, count) for (pattern, count), start in zip(self.runs, self.starts, strict=True)
        }
        present = np.zeros(len(self.run), bool)
        for target in targets:
            start, count = places.get(pattern_of(target), (0, 0))
            if newest(target) < count:
                present[start + newest(target)] = True
        return present


@dataclass(frozen=True)
class Scan:
    """Each candidate's statistics against the residual, and the limits that they must pass."""

    fit: Fit
    candidates: Candidates
    tests: ResidualTests
    columns: np.ndarray  # the residual as the tests see it
    statistics: np.ndarray  # (candidate, test)
    limits: np.ndarray

    @classmethod
    def of(cls, fit: Fit, runs: list[Run], loadings: np.ndarray) -> "Scan":
        """Score every target of the runs."""
        candidates = Candidates(runs)
        tests = ResidualTests.against(fit.residual_covariance, loadings)
        columns = tests.columns(fit.residual)
        first = columns[:, : len(tests.strongest)]
        statistics = run_sums(fit.sample.factors, runs, first, tests.statistics_from_first) / fit.dof
        limits = tests.limits(candidate_levels(candidates.degree, candidates.oldest), fit.dof)
        return cls(fit, candidates, tests, columns, statistics, limits)

    @cached_property
    def correlation_times(self) -> np.ndarray:
        """For each test, how many neighbouring delays score alike under the null."""
        times = correlation_times(np.fft.rfft(self.columns, axis=0))
        return np.maximum(times @ self.tests.members / self.tests.sizes, 1)

    def passing(self) -> np.ndarray:
        """The numbers of the candidates that pass a test, the strongest first."""
        numbers = np.flatnonzero((self.statistics > self.limits).any(axis=1))
        return numbers[np.argsort(-self.statistics[numbers, 0], kind="stable")]

    def confirmed(self, numbers: np.ndarray, most: int) -> np.ndarray:
        """The first of these that still pass once their own variance is measured.

        It is larger where the residual grows with the input, or a spike meets a large target value.
        """
        confirmed = numbers[:0]
        while len(numbers) and len(confirmed) < most:
            tried, numbers = np.split(numbers, [9 * (most - len(confirmed)) // 8 + 8])
            groups = in_parallel(self._still_passing, shared_out(tried.tolist(), CONFIRMED_AT_ONCE))
            confirmed = np.concatenate([confirmed, *groups])
        return confirmed[:most]

    def _still_passing(self, numbers: np.ndarray) -> np.ndarray:
        targets, columns = self.candidates.targets(numbers), self.columns

        def sums(block: np.ndarray, rows: slice) -> list[np.ndarray]:
            return [block @ columns[rows], np.vecdot(block, block)[:, None]]

        cross, norms = self.fit.summed(targets, sums)
        norms += 1e-30

        def variance_sums(block: np.ndarray, rows: slice) -> list[np.ndarray]:
            # Each row's error is taken as if the target had been fitted without that row.
            squares = np.square(block)
            weights = squares * (-1 / norms).astype(block.dtype)
            weights += 1
            np.square(weights.clip(1e-2, None, weights), weights)
            np.divide(squares, weights, weights)
            block *= weights
            own = np.vecdot(weights, squares)[:, None]
            return [weights @ np.square(columns[rows]), block @ columns[rows], own]

        plain, mixed, own = self.fit.summed(targets, variance_sums)
        slopes = cross / norms
        variance = np.maximum(plain - 2 * slopes * mixed + slopes**2 * own, 1e-4 * plain)
        robust = self.tests.statistics(cross / np.sqrt(variance + 1e-30))
        return numbers[(np.minimum(robust, self.statistics[numbers]) > self.limits[numbers]).any(axis=1)]
