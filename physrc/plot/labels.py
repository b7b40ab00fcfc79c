"""How a result is read alike by figures and by text. Nothing here needs matplotlib."""

import re

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

# Floors further apart than this are shown as a range.
AGREEING_DB = 3


def in_decibels(ratio: ArrayLike) -> np.ndarray:
    return 10 * np.log10(np.maximum(np.asarray(ratio), 1e-300))


def shows_range(result: xr.Dataset) -> bool:
    """Whether the noise is known so loosely that γ_d and C̄_d^γ are ranges."""
    gap = float(in_decibels(result.noise_floor / result.noise_floor_weakest_mode))
    return result.attrs["noise_source"] == "residual" and gap > AGREEING_DB


def measure_in_words(name: str) -> str:
    """Such as "capacity at degree 2" for "capacity_2"."""
    return (
        re.sub(r"_(\d+)$", r" at degree \1", name)
        .replace("e_aware", "e-aware")
        .replace("snr", "SNR")
        .replace("_", " ")
    )


def detected_degrees(result: xr.Dataset) -> list[int]:
    return result.degree.values[result.capacity.values > 0].tolist()
