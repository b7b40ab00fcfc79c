"""The states in two bases: one for the readout, which no node's units affect, and the paper's modes."""

from collections.abc import Iterator

import numpy as np

from physrc.analysis.numerics.modes import principal_modes
from physrc.tasks.plays import Plays
from physrc.tasks.readouts import Features, gram


class Components:
    """`principal` and `modes` yield blocks of the states in each basis; `energy` is each mode's share."""

    def __init__(self, plays: Plays) -> None:
        self._plays = plays
        rows, nodes = int(plays.usable.sum()), len(plays.nodes)
        self._mean = sum(block.sum(axis=0) for _, block in plays.blocks(plays.steps)) / rows
        deviations = np.sqrt(sum((block**2).sum(axis=0) for block in self._centred()) / rows)
        gains = np.divide(1, deviations, out=np.zeros(nodes), where=deviations > 0)
        standardised = (block * gains for block in self._centred())
        if nodes > rows:
            # The rows span fewer directions than there are nodes, so work within those.
            span, triangle = np.linalg.qr(np.concatenate(list(standardised)).T)
            variances, axes = principal_modes(triangle @ triangle.T / rows)
            axes = span @ axes
        else:
            variances, axes = principal_modes(gram(standardised) / rows)
        self._principal = gains[:, None] * axes
        loadings = deviations[:, None] / deviations.max() * axes * np.sqrt(variances)
        _, strengths, rotation = np.linalg.svd(loadings, full_matrices=False)
        self._modes = self._principal / np.sqrt(variances) @ rotation.T
        self.energy = strengths**2 / np.sum(strengths**2)

    def principal(self) -> Features:
        """Principal components of the standardised nodes. A ridge on these is a ridge on those nodes."""
        return self._through(self._principal)

    def modes(self, count: int) -> Features:
        """The strongest modes, each scaled to unit variance."""
        return self._through(self._modes[:, :count])

    def _through(self, basis: np.ndarray) -> Features:
        return lambda steps: (
            (rows, (block - self._mean) @ basis) for rows, block in self._plays.blocks(steps)
        )

    def _centred(self) -> Iterator[np.ndarray]:
        return (block - self._mean for _, block in self._plays.blocks(self._plays.steps))
