"""The states that `analyze` would use, in step with the input, a block at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from physrc.core.errors import PhysrcError
from physrc.diagnostics.bad_nodes import live_nodes
from physrc.diagnostics.diagnose import FIRST_DEPTH, diagnose
from physrc.diagnostics.input import loop_of, tonal_channels
from physrc.numerics.record import RawSample, Record

BLOCK_VALUES = 500_000
# The other findings are about capacities by degree.
RELEVANT = ("misaligned", "drift", "dead_node", "duplicate_node", "missing_values", "repeating_input")


class UsableStates:
    """Every play of the input, without dead nodes, rows that have holes, or a start-up transient.

    Steps are the input's. `depth` of them are left out at the start of each segment. `place` is the same for
    steps at which a looping input comes round again. A periodic `wave` is meant to loop, and shows no lag.
    """

    def __init__(self, record: Record, names: Sequence[str], align: bool, wave: bool) -> None:
        self._record = record
        self.place = np.arange(record.steps)
        tonal = tonal_channels(record.input).all()
        if wave and not tonal:
            self.nodes, findings = live_nodes(RawSample.of(record).states, names)
            self.lag, self.depth, washout = 0, min(FIRST_DEPTH, int(record.position.max()) // 20), 0
            if not len(self.nodes):
                raise PhysrcError("No node ever changes. Check that the right columns were chosen.")
        else:
            checked = diagnose(record, names, align=align)
            self.nodes, findings = checked.whitening.nodes, checked.findings
            self.lag, self.depth, washout = checked.lag, checked.depth, checked.record.washout
            if not tonal and (loop := loop_of(record.input)):
                self.place %= loop[1]
            else:
                self._record = checked.record  # its repeats are in step with each other
        self.findings = [finding._asdict() for finding in findings if finding.code in RELEVANT]

        settled = record.aligned(self.lag).history >= 0
        settled &= record.position >= max(self.depth + max(self.lag, 0), washout)
        steps = np.flatnonzero(settled) - self.lag
        self.usable = np.zeros((record.repeats, record.steps), bool)
        for window, states in self._windows(steps):
            self.usable[:, window] = np.isfinite(states).all(axis=2)
        self.steps = np.flatnonzero(self.usable.any(axis=0))

    def blocks(self, steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """(steps, states) for every play that has them. `steps` ascend."""
        for window, states in self._windows(steps):
            usable = self.usable[:, window]
            if usable.any():
                yield np.broadcast_to(window, usable.shape)[usable], states[usable].astype(float, copy=False)

    def distinct(self, steps: np.ndarray) -> np.ndarray:
        """Of steps at the same place in a loop, only the first."""
        return np.sort(steps[np.unique(self.place[steps], return_index=True)[1]])

    def _windows(self, steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        length = max(16, BLOCK_VALUES // (self._record.nodes * self._record.repeats))
        for window in np.split(steps, np.flatnonzero(np.diff(steps // length)) + 1):
            states = self._record.read(slice(window[0] + self.lag, window[-1] + self.lag + 1))
            if len(window) < states.shape[1]:
                states = states[:, window - window[0]]
            yield window, states if len(self.nodes) == states.shape[2] else states[..., self.nodes]
