"""What the fit leaves over: drift, structure, and noise that follows the signal."""

import numpy as np

from physrc.analysis.estimate import Estimate
from physrc.core.findings import Finding
from physrc.core.formatting import format_count, format_decibels, format_list
from physrc.numerics.least_squares import Fit, gram_matrix
from physrc.numerics.whitening import Whitening

GLITCH_SHARE = 0.2
DRIFT_BLOCKS = 24
# By chance a cubic stands this far above the scatter of the blocks' means 3 times in a million.
DRIFT_EVIDENCE = 20
CHECK_VALUES = 2**20
# Less unexplained energy than this may be the device's own faintest response, which is no fault.
NOTABLE_ENERGY = 1e-3
NOTABLE_CORRELATION = 0.2
# Noise follows the signal if its power varies by this share with the signal's level.
NOTABLE_MODULATION = 0.25


def residual_findings(
    fit: Fit, whitening: Whitening, sample_rows: np.ndarray, states: np.ndarray, estimate: Estimate
) -> list[Finding]:
    rows = np.flatnonzero(fit.valid)
    unexplained = 1 - float(np.sum(estimate.scores @ estimate.modes.energy))
    if unexplained < 1e-10:
        return []
    if glitches := _glitches(fit, rows, sample_rows[rows]):
        return glitches
    drift = _drift(fit, whitening, rows, sample_rows[rows])
    rows = rows[: max(CHECK_VALUES // len(whitening.nodes), 2000)]
    residual = fit.residual[rows] @ whitening.loadings
    signal = fit.sample.modes[rows] @ whitening.loadings - residual
    if len(states) > 1:
        repeats, _ = whitening.repeats(states[:, rows], np.float64)
        noise = (repeats[0] - repeats[1]) @ whitening.loadings
    else:
        noise = residual
    is_noise = len(states) > 1 or unexplained > NOTABLE_ENERGY or unexplained < 2 * estimate.weakest_floor
    # Large remainders mean that the residual still holds response, which would pass for such noise.
    remainders = estimate.scores[[not target for target in estimate.targets]] @ estimate.modes.energy
    is_noise &= len(states) > 1 or (remainders.sum() < 0.1 * unexplained and unexplained > 1e-7)
    modulated = _signal_dependence(signal, noise) if is_noise else []
    structured = _structure(residual, unexplained, estimate, bool(drift))
    return [*drift, *structured, *modulated]


def _glitches(fit: Fit, rows: np.ndarray, times: np.ndarray) -> list[Finding]:
    """A few steps that hold a good part of one whitened direction's whole variance."""
    power = np.einsum("ti,ti->t", fit.residual, fit.residual)[rows]
    wild = np.flatnonzero((power > GLITCH_SHARE * len(rows)) & (power > 100 * np.median(power)))
    if not len(wild):
        return []
    message = (
        f"{format_count(len(wild), 'step')} ({format_list(times[wild])}) lie far outside all "
        "the others, and spoil both the capacity and the floor. They stay in. If they are faults of the "
        "instrument, set them to NaN and they will be left out."
    )
    return [Finding("structured_residual", message)]


def _drift(fit: Fit, whitening: Whitening, rows: np.ndarray, times: np.ndarray) -> list[Finding]:
    if len(rows) < 4 * DRIFT_BLOCKS:
        return []
    blocks = np.array_split(np.arange(len(rows)), DRIFT_BLOCKS)
    means = np.array([fit.residual[rows[block]].mean(axis=0, dtype=float) for block in blocks])
    centres = np.interp([times[block].mean() for block in blocks], times[[0, -1]], [-1, 1])
    cubics = np.linalg.qr(np.polynomial.legendre.legvander(centres, 3))[0][:, 1:]
    trend = cubics @ (cubics.T @ means)

    def node_variances(values: np.ndarray) -> np.ndarray:
        return np.var(values @ whitening.loadings, axis=0)

    residual = np.sum(fit.residual_covariance @ whitening.loadings * whitening.loadings, axis=0)
    smooth, rough = node_variances(trend), node_variances(means - trend)
    clear = (smooth / 3 > DRIFT_EVIDENCE * rough / (DRIFT_BLOCKS - 4)) & (smooth > 0.05 * residual)
    wandering = (smooth + rough > 0.5 * residual) & (len(rows) > 20 * DRIFT_BLOCKS)
    if not (clear | wandering).any():
        return []
    states = gram_matrix(fit.sample.modes[rows]) / len(rows)
    response = states - fit.residual_covariance
    before, after = (
        np.trace(np.linalg.lstsq(covariance, response, rcond=1e-9)[0])
        for covariance in (states, states - gram_matrix(trend) / DRIFT_BLOCKS)
    )
    message = (
        f"The states drift: a slow trend holds {100 * smooth.sum():.2g}% of their energy and "
        f"{smooth.sum() / residual.sum():.0%} of what is unexplained. It stays in, as part of what the "
        "device delivered. Removing it (physrc.detrend with degree 3) would gain about "
        f"{max(after - before, 0):.2f} in capacity. Let the device settle for longer, and steady its "
        "temperature and bias."
    )
    return [Finding("drift", message)]


def _structure(residual: np.ndarray, unexplained: float, estimate: Estimate, drifts: bool) -> list[Finding]:
    if estimate.noise_floor > 1.5 * unexplained:
        message = (
            f"The measured noise is {format_decibels(estimate.noise_floor / unexplained)} dB above all "
            "that the driven states leave unexplained, so it is not their noise and γ_d is too low. Record "
            "it again at the same range, gain and mean drive, or use repeats."
        )
        return [Finding("signal_dependent_noise", message)]
    if unexplained < NOTABLE_ENERGY:
        return []
    if "noise_covariance" in estimate.model and unexplained > 2 * estimate.noise_floor:
        message = (
            f"The unexplained energy is {format_decibels(unexplained / estimate.noise_floor)} dB above "
            "the measured noise. γ_d uses the measured noise; the rest is a response that no target "
            "caught, or noise that only the drive brings out. A longer record, played several times, tells "
            "which."
        )
        return [Finding("structured_residual", message)]
    correlation = np.sum(residual[1:] * residual[:-1]) / np.sum(residual**2)
    if drifts or abs(correlation) < NOTABLE_CORRELATION + 4 / np.sqrt(len(residual)):
        return []
    message = (
        f"What the targets leave unexplained is not white: it correlates {correlation:.2f} from one step to "
        "the next. It may be slow noise, switching, or a response beyond the targets. The error bars allow "
        "for it. Play one input several times to tell noise from response."
    )
    return [Finding("structured_residual", message)]


def _signal_dependence(signal: np.ndarray, noise: np.ndarray) -> list[Finding]:
    """Regress each node's noise power on its signal and on the signal's square."""
    steps = len(signal)
    std, power = signal.std(axis=0), noise**2
    carrying = (std**2 > 0.1 * power.mean(axis=0)) & power.any(axis=0)
    if not carrying.any():
        return []
    level = (signal - signal.mean(axis=0))[:, carrying] / std[carrying]
    curve = level**2 - 1 - level * np.mean(level**3, axis=0)
    power = power[:, carrying] / power[:, carrying].mean(axis=0) - 1
    terms = np.stack([level, curve / np.maximum(curve.std(axis=0), 1e-3)]) * power
    slopes, variances = terms.mean(axis=1), terms.var(axis=1) / steps
    modulation = np.sqrt(np.maximum(np.sum(slopes**2 - variances, axis=0), 0))
    affected = (modulation > NOTABLE_MODULATION) & (np.sum(slopes**2 / (variances + 1e-300), axis=0) > 24)
    if affected.mean() < 0.25:
        return []
    message = (
        f"The noise follows the signal: on {affected.sum()} of {len(affected)} nodes its power varies by "
        f"about {np.median(modulation[affected]):.0%} with their level, as gain or shot noise does. The "
        "floor is its average and the error bars allow for it. A constant drive would misjudge it: measure "
        "it with repeats."
    )
    return [Finding("signal_dependent_noise", message)]
