"""Telling a response from chance."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainccinv, chdtrc, ndtri

from physrc.numerics.least_squares import inverse_root

# The chance that a search reports any false target at all.
FALSE_DISCOVERY = 0.002
# Whitened variance below this is the arithmetic's own error, and nothing is sought in it.
ARITHMETIC_FLOOR = 1e-10
STRONGEST_RESIDUAL_MODES = 3


@dataclass(frozen=True)
class ResidualTests:
    """Three tests of a target against the residual, each a sum of squares over some whitened columns.

    The first takes every direction. The second takes the states' strongest quarter, where the signal of a
    noisy device lies. The third takes the residual's strongest modes, where that of a quiet one does.
    """

    transform: np.ndarray  # (mode, column)
    members: np.ndarray  # (column, test), 1 where the test uses the column

    @classmethod
    def against(cls, residual_covariance: np.ndarray, loadings: np.ndarray) -> "ResidualTests":
        rank = len(residual_covariance)
        covariance = residual_covariance + ARITHMETIC_FLOOR * np.eye(rank)
        whitener = inverse_root(covariance).T
        node_residuals = whitener.T @ covariance @ loadings
        node_residuals /= np.linalg.norm(node_residuals, axis=0) + 1e-300
        strongest = np.linalg.eigh(node_residuals @ node_residuals.T)[1][:, -STRONGEST_RESIDUAL_MODES:]
        columns = np.arange(rank + strongest.shape[1])
        members = np.column_stack([columns < rank, columns < -(-rank // 4), columns >= rank])
        return cls(np.hstack([whitener, whitener @ strongest]), members.astype(np.float32))

    @property
    def sizes(self) -> np.ndarray:
        return self.members.sum(axis=0, dtype=float)

    def columns(self, residual: np.ndarray) -> np.ndarray:
        return residual @ self.transform.astype(residual.dtype)

    def statistics(self, scores: np.ndarray) -> np.ndarray:
        """(target, test), from sums that have unit variance by chance."""
        return np.square(scores) @ self.members

    def limits(self, levels: np.ndarray, dof: float) -> np.ndarray:
        """What chance exceeds with each probability, as (target, test). R² follows a Beta law."""
        distinct, which = np.unique(levels, return_inverse=True)
        rest = np.maximum(dof - self.sizes, 1) / 2
        return dof * betainccinv(self.sizes / 2, rest, distinct[:, None] / len(self.sizes))[which]


def candidate_levels(degrees: np.ndarray, oldest_delays: np.ndarray) -> np.ndarray:
    """Share out the false-discovery rate: equally among degrees, and within one mostly to short delays."""
    levels = np.empty(len(degrees))
    present = np.unique(degrees)
    for degree in present:
        delays = oldest_delays[degrees == degree]
        weights = 1 / np.cumsum(np.bincount(delays))[delays]
        levels[degrees == degree] = FALSE_DISCOVERY / len(present) * weights / weights.sum()
    return levels


def group_evidence(total: float, mean: float, variance: float) -> float:
    """How far a sum of squares stands above chance, as standard normal deviations."""
    if mean <= 0 or variance <= 0:
        return 0.0
    dof = 2 * mean**2 / variance
    chance = chdtrc(dof, dof * total / mean)
    return float(-ndtri(chance)) if chance > 1e-200 else 30 + np.log((total - mean) / np.sqrt(variance))
