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


def by_degree(values: np.ndarray, value_degrees: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """Sum the first axis into one row for each degree."""
    return (degrees[:, None] == value_degrees).astype(float) @ values


def score_variance(capacities: np.ndarray, rank: int, rows: int) -> np.ndarray:
    """The sampling variance of each R², if the residual is white."""
    return (1 - np.minimum(capacities, 1)) ** 2 * (4 * capacities / rows + 2 * rank / rows**2)
