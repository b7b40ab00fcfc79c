"""Whether the states are in step with the input, and how long they take to settle."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from physrc.analysis.numerics.fits import Fit, gram_of, independent, inverse_root
from physrc.analysis.numerics.kernel import run_sums
from physrc.analysis.numerics.records import Stretch
from physrc.analysis.numerics.significance import ARITHMETIC_FLOOR, Tests
from physrc.analysis.numerics.targets import Target, degree_of, pattern_of, patterns, shifted

MAX_LAG = 2048
PROBE_ROWS = 2**14
PROBE_MODES = 64
FALSE_LAG = 1e-4
# A response that fades in may begin this many steps before it can be seen.
FAINT_START = 8
# States are early only if they hold at least this much capacity for inputs still to come.
EARLY_CAPACITY = 0.03


def response_lag(stretch: Stretch, max_powers: tuple[int, ...], correlated: bool) -> int:
    """The delay of the newest input that the states answer to: negative if they are early."""
    head = stretch.head(PROBE_ROWS)
    reach = min(MAX_LAG, len(head.history) // 3)
    # Bounded values keep one spike from passing for a response.
    columns = head.modes[:, :PROBE_MODES].clip(-4, 4)
    columns = ((columns - columns.mean(axis=0)) * (head.history >= 0)[:, None]).astype(np.float32)
    factors = (
        (_innovations(head.factors) if correlated else head.factors[:, :4]).clip(-4, 4).astype(np.float32)
    )
    factors -= factors.mean(axis=2, keepdims=True)
    variances, shapes = np.linalg.eigh(gram_of(columns))
    moving = variances > 1e-6 * variances[-1]
    columns = columns @ (shapes[:, moving] / np.sqrt(variances[moving])).astype(np.float32)

    def evidence(probes: list[Target], first: int, last: int, margin: float) -> np.ndarray:
        """For each lag, the best probe's score beyond chance, and the same where that is significant."""
        runs = [(shifted(probe, first), last - first + 1) for probe in probes]
        statistics = np.sum(run_sums(factors, runs, columns) ** 2, axis=1).reshape(len(probes), -1)
        limit = margin * chdtri(columns.shape[1], FALSE_LAG / statistics.size)
        best, found = statistics.max(axis=0) - columns.shape[1], np.zeros((2, 2 * reach + 1))
        found[:, first + reach : last + reach + 1] = best, np.where(best + columns.shape[1] > limit, best, 0)
        return found

    faint, linear = evidence(list(patterns(1, max_powers, 0, len(max_powers))), -reach, reach, margin=1.2)
    start = int(np.argmax(linear > 0)) - reach if linear.any() else reach
    response = linear
    if start > 0 and not correlated:
        # Before calling the states late, make sure that they hold nothing nonlinear from a newer input.
        probes = [*patterns(2, max_powers, reach, 32), *patterns(3, max_powers, reach, 36)]
        if probes:
            response = np.maximum(linear, evidence(probes, -min(reach, 64), min(start, 512), margin=2)[1])
    if not response.any():
        return 0
    first_clear = onset = int(np.argmax(response >= (0.3 if correlated else 0.05) * response.max()))
    while onset > 0 and response[max(onset - 2, 0) : onset].any():
        onset -= 1
    if onset < reach:
        return onset - reach if response[onset:reach].sum() > EARLY_CAPACITY * len(columns) else 0
    first_seen = reach + int(np.argmax(response[reach:] > 0))
    # A short record can miss a real first response, so the step before must be empty and this one strong.
    chance = chdtri(columns.shape[1], 1e-3) - columns.shape[1]
    empty_before = faint[first_seen - 1] < chance < response[first_seen] / 10
    sharp = first_seen == first_clear == start + reach and empty_before
    return max(first_seen - reach - (0 if sharp else FAINT_START), 0)


