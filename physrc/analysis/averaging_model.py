"""Capacity under less noise, from a joint fit. Matrices are over the modes, where the covariance is I."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from physrc.numerics.thresholds import ARITHMETIC_FLOOR


@dataclass(frozen=True)
class Model:
    """The fit with its sampling error taken out, along directions that stay uncorrelated as the noise falls.

    Each direction has a variance of 1 before any averaging.
    """

    signal: np.ndarray  # (degree, direction, direction)
    noise: np.ndarray  # the share of each direction that averages away
    residual: np.ndarray  # the share that the fit leaves, noise or not
    hidden: np.ndarray  # the signal that sampling error could conceal in each direction
    targets: np.ndarray
    variance: np.ndarray  # g_k, for each degree
    rows: int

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
        """`noise_error` is the variance of each entry of `residual − noise`, once the residual is white."""
        levels, shapes = np.linalg.eigh(residual)
        whitener, rank = shapes / np.sqrt(np.maximum(levels, ARITHMETIC_FLOOR)), len(residual)
        error = np.sqrt(rank * np.sum(targets * variance**2))
        strengths, directions, buried = denoise_spectrum(whitener.T @ signal.sum(axis=0) @ whitener, error)
        whitener = whitener @ directions
        signal = whitener.T @ signal @ whitener

        # Each degree keeps its share of each direction that shows; the buried ones are shared out together.
        held = np.diagonal(signal, axis1=1, axis2=2).copy()
        held[:, buried] = held[:, buried].sum(axis=1, keepdims=True)
        held = np.maximum(held, 0)
        signal *= np.outer(~buried, ~buried)
        signal[:, range(rank), range(rank)] = strengths * held / np.maximum(held.sum(axis=0), 1e-300)

        # The error of a measured noise falls with its share of the residual.
        noise = whitener.T @ noise @ whitener
        scatter = np.sqrt(noise_error * np.clip(np.trace(noise), 0, rank))
        levels, shapes, _ = denoise_spectrum(np.eye(rank) - noise, scatter)
        averaging = (shapes * (1 - np.minimum(levels, 1))) @ shapes.T
        shares, turn = eigh(averaging, np.diag(1 + strengths))
        hidden = (buried * error / np.sqrt(max(buried.sum(), 1))) @ turn**2
        return cls(
            turn.T @ signal @ turn,
            shares.clip(0, 1),
            np.sum(turn**2, axis=0),
            hidden,
            targets,
            variance,
            rows,
        )

    def gains(self, noise_left: float) -> np.ndarray:
        """By how much each direction's variance falls, when this share of the noise's is left."""
        return 1 / (1 - (1 - noise_left) * self.noise)

    def capacity(self, noise_left: float) -> np.ndarray:
        """C_d, when this share of the noise's variance is left."""
        return np.diagonal(self.signal, axis1=1, axis2=2) @ self.gains(noise_left)

    def stderr(self, noise_left: float) -> np.ndarray:
        """From the errors of the fitted targets, to first and second order, and that of the noise."""
        gains, residual = self.gains(noise_left), self.residual
        linear = 4 * self.variance[:, None] * np.abs(np.diagonal(self.signal, axis1=1, axis2=2))
        quadratic = 2 * self.targets * self.variance**2 * np.sqrt(noise_left)
        variances = []
        for degree, signal in enumerate(self.signal):
            # How C_d answers to a change in another degree's covariance, and in its own.
            to_others = gains[:, None] * signal * gains
            others, own = to_others**2 @ residual, (np.diag(gains) - to_others) ** 2 @ residual
            variance = (linear.sum(axis=0) - linear[degree]) @ others + linear[degree] @ own
            variance += (quadratic.sum() - quadratic[degree] + 2 * noise_left**2 / self.rows) * (
                residual @ others
            )
            variances.append(variance + quadratic[degree] * (residual @ own))
        return np.sqrt(variances)

    def concealed(self, noise_left: float) -> float:
        """The capacity that a signal too faint for this record could add."""
        visible = self.hidden * self.gains(noise_left)
        return float(np.sum(visible / (1 + visible)))


def denoise_spectrum(matrix: np.ndarray, error: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues, eigenvectors and which of them are buried, for a covariance seen through random noise.

    `error` is the root mean square of that noise's eigenvalues. Alone they fill a semicircle out to 2·error,
    and they lift a true eigenvalue θ to θ + spread²/θ.
    """
    values, vectors = np.linalg.eigh(matrix)
    buried = values <= 2 * error + 1e-12
    values[~buried] = (values[~buried] + np.sqrt(values[~buried] ** 2 - 4 * error**2)) / 2
    if buried.any():
        # The trace is unbiased, so what the others clearly leave of it belongs to the buried ones.
        left = np.trace(matrix) - values[~buried].sum()
        values[buried] = max(left - 2 * np.sqrt(2) * error, 0) / buried.sum()
    return values, vectors, buried
