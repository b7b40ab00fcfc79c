"""The options of an analysis, checked before any work starts."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import xarray as xr

from physrc.core.errors import PhysrcError, check_number
from physrc.core.options import MAX_FITTED as MAX_FITTED
from physrc.core.options import AnalysisOptions, refuse_options
from physrc.numerics.polynomials import MAX_POWER
from physrc.numerics.targets import Run, count_targets, window_runs

MAX_WINDOW = 10_000
MAX_CANDIDATES = 1_000_000
MAX_CORRELATED_CANDIDATES = 6000
MAX_SCORES = 200_000_000


@dataclass(eq=False)
class Settings(AnalysisOptions):
    """The options, with the checks that need more than one of them or the size of a search."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self.align = bool(self.align)
        if self.delays is not None:
            if not isinstance(self.delays, Mapping) or not self.delays:
                raise PhysrcError("delays gives each degree's window, as in {1: 30, 2: 14}.")
            # Stored settings come back from JSON with text for keys.
            delays = {
                int(key) if str(key).isdecimal() else key: window for key, window in self.delays.items()
            }
            for degree, window in delays.items():
                check_number("A degree in delays", degree, 1, MAX_POWER, whole=True)
                check_number(f"The window of degree {degree}", window, 1, MAX_WINDOW, whole=True)
            self.delays = {int(degree): int(delays[degree]) for degree in sorted(delays)}
        if self.threshold is not None and self.surrogates:
            raise PhysrcError("surrogates set the threshold. Give threshold or surrogates, not both.")
        if self.seed and not self.surrogates:
            refuse_options(["seed"], "without surrogates, since nothing else in an analysis is random")
        if self.estimator == "published" and self.noise is not None:
            raise PhysrcError(
                "The published estimator takes its floor from the weakest mode. Leave noise out."
            )
        if self.estimator == "published" and self.delays and self.max_targets:
            refuse_options(
                ["max_targets"], "by the published estimator with delays, where nothing is searched"
            )

    def check_size(self, max_powers: tuple[int, ...], most: int) -> None:
        """Refuse windows that hold more than `most` targets, without listing them."""
        count = sum(
            count_targets(degree, window, max_powers) for degree, window in (self.delays or {}).items()
        )
        if count > most:
            raise PhysrcError(
                f"delays asks for {count:,} targets; the limit for this recording is {most:,}. Shorten the "
                "windows of the higher degrees, or leave delays out."
            )

    def windows(self, max_powers: tuple[int, ...]) -> list[Run] | None:
        if self.delays is None:
            return None
        runs = window_runs(dict(self.delays), max_powers, MAX_CANDIDATES)
        if not runs:
            raise PhysrcError(
                "The input has too few levels for any target in these delays. Widen the windows."
            )
        return runs

    def to_json(self) -> str:
        stored = {name: getattr(self, name) for name in self.declared() if name != "noise"}
        return json.dumps(stored, default=lambda number: number.item())


def check_analysed_with(result: xr.Dataset, options: Mapping[str, Any]) -> None:
    """Refuse options of `analyze` that a stored result was not made with, and so cannot follow."""
    asked, stored = Settings(**options), AnalysisOptions.stored_in(result.attrs)
    differing = [
        name
        for name in options
        if (asked.noise is not None if name == "noise" else getattr(asked, name) != stored.get(name))
    ]
    refuse_options(differing, "on a stored result that was analysed otherwise")