def earlier_response(fit: Fit, loadings: np.ndarray, lag: int, correlated: bool) -> int:
    """How many steps before delay 0 a response shows, once the fit has removed the strong ones."""
    tests = Tests.against(fit.residual_covariance, loadings)
    steps = min(lag, 4 * FAINT_START) if lag > 0 else FAINT_START
    probes = list(dict.fromkeys(map(pattern_of, fit.targets[1:])))[:64]
    # The tests need targets of unit variance, which products of correlated steps are not.
    probes = [probe for probe in probes if not correlated or degree_of(probe) == 1]
    if not probes:
        return 0
    runs = [(shifted(probe, -steps), steps) for probe in probes]
    statistics = (
        run_sums(fit.stretch.factors, runs, tests.columns(fit.residual), tests.statistics) / fit.freedom
    )
    # Products have longer tails than the test allows for.
    margins = np.repeat([1 if degree_of(probe) == 1 else 2 for probe in probes], steps)[:, None]
    limits = margins * tests.limits(np.array([FALSE_LAG / len(statistics)]), fit.freedom)
    passing = (statistics > limits).any(axis=1).reshape(-1, steps).any(axis=0)
    return steps - int(np.argmax(passing)) if passing.any() else 0


def _innovations(factors: np.ndarray, order: int = 24) -> np.ndarray:
    """In place of each channel, the part of it that the past could not foretell."""
    values = factors[:, 1]
    order = max(1, min(order, values.shape[1] // (10 * len(values))))
    past = sliding_window_view(values[:, :-1], order, axis=1).transpose(1, 0, 2)
    past = past.reshape(len(past), -1)
    surprise = values[:, order:].T - past @ np.linalg.lstsq(past, values[:, order:].T)[0]
    innovations = np.zeros_like(factors[:, :2])
    innovations[:, 1, order:] = (surprise / (surprise.std(axis=0) + 1e-300)).T
    return innovations


def settling_steps(stretch: Stretch, position: np.ndarray, depth: int) -> int:
    """How many steps at the start of each segment are unlike the rest, or 0 if no more than `depth` are.

    A linear fit to the later steps is the yardstick.
    """
    head = stretch.head(PROBE_ROWS)
    position = position[:PROBE_ROWS]
    usable = head.history >= depth
    most = int(np.quantile(position, 0.25))
    width = max(4, most // 25)
    later = usable & (position >= most)
    if most < depth + 2 * width or later.sum() < 8 * (depth + 1) * len(head.factors):
        return 0
    modes = head.modes[:, : min(PROBE_MODES, later.sum() // 8)]
    everywhere = Stretch(head.factors[:, :2], modes, head.history).as_type(np.float64)
    delays = [((delay, channel, 1),) for delay in range(depth + 1) for channel in range(len(head.factors))]
    pilot = Fit.of(Stretch(everywhere.factors, everywhere.modes, np.where(later, depth, -1)), depth, delays)
    pilot = pilot.kept(independent(pilot.gram, 1e-8))
    residual = Fit(everywhere, depth, pilot.targets, pilot.gram, pilot.cross).residual
    covariance = gram_of(residual[later]) / later.sum() + ARITHMETIC_FLOOR * np.eye(modes.shape[1])
    power = np.mean((residual @ inverse_root(covariance).T) ** 2, axis=1)

    def moving_sum(weights: np.ndarray) -> np.ndarray:
        return np.convolve(np.bincount(position, weights), np.ones(width), "valid")

    smoothed = moving_sum(power) / np.maximum(moving_sum(usable.astype(float)), 1)
    early, steady = smoothed[depth:most], smoothed[most:]
    # A transient towers over the rest and dies away; anything else is drift.
    if not len(steady) or early[:width].max() < max(5 * steady.max(), 8 * early[len(early) // 2 :].max(), 5):
        return 0
    peak = int(np.argmax(early[:width]))
    settled = early[peak:] <= max(np.quantile(steady, 0.9), 1)
    return depth + peak + int(np.argmax(settled)) if settled.any() else most
