"""The measures by which one system is better than another. Larger is better in each."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.numerics.polynomials import MAX_POWER


@dataclass(frozen=True)
class Measure:
    """A variable of the result, summed over a span of degrees."""

    variable: str = "capacity"
    lowest: int = 1
    highest: int = MAX_POWER

    def covers(self, degrees: np.ndarray) -> np.ndarray:
        return (degrees >= self.lowest) & (degrees <= self.highest)

    def evaluate(self, results: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
        """The measure and its standard error."""
        if self == Measure():
            return results.total_capacity, results.total_capacity_stderr
        chosen = results.isel(degree=self.covers(results.degree.values))
        analysed = results.total_capacity.notnull()
        errors = (chosen[f"{self.variable}_stderr"] ** 2).sum("degree") ** 0.5
        return chosen[self.variable].sum("degree").where(analysed), errors.where(analysed)


MEASURES = {
    "total_capacity": Measure(),
    "linear_capacity": Measure(highest=1),
    "nonlinear_capacity": Measure(lowest=2),
    "noise_aware_capacity": Measure("noise_aware_capacity"),
}


def measure_named(name: str) -> Measure:
    if isinstance(name, str):
        if name in MEASURES:
            return MEASURES[name]
        match = re.fullmatch(r"(capacity|noise_aware_capacity|snr)_(\d{1,2})", name)
        if match and 1 <= int(match[2]) <= MAX_POWER:
            return Measure(match[1], int(match[2]), int(match[2]))
    raise PhysrcError(
        f"measure is {name!r}; choose one of {', '.join(MEASURES)}, or one degree's, as in capacity_3, "
        "noise_aware_capacity_3 or snr_3."
    )
