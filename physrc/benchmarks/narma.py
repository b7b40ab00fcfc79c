"""The NARMA benchmarks, driven by a recorded input."""

import math

import numpy as np

from physrc.benchmarks import thresholds
from physrc.benchmarks.input_channel import InputChannel

# The published coefficients (a, b, d) of y ← a y + b y Σy + 1.5 u u + d, where they are not NARMA-10's.
COEFFICIENTS = {20: (0.3, 0.05, 0.01), 30: (0.2, 0.04, 0.001)}
# The usual range of the input, and the one for drives under which that range keeps running away.
USUAL_TOP, GENTLE_TOP = 0.5, 0.2


def narma(drive: InputChannel, order: int) -> tuple[np.ndarray, str]:
    """Row t is the output that input t is the last to affect. The text says where the usual rule failed."""
    low, high = np.nanmin(drive.values), np.nanmax(drive.values)
    as_published = low >= 0 and high <= USUAL_TOP and high - low > 0.9 * USUAL_TOP
    share = (drive.unit + 1) / 2
    target, runaways = _series(drive, drive.values if as_published else USUAL_TOP * share, order)
    if not runaways:
        return target, ""
    kept = np.isfinite(target).mean()
    if kept < thresholds.NARMA_MIN_KEPT:
        gentle, _ = _series(drive, GENTLE_TOP * share, order)
        if kept < thresholds.NARMA_MIN_KEPT * np.isfinite(gentle).mean():
            return gentle, f"diverges with this input at 0–{USUAL_TOP}, so it was put at 0–{GENTLE_TOP}"
    return target, f"diverged {runaways}× and was restarted; those steps are not scored"


def narma_as_published(drive: InputChannel, order: int) -> np.ndarray:
    """The outputs for an input that is uniform over the usual range. Later inputs do not change them."""
    mean = 0.15 * USUAL_TOP**3 + 0.1 if order == 2 else 1.5 * (USUAL_TOP / 2) ** 2
    return _series(drive, drive.values, order, mean)[0]


def _series(
    drive: InputChannel, scaled: np.ndarray, order: int, mean: float | None = None
) -> tuple[np.ndarray, int]:
    forcing = 0.6 * scaled**3 + 0.1 if order == 2 else 1.5 * scaled * drive.shifted(scaled, order - 1)
    target = np.full(len(scaled), np.nan)
    known = np.isfinite(forcing)
    if not known.any():
        return target, 0
    # A missing value is bridged with the mean, which takes as long to forget as a start does.
    unsettled = ~known | (drive.position == 0)
    mean = forcing[known].mean() if mean is None else mean
    forcing = np.where(known, forcing, mean)
    runaways = 0
    for segment in drive.segments:
        target[segment], restarts = _recurse(forcing[segment], order, mean)
        for step in segment.start + np.array(restarts, int):
            target[max(segment.start, step - thresholds.NARMA_ESCAPE * order) : step + 1] = np.nan
            unsettled[step] = True
        runaways += len(restarts)
    steps = np.arange(len(target))
    since = steps - np.maximum.accumulate(steps * unsettled)
    return np.where(since >= max(10, thresholds.NARMA_SETTLING * order), target, np.nan), runaways


def _recurse(forcing: np.ndarray, order: int, mean: float) -> tuple[list[float], list[int]]:
    """The outputs, from rest, and the steps at which they ran away and were put back to rest."""
    # Orders with no published form keep NARMA-10's total feedback, and so its stability.
    a, b, d = (0.4, 0.4, 0.0) if order == 2 else COEFFICIENTS.get(order, (0.3, min(0.05, 0.5 / order), 0.1))
    terms = 1 if order == 2 else order
    discriminant = max((1 - a) ** 2 - 4 * b * terms * (mean + d), 0)
    rest = (1 - a - math.sqrt(discriminant)) / (2 * b * terms)
    outputs, restarts = [], []
    past, total, y = [rest] * order, rest * order, rest
    for step, push in enumerate((forcing + d).tolist()):
        y = a * y + b * y * (total - y if order == 2 else total) + push
        if order == 20:
            y = math.tanh(y)
        total += y - past[step % order]
        past[step % order] = y
        outputs.append(y)
        if y > thresholds.NARMA_RUNAWAY:
            past, total, y = [rest] * order, rest * order, rest
            restarts.append(step)
    return outputs, restarts
