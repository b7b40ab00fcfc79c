"""The noise floor: the least and the most that it can be, and its value where the noise was measured."""

from dataclasses import dataclass

import numpy as np

from physrc.numerics.whitening import Modes


@dataclass(frozen=True)
class MeasuredNoise:
    """Noise measured under a constant drive."""

    covariance: np.ndarray  # in whitened coordinates
    rows: int
    relative_error: float  # of its energy


def weakest_floor(residual: np.ndarray, modes: Modes, dof: int) -> float:
    """The residual's weakest mode, once every node's residual has unit variance."""
    variances, shapes = np.linalg.eigh(residual)
    root = (shapes * np.sqrt(np.maximum(variances, 0))).T @ modes.loadings
    std = np.linalg.norm(root, axis=0)
    weakest = np.linalg.svd(root / (std + 1e-300), compute_uv=False)[-1] ** 2
    return float(np.sum(std**2) * weakest / weakest_eigenvalue_share(len(residual), dof))


def weakest_eigenvalue_share(rank: int, dof: float) -> float:
    """Where the weakest sample eigenvalue of white noise lies: the Marchenko–Pastur edge."""
    return float(1 - np.sqrt(min(rank / dof, 0.8))) ** 2
