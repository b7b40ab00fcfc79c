"""The states in two bases: one for the readout, which no node's units affect, and the paper's modes."""

from threading import Lock

import numpy as np

from physrc.numerics.whitening import BLOCK_ROWS, spectrum_of
from physrc.tasks.ridge import Features
from physrc.tasks.usable_states import UsableStates

# The readout works on sums of products, in which a direction weaker than this share is rounding error.
SMALLEST_AMPLITUDE = 1e-7


class Components:
    """`principal` and `modes` yield blocks of the states in each basis; `energy` is each mode's share.

    Unlike the analysis, which averages the plays, a readout meets them one at a time. So they are pooled.
    """

    def __init__(self, states: UsableStates) -> None:
        self._states, self._reading = states, Lock()
        repeats_at = states.usable.sum(axis=0)
        self._mean = sum(block.sum(axis=0) for _, block in states.blocks(states.steps)) / repeats_at.sum()
        parts = np.array_split(states.steps, min(len(states.steps), 1 + repeats_at.sum() // BLOCK_ROWS))
        rows = [np.repeat(steps, repeats_at[steps]) for steps in parts]
        spread, amplitudes, axes = spectrum_of(self._centred, rows, len(states.nodes))
        real = amplitudes > SMALLEST_AMPLITUDE * amplitudes[0]
        amplitudes, axes = amplitudes[real], axes[:, real]
        self._principal = axes / spread[:, None]
        loadings = spread[:, None] / spread.max() * axes * amplitudes
        _, strengths, rotation = np.linalg.svd(loadings, full_matrices=False)
        self._modes = self._principal / amplitudes @ rotation.T
        self.energy = strengths**2 / np.sum(strengths**2)

    def principal(self) -> Features:
        """Principal components of the standardised nodes. A ridge on these is a ridge on those nodes."""
        return self._through(self._principal)

    def modes(self, count: int) -> Features:
        """The strongest modes, each scaled to unit variance."""
        return self._through(self._modes[:, :count])

    def _through(self, basis: np.ndarray) -> Features:
        return lambda steps: (
            (rows, (block - self._mean) @ basis) for rows, block in self._states.blocks(steps)
        )

    def _centred(self, steps: np.ndarray) -> np.ndarray:
        with self._reading:  # The states may be in a file that only one thread can read at a time.
            blocks = [block for _, block in self._states.blocks(np.unique(steps))]
        return np.concatenate(blocks) - self._mean
