"""How far one capture of a stimulus lies from another, to a fraction of a sample."""

import math

import numpy as np
from scipy import fft

from physrc.preprocessing.folding.clock import busiest, finite

_PIECES = 16


def find_offset(reference: np.ndarray, play: np.ndarray, period: float, likeness: float) -> np.ndarray | None:
    """The play's delay in samples, as a polynomial in the reference's position; None if they are unalike.

    Both are (sample, channel). They must correlate by `likeness`, and by more than chance.
    """
    stride = round(period)
    stretch = busiest(reference, period)
    first, second = (_step_changes(signal[stretch], stride) for signal in (reference, play))
    length = fft.next_fast_len(2 * len(first), real=True)
    products = _cross_spectrum(first, second, length)
    matches = fft.irfft(products, length)
    peak = int(matches.argmax())
    whole = (peak + length // 2) % length - length // 2
    first, second = first[max(0, -whole) : len(first) - whole], second[max(0, whole) : len(second) + whole]
    chance = min(0.8, 8 / math.sqrt(len(first) / period + 1))
    if matches[peak] <= max(likeness, chance) * np.linalg.norm(first) * np.linalg.norm(second):
        return None

    begin, end = max(0, -whole), min(len(reference), len(play) - whole)
    # Pieces overlap, so that their tapers weigh every phase of a drifting clock alike.
    size = min((end - begin) // 6, max(2**16, 32 * stride))
    if size < 2 * stride:
        return np.array([float(whole)])
    firsts = np.linspace(begin, end - size, _PIECES).astype(int)
    pairs = [(reference[at : at + size], play[at + whole : at + whole + size]) for at in firsts]
    delays, weights = np.transpose([_fine_delay(*pair, stride) for pair in pairs])
    used = weights > 0.3 * weights.max()
    middles, delays = firsts[used] + size / 2, delays[used]
    if len(delays) > 3:
        line, covariance = np.polyfit(middles, delays, 1, cov=True)
        if abs(line[0]) > max(10 * math.sqrt(covariance[0, 0]), 0.05 / len(reference)):
            return np.polyadd(line, [whole])
    real = len(delays) and abs(delays.mean()) > min(0.1, 5 * delays.std() / math.sqrt(len(delays)))
    return np.array([whole + (delays.mean() if real else 0.0)])


def _step_changes(signal: np.ndarray, stride: int) -> np.ndarray:
    """What differs from one step to the next. The mask's own pattern would match at every step."""
    return finite(signal[stride:] - signal[:-stride])


def _cross_spectrum(first: np.ndarray, second: np.ndarray, length: int) -> np.ndarray:
    return np.sum(fft.rfft(first, length, axis=0).conj() * fft.rfft(second, length, axis=0), 1)


def _fine_delay(reference: np.ndarray, play: np.ndarray, stride: int) -> tuple[float, float]:
    """The slope of the cross-spectrum's phase, below the frequencies that sharp edges fold back onto."""
    first, second = (_step_changes(signal, stride) for signal in (reference, play))
    taper = np.hanning(len(first))[:, None]
    length = fft.next_fast_len(len(first) + stride, real=True)
    products = _cross_spectrum(first * taper, second * taper, length)
    lags = np.arange(-(stride // 2), stride // 2 + 1)
    delay = float(lags[fft.irfft(products, length)[lags].argmax()])
    rates = 2 * np.pi * np.arange(length // 8) / length
    products = products[: len(rates)]
    for _ in range(3):
        turned = products * np.exp(1j * rates * delay)
        curvature = turned.real @ rates**2
        if curvature <= 0:
            return 0.0, 0.0
        delay -= float(np.clip(turned.imag @ rates / curvature, -1, 1))
    return delay, curvature
