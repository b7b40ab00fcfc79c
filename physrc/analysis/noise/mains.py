"""Where a line could come from: the mains, as the step rate aliases it, or a harmonic of a stronger line."""

from itertools import product
from typing import NamedTuple

MAINS_HZ = (50, 60)
MAINS_HARMONICS = (1, 2, 3, 4, 5)
# Grids keep their frequency within about this share.
MAINS_TOLERANCE = 0.002
# A match means little once the candidates tried cover more than this share of all frequencies.
MAX_COVERAGE = 0.25
LINE_HARMONICS = (2, 3, 4, 5)


class MainsMatch(NamedTuple):
    """A harmonic of the mains that would show where a line does."""

    mains_hz: int
    harmonic: int
    aliased: bool  # it lies above half the step rate
    telling: bool  # a line of another origin would seldom match as well


def alias(frequency: float) -> float:
    """Where a frequency shows, both in cycles a step."""
    return abs(frequency - round(frequency))


def match_mains(frequency: float, width: float, step_seconds: float) -> MainsMatch | None:
    """The lowest harmonic of the mains that would show at this frequency."""
    coverage = 0.0
    for harmonic, mains in product(MAINS_HARMONICS, MAINS_HZ):
        cycles = harmonic * mains * step_seconds
        tolerance = MAINS_TOLERANCE * cycles + width / 2
        coverage += 4 * tolerance
        if abs(alias(cycles) - frequency) <= tolerance:
            return MainsMatch(mains, harmonic, cycles > 0.5, coverage <= MAX_COVERAGE)
    return None


def match_harmonic(frequency: float, width: float, base: float, base_width: float) -> int | None:
    """Which harmonic of the line at `base` would show at this frequency."""
    for harmonic in LINE_HARMONICS:
        if abs(alias(harmonic * base) - frequency) <= (width + harmonic * base_width) / 2:
            return harmonic
    return None
