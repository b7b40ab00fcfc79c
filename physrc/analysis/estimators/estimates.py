"""What either estimator hands back."""

from dataclasses import dataclass, field

import numpy as np

from physrc.analysis.numerics.targets import Target
from physrc.analysis.numerics.whitening import Modes

# No floor is reported below the arithmetic's own, so that a noise-free simulation has a finite γ.
LOWEST_FLOOR = 1e-14


@dataclass(frozen=True)
class Estimate:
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


def weakest_eigenvalue_share(rank: int, freedom: float) -> float:
    """Where the weakest sample eigenvalue of white noise lies: the Marchenko–Pastur edge."""
    return float(1 - np.sqrt(min(rank / freedom, 0.8))) ** 2
