"""One channel of a recording's input, as the built-in tasks and the baselines see it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from physrc.numerics.record import segment_slices


@dataclass(frozen=True)
class InputChannel:
    """`values` is NaN where missing. `position` counts the steps since each segment began."""

    values: np.ndarray
    position: np.ndarray

    @cached_property
    def segments(self) -> list[slice]:
        """The rows of each segment."""
        return segment_slices(self.position)

    @cached_property
    def unit(self) -> np.ndarray:
        """The input, moved and scaled so that it spans −1 to 1."""
        low, high = np.nanmin(self.values), np.nanmax(self.values)
        return 2 * (self.values - low) / (high - low) - 1

    @cached_property
    def centred(self) -> np.ndarray:
        """`unit` about its mean, with missing values at the mean."""
        return np.nan_to_num(self.unit - np.nanmean(self.unit))

    @cached_property
    def bits(self) -> np.ndarray:
        """1 in the upper half of the input's range, 0 in the lower, and NaN where it is missing."""
        if np.nanmin(self.values) == np.nanmax(self.values):
            return self.values.clip(0, 1)
        return np.where(np.isfinite(self.values), self.unit > 0, np.nan)

    def shifted(self, series: np.ndarray, delay: int) -> np.ndarray:
        """`series` as it was `delay` steps ago (ahead, if negative); NaN where that leaves the segment."""
        if abs(delay) >= len(series):
            return np.full(len(series), np.nan)
        inside = self.position >= delay if delay >= 0 else np.roll(self.position >= -delay, delay)
        return np.where(inside, np.roll(series, delay), np.nan)

    def taps(self, steps: np.ndarray, count: int) -> np.ndarray:
        """(step, delay): the last `count` centred inputs, at the mean where they are unknown."""
        delays = np.arange(count)
        earlier = self.centred.take(steps[:, None] - delays, mode="clip")
        return earlier * (delays <= self.position[steps, None])
