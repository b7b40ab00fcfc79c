"""Whether the states are in step with the input, and repeats with each other."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import chdtri

from physrc.numerics.correlation import run_scores, run_sums
from physrc.numerics.least_squares import Fit, gram_matrix
from physrc.numerics.record import Record, Sample
from physrc.numerics.significance import ResidualTests
from physrc.numerics.targets import WIDE_PATTERNS, Target, degree_of, newest, pattern_of, patterns, shifted

MAX_LAG = 2048
MAX_NONLINEAR_LAG = 512
PROBE_ROWS = 2**14
PROBE_MODES = 64
FALSE_LAG = 1e-4
# A response that fades in may begin this many steps before it can be seen.
FAINT_START = 8
# States are early only if they hold at least this much capacity for inputs still to come.
EARLY_CAPACITY = 0.03
# Products have longer tails than the tests allow for, so they must pass by this factor.
PRODUCT_MARGIN = 2


def response_lag(sample: Sample, max_powers: tuple[int, ...], correlated: bool) -> int:
    """The delay of the newest input that the states answer to: negative if they are early."""
    head = sample.head(PROBE_ROWS)
    reach = min(MAX_LAG, len(head.history) // 2)
    # Bounded values keep one spike from passing for a response.
    columns = head.modes[:, :PROBE_MODES].clip(-4, 4)
    columns = ((columns - columns.mean(axis=0)) * (head.history >= 0)[:, None]).astype(np.float32)
    factors = (
        (_innovations(head.factors) if correlated else head.factors[:, :4]).clip(-4, 4).astype(np.float32)
    )
    factors -= factors.mean(axis=2, keepdims=True)
    variances, shapes = np.linalg.eigh(gram_matrix(columns))
    moving = variances > 1e-6 * variances[-1]
    columns = columns @ (shapes[:, moving] / np.sqrt(variances[moving])).astype(np.float32)
    rank = columns.shape[1]

    def evidence(probes: list[Target], first: int, last: int, margin: float) -> np.ndarray:
        """For each lag, the best probe's score beyond chance, and the same where that is significant."""
        runs = [(shifted(probe, first), last - first + 1) for probe in probes]
        scores = run_scores(factors, runs, columns).reshape(len(probes), -1)
        # A drift that input and states share lifts all lags alike, and is no response at any one.
        scores /= np.maximum(np.quantile(scores, 0.8, axis=1, keepdims=True) / chdtri(rank, 0.2), 1)
        best, found = scores.max(axis=0), np.zeros((2, 2 * reach + 1))
        significant = best > margin * chdtri(rank, FALSE_LAG / scores.size)
        found[:, first + reach : last + reach + 1] = best - rank, (best - rank) * significant
        return found

    linear = patterns(1, max_powers, 0, len(max_powers))
    # Most records are in step, which a short look back settles.
    near = evidence(linear, -min(reach, 95), 0, margin=1.2)[1]
    if near[reach] and not near[:reach].any():
        return 0
    faint, response = evidence(linear, -reach, reach, margin=1.2)
    start = int(np.argmax(response > 0)) - reach if response.any() else reach
    products = [*patterns(2, max_powers, reach, 32), *patterns(3, max_powers, reach, 36)]
    if start > 0:
        # Before calling the states late, make sure that they hold nothing nonlinear from a newer input.
        first = -min(reach, 64 if response.any() else MAX_NONLINEAR_LAG)
        nonlinear = evidence(products, first, min(start, MAX_NONLINEAR_LAG), PRODUCT_MARGIN)[1]
        response = np.maximum(response, nonlinear)
    if not response.any():
        return 0

    first_clear = onset = int(np.argmax(response >= (0.3 if correlated else 0.05) * response.max()))
    while onset > max(first_clear - 2 * FAINT_START, 0) and response[max(onset - 2, 0) : onset].any():
        onset -= 1
    if onset < reach:
        return onset - reach if response[onset:reach].sum() > EARLY_CAPACITY * len(columns) else 0
    first_seen = reach + int(np.argmax(response[reach:] > 0))
    # A short record can miss a real first response, so the step before must be empty and this one strong.
    empty_before = faint[first_seen - 1] < chdtri(rank, 1e-3) - rank < response[first_seen] / 10
    sharp = first_seen == first_clear == start + reach and empty_before
    return max(first_seen - reach - (0 if sharp else FAINT_START), 0)


