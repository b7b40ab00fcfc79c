"""Small pieces of English."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np


def rounded(value: SupportsFloat, digits: int = 3) -> str:
    """To so many significant digits, and never with an exponent."""
    return np.format_float_positional(float(value), digits, unique=False, fractional=False, trim="-")


def between(least: float, most: float) -> str:
    """Such as "between 4.6 and 7", or "about 7" where the two nearly agree."""
    if most - least < 0.05 * most:
        return f"about {rounded(most)}"
    return f"between {rounded(least)} and {rounded(most)}"


def joined(items: Sequence[object]) -> str:
    """Such as "1, 2 and 3"."""
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def degrees_named(degrees: Sequence[int]) -> str:
    """Such as "degree 2", "degrees 2 and 4" or "degrees 2 to 6"."""
    if len(degrees) > 2 and degrees[-1] - degrees[0] == len(degrees) - 1:
        return f"degrees {degrees[0]} to {degrees[-1]}"
    return f"degree{'s' * (len(degrees) > 1)} {joined(degrees)}"
