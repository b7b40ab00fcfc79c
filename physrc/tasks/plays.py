"""The usable states of a recording, read a block at a time."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.stamps import findings_of

BLOCK_VALUES = 1_000_000


class Plays:
    """Every play of the input, without dead nodes and rows that have holes."""

    def __init__(self, recording: xr.Dataset) -> None:
        states = recording.states.variable
        self._states = [states[i] for i in range(len(states))] if states.ndim == 3 else [states]
        steps, nodes = states.shape[-2:]
        self._length = max(256, BLOCK_VALUES // nodes)
        self.usable = np.ones((len(self._states), steps), bool)
        self.live = np.arange(nodes)
        low, high, known = np.full(nodes, np.inf), np.full(nodes, -np.inf), np.zeros(nodes)
        for _, block in self.blocks(np.arange(steps)):
            finite = np.isfinite(block)
            known += finite.sum(0)
            low = np.minimum(low, block.min(0, where=finite, initial=np.inf))
            high = np.maximum(high, block.max(0, where=finite, initial=-np.inf))
        live = (high > low) & (known > known.max() / 2)
        if not live.any():
            raise PhysrcError("No node ever changes. Check that the right columns were chosen.")
        self.live = np.flatnonzero(live)
        self.usable = np.array([np.isfinite(s.values[:, live]).all(1) for s in self._states])
        self.steps = np.flatnonzero(self.usable.any(0))
        self.position = np.arange(steps)
        self.nodes = len(self.live)
        self.findings = findings_of(recording)

    def blocks(self, steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for window in np.split(steps, np.flatnonzero(np.diff(steps // self._length)) + 1):
            for states, usable in zip(self._states, self.usable, strict=True):
                rows = window[usable[window]]
                if len(rows):
                    block = states[rows[0] : rows[-1] + 1].values
                    yield rows, block[rows - rows[0]][:, self.live].astype(float)
