"""What either estimator hands back."""

from dataclasses import dataclass, field

import numpy as np

from physrc.numerics.targets import Target
from physrc.numerics.whitening import Modes


@dataclass(frozen=True)
class Estimate:
    """Mode scores of the targets that count, the noise floors, and the errors of both."""

    modes: Modes
    degrees: np.ndarray
    targets: list[Target]  # the empty target stands for its degree's remainder
    target_degrees: np.ndarray
    scores: np.ndarray  # (target, mode)
    memory: np.ndarray
    rows: int
    noise_floor: float
    weakest_floor: float
    # Independent contributions to the errors of C_d and Φ_d, as (source, degree), and of the floor.
    capacity_errors: np.ndarray
    energy_errors: np.ndarray
    floor_errors: np.ndarray
    # C_d and Φ_d as measured, also for degrees that were not detected; upper limits start from these.
    measured_capacity: np.ndarray
    measured_energy: np.ndarray
    model: dict[str, np.ndarray] = field(default_factory=dict)  # the joint fit, for forecasts
    # The rest is the joint estimator's alone. Covariances are over the modes, where that of the states is I.
    faint_covariance: np.ndarray = field(default_factory=lambda: np.zeros(()))  # of the remainders
    high_weak_error: float = 0  # the summed null errors of the remainders above the shown degrees
    # With measured noise: N − tr(Σ⁻¹·V), and the contributions to its error.
    whole_capacity: float | None = None
    whole_errors: np.ndarray = field(default_factory=lambda: np.zeros(()))
    held_out_noise: np.ndarray | None = None  # for the eigentasks, in place of a V that was measured apart
    unresolved: float = 0  # the part of that which no degree holds, where it is clear of 0
    total_upper: float = np.inf
    floor_lower: float = 0
    missed_covariance: np.ndarray = field(default_factory=lambda: np.zeros(()))  # of a response in no target
    input_drives_residual: bool = False  # what is slow in the residual is more likely memory than drift

    @property
    def total(self) -> float:
        """The sum of the degrees' capacities."""
        return float(self.scores.sum())

    @property
    def total_errors(self) -> np.ndarray:
        """The contributions to its error."""
        return self.capacity_errors @ np.isin(self.degrees, self.target_degrees)

    @property
    def unresolved_errors(self) -> np.ndarray:
        """The contributions to the error of the whole capacity less the total."""
        return self.whole_errors - self.total_errors


def by_degree(values: np.ndarray, value_degrees: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Sum the first axis into one row for each degree."""
    return (degrees[:, None] == value_degrees).astype(float) @ values


def score_variance(capacities: np.ndarray, rank: int, rows: int) -> np.ndarray:
    """The sampling variance of each R², if the residual is white."""
    return (1 - np.minimum(capacities, 1)) ** 2 * (4 * capacities / rows + 2 * rank / rows**2)
