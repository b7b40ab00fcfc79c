"""Errors on tasks, which span many decades, as every table and sentence writes them."""

import math

from physrc.core.formatting import format_error

# A squared error below this share of the variance is that of the arithmetic.
ROUNDING = 1e-15


def format_small(value: float) -> str:
    """With at least two significant digits."""
    if math.isnan(value):
        return ""
    return f"{value:.3f}" if value >= 0.01 else f"{value:.1e}" if value > ROUNDING else "0"


def format_nmse(value: float, stderr: float) -> str:
    if stderr < 1e-6:
        return format_small(value)
    return format_error(value, stderr, places=max(3, -math.floor(math.log10(stderr))))
