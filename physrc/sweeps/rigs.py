"""A rig as a device. It is imported only where one is driven."""

from collections.abc import Mapping
from typing import Any

import xarray as xr

from physrc.acquisition.tunable import TunableRig
from physrc.comparison.measures import Measure
from physrc.core.options import MAX_STEPS
from physrc.core.writing import PathLike
from physrc.preprocessing.replays import replays_in_run


class DrivenRig:
    """Where the measure is a benchmark with an input of its own, the rig plays that."""

    def __init__(self, rig: Any, measure: Measure, **instruments: Any) -> None:
        self._rig = TunableRig(rig, **instruments)
        self._fixed = {"stimulus.task": measure.task} if measure.draw(1000, 0) else {}
        self.description = self._rig.description
        self.has_fresh_input = bool(self._fixed) or self._rig.rig.stimulus.input is None
        first = next(replays_in_run(MAX_STEPS))
        self.steps_for_noise = (first.start + first.length) * measure.needs_noise

    @property
    def driven(self) -> int:
        return self._rig.driven

    def check(self, settings: Mapping[str, Any]) -> None:
        self._rig.check({**self._fixed, **settings})

    def cost(self, settings: Mapping[str, Any], steps: int) -> int:
        return self._rig.cost({**self._fixed, **settings}, steps)

    def record(self, settings: Mapping[str, Any], steps: int, draw: int, path: PathLike) -> xr.Dataset:
        return self._rig.record({**self._fixed, **settings}, steps, draw, path)

    def make_safe(self) -> None:
        self._rig.make_safe()

    def __enter__(self) -> "DrivenRig":
        self._rig.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._rig.__exit__(*error)
