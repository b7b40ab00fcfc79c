"""Capacity under less noise, from a joint fit. Matrices are over the modes, where the covariance is I."""

from dataclasses import dataclass

import numpy as np

from physrc.analysis.numerics.significance import ARITHMETIC_FLOOR


@dataclass(frozen=True)
class Model:
    """Covariances in coordinates where the residual is white, with their sampling error taken out."""

    signal: np.ndarray  # (degree, mode, mode)
    lasting: np.ndarray  # the part of the residual that averaging leaves
    targets: np.ndarray
    variance: np.ndarray  # g_k, for each degree
    rows: int
    hidden: np.ndarray  # a signal that sampling error could conceal

    @classmethod
    def of(
        cls,
        signal: np.ndarray,
        residual: np.ndarray,
        noise: np.ndarray,
        noise_error: float,
        targets: np.ndarray,
        variance: np.ndarray,
        rows: int,
    ) -> "Model":
        """`noise_error` is the variance of each entry of `residual − noise`, once whitened."""
        levels, shapes = np.linalg.eigh(residual)
        whitener = shapes / np.sqrt(np.maximum(levels, ARITHMETIC_FLOOR))
        signal, rank = whitener.T @ signal @ whitener, len(residual)

        spread = np.sqrt(rank * np.sum(targets * variance**2))
        strengths, directions, buried = _denoised(signal.sum(axis=0), spread)
        signal = directions.T @ signal @ directions
        # Each degree keeps its share of each direction. Buried ones are shared like the weakest that show.
        held = np.maximum(np.diagonal(signal, axis1=1, axis2=2), 0)
        held[:, buried] = np.maximum(np.diagonal(signal, axis1=1, axis2=2)[:, buried].sum(axis=1), 0)[:, None]
        shares = held / np.maximum(held.sum(axis=0), 1e-300)
        signal = shares[:, :, None] * np.diag(strengths) + _off_diagonal(signal, ~buried)

        rest = directions.T @ (np.eye(rank) - whitener.T @ noise @ whitener) @ directions
        levels, shapes, _ = _denoised(rest, np.sqrt(rank * noise_error))
        lasting = (shapes * np.minimum(levels, 1)) @ shapes.T
        hidden = np.diag(buried * spread / np.sqrt(max(buried.sum(), 1)))
        return cls(signal, lasting, targets, variance, rows, hidden)

    def _inverse(self, noise_left: float) -> np.ndarray:
        noise = noise_left * (np.eye(len(self.lasting)) - self.lasting)
        return np.linalg.inv(self.signal.sum(axis=0) + self.lasting + noise)

    def capacity(self, noise_left: float) -> np.ndarray:
        """C_d, when this share of the noise's variance is left."""
        return np.tensordot(self.signal, self._inverse(noise_left), 2)

    def stderr(self, noise_left: float) -> np.ndarray:
        inverse = self._inverse(noise_left)
        # An error in a degree's covariance is one term linear in its targets' errors, and one quadratic.
        linear = 4 * self.variance[:, None, None] * self.signal
        quadratic = 2 * self.targets * self.variance**2 * noise_left**0.5
        variances = []
        for degree, signal in enumerate(self.signal):
            through_total = inverse @ signal @ inverse
            others, own = through_total @ through_total, (inverse - through_total) @ (inverse - through_total)
            variance = abs(np.vdot(linear.sum(axis=0) - linear[degree], others)) + abs(
                np.vdot(linear[degree], own)
            )
            variance += (quadratic.sum() - quadratic[degree]) * np.trace(others) + quadratic[
                degree
            ] * np.trace(own)
            variances.append(variance + 2 * noise_left**2 * np.trace(others) / self.rows)
        return np.sqrt(variances)

    def concealed(self, noise_left: float) -> float:
        """The capacity that a signal too faint for this record could add."""
        visible = np.diag(self.hidden) * np.diag(self._inverse(noise_left))
        return float(np.sum(visible / (1 + visible)))


def _denoised(matrix: np.ndarray, spread: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues, eigenvectors and which of them are buried, for a covariance seen through random error.

    Such error alone fills a semicircle out to 2·spread, and lifts a true eigenvalue θ to θ + spread²/θ.
    """
    values, vectors = np.linalg.eigh(matrix)
    buried = values <= 2 * spread + 1e-12
    values[~buried] = (values[~buried] + np.sqrt(values[~buried] ** 2 - 4 * spread**2)) / 2
    if buried.any():
        # The trace is unbiased, so what the others leave of it belongs to the buried ones.
        left = np.trace(matrix) - values[~buried].sum()
        values[buried] = max(left - 2 * np.sqrt(2) * spread, 0) / buried.sum()
    return values, vectors, buried


def _off_diagonal(signal: np.ndarray, showing: np.ndarray) -> np.ndarray:
    """How the degrees overlap between the directions that show. These terms cancel in their sum."""
    return signal * (np.outer(showing, showing) & ~np.eye(len(showing), dtype=bool))
