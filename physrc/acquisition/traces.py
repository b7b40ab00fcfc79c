"""From a scope's trace to one reading for each level that was played."""

from dataclasses import dataclass

import numpy as np

from physrc_drivers.interfaces import InstrumentError, Trace

LEAST_GAIN, MOST_GAIN = 0.8, 1.1


@dataclass(frozen=True)
class Levels:
    values: np.ndarray
    clipped: np.ndarray
    drive: np.ndarray | None


def fold_levels(trace: Trace, sent: np.ndarray, rate: float) -> Levels:
    per = 1 / (rate * trace.interval)
    starts = (trace.delay - trace.start) / trace.interval + per * np.arange(len(sent))
    a, b = np.ceil(starts + trace.guard * per).astype(int), np.ceil(starts + 0.95 * per).astype(int)

    def means(x: np.ndarray) -> np.ndarray:
        return np.add.reduceat(x.astype(float), np.c_[a, b].ravel())[::2] / (b - a)[:, None]

    drive = None if trace.drive is None else means(trace.drive[:, None])[:, 0]
    return Levels(means(trace.values), means(trace.clipped) > 0, drive)


def check_drive(measured: np.ndarray, sent: np.ndarray) -> None:
    """Stop where the device gets much more or much less than was sent, as it does with the wrong load."""
    known = np.isfinite(measured)
    gain = np.polyfit(sent[known], measured[known], 1)[0]
    if not LEAST_GAIN <= gain <= MOST_GAIN:
        raise InstrumentError(
            f"The drive measures {gain:.2f} times what was sent. Set source.load to the resistance that the "
            "generator really drives, and check the scope's probe factor and termination."
        )
