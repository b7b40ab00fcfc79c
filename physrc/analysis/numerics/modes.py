"""The modes of the states: their signs, and which of them a target uses."""

import numpy as np


def fixed_signs(shapes: np.ndarray) -> np.ndarray:
    """For each row, the sign that makes its largest entry positive, so that results repeat."""
    return np.sign(shapes[np.arange(len(shapes)), np.abs(shapes).argmax(axis=1)])


def mode_span(
    scores: np.ndarray, onset_threshold: float, offset_threshold: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each target's onset mode, offset mode and the number of modes from one to the other.

    A target whose cumulative score never reaches the onset has −1, −1 and 0.
    """
    begun = scores.cumsum(axis=1) >= onset_threshold
    strong = scores >= offset_threshold
    onset = np.where(begun.any(axis=1), begun.argmax(axis=1), -1)
    last_strong = np.where(strong.any(axis=1), scores.shape[1] - 1 - strong[:, ::-1].argmax(axis=1), -1)
    offset = np.where(onset < 0, -1, np.maximum(onset, last_strong))
    return onset, offset, np.where(onset < 0, 0, offset - onset + 1)
