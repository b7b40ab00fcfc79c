"""How far one capture of a stimulus lies from another, to a fraction of a sample."""

import math

import numpy as np
from scipy import fft

from physrc.numerics.offsets import find_offset
from physrc.preprocessing.folding import thresholds as tuned
from physrc.preprocessing.folding.clock import find_busiest
from physrc.preprocessing.folding.missing import zero_missing


def find_repeat_offset(
    reference: np.ndarray, repeat: np.ndarray, period: float, min_correlation: float
) -> np.ndarray | None:
    """The repeat's delay in samples, as a polynomial in the reference's position; None if they are unalike.

    Both are (sample, channel). They must correlate by `min_correlation`, and by more than noise would.
    """
    stride = round(period)
    span = find_busiest(reference, period)
    first, second = (_step_changes(signal[span], stride) for signal in (reference, repeat))
    whole, correlation, overlap = find_offset(first, second, np.arange(1 - len(first), len(second)))
    by_noise = min(tuned.SURE_CORRELATION, tuned.REPEAT_SIGMAS / math.sqrt(overlap / period + 1))
    if correlation <= max(min_correlation, by_noise):
        return None

    begin, end = max(0, -whole), min(len(reference), len(repeat) - whole)
    # Pieces overlap, so that their tapers weigh every phase of a drifting clock alike.
    size = min((end - begin) // 6, max(2**16, 32 * stride))
    if size < 2 * stride:
        return np.array([float(whole)])
    firsts = np.linspace(begin, end - size, tuned.REPEAT_PIECES).astype(int)
    pairs = [(reference[at : at + size], repeat[at + whole : at + whole + size]) for at in firsts]
    delays, weights = np.transpose([_fine_delay(*pair, stride) for pair in pairs])
    used = weights > tuned.IDLE_REPEAT_PIECE * weights.max()
    middles, delays = firsts[used] + size / 2, delays[used]
    if len(delays) > 3:
        line, covariance = np.polyfit(middles, delays, 1, cov=True)
        if abs(line[0]) > max(
            tuned.REPEAT_DRIFT_SIGMAS * math.sqrt(covariance[0, 0]), tuned.NEGLIGIBLE_DRIFT / len(reference)
        ):
            return line + np.array([0, whole])
    real = len(delays) and abs(delays.mean()) > min(
        tuned.SURE_FRACTION, tuned.REPEAT_FRACTION_SIGMAS * delays.std() / math.sqrt(len(delays))
    )
    return np.array([whole + (delays.mean() if real else 0.0)])


def _step_changes(signal: np.ndarray, stride: int) -> np.ndarray:
    """What differs from one step to the next. The mask's own pattern would match at every step."""
    return zero_missing(signal[stride:] - signal[:-stride])


def _fine_delay(reference: np.ndarray, repeat: np.ndarray, stride: int) -> tuple[float, float]:
    """The slope of the cross-spectrum's phase, below the frequencies that sharp edges fold back onto."""
    first, second = (_step_changes(signal, stride) for signal in (reference, repeat))
    taper = np.hanning(len(first))[:, None]
    first, second = first * taper, second * taper
    delay = float(find_offset(first, second, np.arange(-(stride // 2), stride // 2 + 1)).offset)
    length = fft.next_fast_len(len(first) + stride, real=True)
    products = np.sum(fft.rfft(first, length, axis=0).conj() * fft.rfft(second, length, axis=0), 1)
    rates = 2 * np.pi * np.arange(int(tuned.PHASE_BAND * length)) / length
    products = products[: len(rates)]
    for _ in range(3):
        turned = products * np.exp(1j * rates * delay)
        curvature = turned.real @ rates**2
        if curvature <= 0:
            return 0.0, 0.0
        delay -= float(np.clip(turned.imag @ rates / curvature, -1, 1))
    return delay, curvature
