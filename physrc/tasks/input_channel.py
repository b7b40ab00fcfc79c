"""One channel of a recording's input, as the built-in tasks and the baselines see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

CORRELATION_LAGS = 10
CORRELATION_LIMIT = 0.3


@dataclass(frozen=True)
class InputChannel:
    """`values` has NaN for holes. `age` counts the steps since each segment began."""

    values: np.ndarray
    age: np.ndarray

    @cached_property
    def segments(self) -> list[slice]:
        starts = np.flatnonzero(self.age == 0)
        return list(map(slice, starts, [*starts[1:], len(self.values)]))

    @cached_property
    def unit(self) -> np.ndarray:
        """The input, moved and scaled so that it spans −1 to 1."""
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return 2 * (self.values - low) / (high - low) - 1

    @cached_property
    def centred(self) -> np.ndarray:
        """`unit` about its mean, with holes at the mean."""
        return np.nan_to_num(self.unit - np.nanmean(self.unit))

    @cached_property
    def correlated(self) -> bool:
        """Whether recent inputs say much about one another."""
        centred = self.centred
        strongest = max(abs(centred[lag:] @ centred[:-lag]) for lag in range(1, CORRELATION_LAGS + 1))
        return strongest / (centred @ centred) > max(CORRELATION_LIMIT, 4 / np.sqrt(len(centred)))

    def shifted(self, series: np.ndarray, delay: int) -> np.ndarray:
        """`series` as it was `delay` steps ago (ahead, if negative); NaN where that leaves the segment."""
        if abs(delay) >= len(series):
            return np.full(len(series), np.nan)
        inside = self.age >= delay if delay >= 0 else np.roll(self.age >= -delay, delay)
        return np.where(inside, np.roll(series, delay), np.nan)

    def taps(self, steps: np.ndarray, count: int) -> np.ndarray:
        """(step, delay): the last `count` centred inputs, at the mean where they are unknown."""
        delays = np.arange(count)
        earlier = self.centred.take(steps[:, None] - delays, mode="clip")
        return earlier * (delays <= self.age[steps, None])