def _innovations(factors: np.ndarray, order: int = 24) -> np.ndarray:
    """In place of each channel, the part of it that the past could not foretell, with its first powers."""
    values = factors[:, 1]
    order = max(1, min(order, values.shape[1] // (10 * len(values))))
    past = sliding_window_view(values[:, :-1], order, axis=1).transpose(1, 0, 2)
    past = past.reshape(len(past), -1)
    surprise = np.zeros_like(values)
    surprise[:, order:] = (values[:, order:].T - past @ np.linalg.lstsq(past, values[:, order:].T)[0]).T
    surprise /= surprise.std(axis=1, keepdims=True) + 1e-300
    powers = np.stack([np.zeros_like(surprise), surprise, surprise**2, surprise**3 - 3 * surprise], axis=1)
    powers -= powers.mean(axis=2, keepdims=True)
    return powers / np.maximum(powers.std(axis=2, keepdims=True), 1e-3)


def refined_lag(
    fit: Fit, loadings: np.ndarray, max_powers: tuple[int, ...], lag: int, correlated: bool
) -> int:
    """The lag again, now that a fit has removed the strong responses and faint ones show."""
    if not lag or len(fit.targets) == 1:
        return lag
    steps = min(lag, 4 * FAINT_START) if lag > 0 else FAINT_START
    probes = patterns(1, max_powers, 0, len(max_powers))
    # The tests need targets of unit variance, which products of correlated steps are not.
    if not correlated:
        wide = [
            probe
            for degree, count in WIDE_PATTERNS.items()
            for probe in patterns(degree, max_powers, 127, count)
        ]
        probes = list(dict.fromkeys([*probes, *wide, *map(pattern_of, fit.targets[1:])]))
    tests = ResidualTests.against(fit.residual_covariance, loadings)
    runs = [(shifted(probe, -steps), steps) for probe in probes]
    statistics = run_sums(fit.sample.factors, runs, tests.columns(fit.residual), tests.statistics) / fit.dof
    margins = np.repeat([1 if degree_of(probe) == 1 else PRODUCT_MARGIN for probe in probes], steps)[:, None]
    limits = margins * tests.limits(np.array([FALSE_LAG / len(statistics)]), fit.dof)
    passing = (statistics > limits).any(axis=1).reshape(-1, steps).any(axis=0)
    if passing.any():
        return lag - steps + int(np.argmax(passing))
    return lag + min(map(newest, fit.targets[1:]))


def repeat_lags(states: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """How many steps each play lags behind most of the others, from (play, row, node) states."""
    chosen = nodes[:: -(-len(nodes) // 16)]
    # Differences take out drift, and sharpen the match of slow states.
    changes = np.diff(states[:, : PROBE_ROWS // 2, chosen].astype(np.float64), axis=1)
    changes[~np.isfinite(changes)] = 0
    changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-300
    rows = changes.shape[1]
    spectra = np.fft.rfft(changes, 2 * rows, axis=1)
    matches = np.fft.irfft(np.mean(spectra * spectra[0].conj(), axis=2), axis=1)
    lags = np.arange(-(rows // 4), rows // 4 + 1)
    best = lags[matches[:, lags].argmax(axis=1)]
    clear = matches[range(len(best)), best] > np.maximum(2 * matches[:, 0], 0.2 + 6 / np.sqrt(rows))
    return best * clear - int(np.quantile(best * clear, 0.5, method="lower"))


def with_repeats_aligned(record: Record, lags: np.ndarray) -> Record:
    reach = int(np.abs(lags).max())

    def read(rows: slice) -> np.ndarray:
        start, stop = max(rows.start - reach, 0), min(rows.stop + reach, record.steps)
        margins = (0, 0), (start - rows.start + reach, rows.stop + reach - stop), (0, 0)
        wide = np.pad(record.read(slice(start, stop)), margins, constant_values=np.nan)
        return np.stack(
            [repeat[reach + lag :][: rows.stop - rows.start] for repeat, lag in zip(wide, lags, strict=True)]
        )

    return replace(record, read=read)
