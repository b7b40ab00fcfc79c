"""The runs of a tuning so far, as the arrays that the search and the result read."""

from collections.abc import Sequence

import numpy as np

from physrc.comparison.stack import Row
from physrc.sweeps.experiment import INTERRUPTED
from physrc.tuning.merit import MeritScale
from physrc.tuning.model import Observations
from physrc.tuning.schedule import STAGES


class History:
    """A run is `usable` if it was scored and did not clip. A digitiser that clips adds a false nonlinearity.

    If every scored run clipped, the device presumably saturates by itself, and all of them are usable.
    """

    def __init__(
        self, runs: Sequence[Row], settings: int, measure: str, lower_is_better: bool, allow_clipping: bool
    ) -> None:
        self.runs, rows = runs, [run["row"] for run in runs]
        self.places = np.array([run["place"] for run in runs]).reshape(-1, settings)
        self.stages = np.array([run["stage"] for run in runs], int)
        self.scores = np.array([row.get("score", np.nan) for row in rows])
        self.stderrs = np.array([row.get("stderr", np.nan) for row in rows])
        self.uppers = self.scores + [row.get("headroom", 0) for row in rows]
        self.errors = np.array([row.get("error", "") for row in rows], object)
        self.clipped = np.array([row.get("clipped", False) for row in rows], bool)
        self.spent = sum(run["driven"] for run in runs)
        self.nodes = max((run.get("nodes", 0) for run in runs), default=0)
        scored, searching = self.errors == "", self.stages < len(STAGES)
        clean = scored & ~(self.clipped & searching)
        self.usable = scored if allow_clipping or not (clean & searching).any() else clean
        self.seen_runs = np.flatnonzero(self.usable & searching)
        scores, stderrs = self.scores[self.seen_runs], self.stderrs[self.seen_runs]
        self.scale = MeritScale.of(measure, lower_is_better, scores)
        self.seen = Observations(
            self.places[self.seen_runs], self.stages[self.seen_runs], *self.scale.to_merit(scores, stderrs)
        )
        self.lost = self.places[~self.usable & (self.errors != INTERRUPTED)]
