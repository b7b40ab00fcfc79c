"""Phrases that several kinds of report share."""

from collections.abc import Sequence
from typing import SupportsFloat

import numpy as np
import xarray as xr

from physrc.core.formatting import join_words, pluralize


def format_rounded(value: SupportsFloat, digits: int = 3) -> str:
    """To so many significant digits, and never with an exponent."""
    return np.format_float_positional(float(value), digits, unique=False, fractional=False, trim="-")


def format_span(least: float, most: float) -> str:
    """Such as "between 4.6 and 7", or "about 7" where the two nearly agree."""
    if most - least < 0.05 * most:
        return f"about {format_rounded(most)}"
    return f"between {format_rounded(least)} and {format_rounded(most)}"


def name_degrees(degrees: Sequence[int]) -> str:
    """Such as "degree 2", "degrees 2 and 4" or "degrees 2 to 6"."""
    if len(degrees) > 2 and degrees[-1] - degrees[0] == len(degrees) - 1:
        return f"degrees {degrees[0]} to {degrees[-1]}"
    return f"{pluralize('degree', len(degrees))} {join_words(degrees)}"


def begin_methods(dataset: xr.Dataset) -> str:
    """The start of a methods paragraph's first sentence."""
    return (
        f"We used physrc {dataset.attrs['physrc_version']} to compute the information processing capacity "
        "(Dambre et al., 2012), resolved by mode (Abdalla and Rontani, 2026)"
    )
