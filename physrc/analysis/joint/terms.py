"""Targets with their coefficients and the errors of those."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from physrc.numerics.targets import Target, degree_of


@dataclass(frozen=True)
class Terms:
    """Targets with their coefficients, and each block's share of the error of those."""

    targets: list[Target]
    values: np.ndarray  # A: (target, mode)
    deviations: np.ndarray  # (block, target, mode); their squares sum to the variance of the values

    def __getitem__(self, part: slice | np.ndarray) -> "Terms":
        targets = [self.targets[index] for index in np.arange(len(self.targets))[part]]
        return Terms(targets, self.values[part], self.deviations[:, part])

    @property
    def degrees(self) -> np.ndarray:
        return np.array([degree_of(target) for target in self.targets], int)

    @property
    def null_bias(self) -> np.ndarray:
        """(target, mode): what sampling error adds to each squared value."""
        return np.einsum("jki,jki->ki", self.deviations, self.deviations)

    def null_covariance(self) -> np.ndarray:
        """(mode, mode): what sampling error adds to AᵀA."""
        return reduce(np.add, ((block.T @ block).astype(np.float64) for block in self.deviations))

    def rotated(self, rotation: np.ndarray) -> "Terms":
        deviations = self.deviations @ rotation.astype(self.deviations.dtype)
        return Terms(self.targets, self.values @ rotation, deviations)
