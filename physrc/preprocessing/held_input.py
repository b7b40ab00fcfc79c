"""How long an input that was logged faster than it changes keeps each value."""

import numpy as np

# Holds up to this multiple of a short one are single steps; the next possible length is twice as long.
_SINGLE_STEP = 1.5
# A binary input holds half of its values for one step, so this quantile of the holds is a single step.
_SHORT_QUANTILE = 0.2
_MIN_HOLDS = 10


def count_steps(holds: np.ndarray) -> np.ndarray:
    """The steps in each hold, from its length in rows. An input with few levels often repeats a value.

    The first and the last hold may be cut short, and a stray short one counts as no step.
    """
    short = np.quantile(holds[1:-1], _SHORT_QUANTILE, method="lower")
    single = holds[(holds <= _SINGLE_STEP * short) & (holds >= short / _SINGLE_STEP)]
    return np.round(holds / single.mean()).astype(int)


def find_hold(values: np.ndarray) -> float | None:
    """For how many rows an input keeps each value, if it moves in regular steps that exceed its noise."""
    changes = np.abs(np.nan_to_num(np.diff(values)))
    if not len(changes):
        return None
    # With two rows a step or more, at least half of the changes are noise alone.
    moving = changes > max(10 * np.quantile(changes, 0.4), changes.max() / 10)
    holds = np.diff(np.flatnonzero(moving[1:] > moving[:-1]))
    if len(holds) < _MIN_HOLDS or np.quantile(holds, _SHORT_QUANTILE) < 2:
        return None
    counts = count_steps(holds)
    rows = float(f"{holds.sum() / counts.sum():.4g}")
    # A step that is no whole number of rows long makes its holds differ by one.
    regular = np.mean(np.abs(holds - counts * rows) <= max(rows / 20, min(rows / 5, 1))) > 0.95
    return (int(rows) if rows.is_integer() else rows) if regular else None
