"""Polynomials that are orthonormal under the input's own distribution."""

from dataclasses import dataclass

import numpy as np

from physrc.numerics.thresholds import (
    MIN_POLYNOMIAL_NORM,
    MIN_UNIFORM_LEVELS,
    UNIFORM_DISTANCE,
    UNIT_RANGE_SPACINGS,
)

MAX_POWER = 11


@dataclass(frozen=True)
class Polynomials:
    """P_0 … P_n of one channel, by the recurrence b_{p+1}·P_{p+1} = (x − a_p)·P_p − b_p·P_{p−1}."""

    a: np.ndarray
    b: np.ndarray
    exact: bool  # the distribution is known, not estimated from the record

    @classmethod
    def of(cls, values: np.ndarray) -> "Polynomials":
        """Legendre polynomials for a uniform input, and those of its histogram for any other."""
        ordered = np.sort(values[np.isfinite(values)])
        count = len(ordered)
        # The extremes of a uniform sample fall short of its range by one spacing each.
        spacing = (ordered[-1] - ordered[0]) / (count - 1)
        low, high = ordered[0] - spacing, ordered[-1] + spacing
        if max(abs(low + 1), abs(high - 1)) < UNIT_RANGE_SPACINGS * spacing:
            low, high = -1.0, 1.0
        distance = np.abs((ordered - low) / (high - low) - (np.arange(count) + 0.5) / count).max()
        levels = 1 + int(np.count_nonzero(np.diff(ordered)))
        few_levels = levels < min(count / 2, MIN_UNIFORM_LEVELS * np.sqrt(count))
        if distance * np.sqrt(count) > UNIFORM_DISTANCE or few_levels:
            return cls._from_sample(ordered, min(MAX_POWER, levels - 1))
        powers = np.arange(1, MAX_POWER + 1)
        b = (high - low) / 2 * powers / np.sqrt(4 * powers**2 - 1)
        return cls(np.full(MAX_POWER, (low + high) / 2), b, exact=True)

    @classmethod
    def _from_sample(cls, values: np.ndarray, max_power: int) -> "Polynomials":
        mean, std = values.mean(), values.std()
        x = (values - mean) / std
        a: list[float] = []
        b: list[float] = []
        previous, current = np.zeros_like(x), np.ones_like(x)
        while len(b) < max_power:
            centre = float(np.mean(x * current**2))
            following = (x - centre) * current - (b[-1] if b else 0) * previous
            norm = float(np.sqrt(np.mean(following**2)))
            if norm < MIN_POLYNOMIAL_NORM:
                break
            a.append(centre)
            b.append(norm)
            previous, current = current, following / norm
        return cls(mean + std * np.array(a), std * np.array(b), exact=False)

    def fill(self, values: np.ndarray, table: np.ndarray) -> None:
        """Write P_p(values) into row p of the table. Missing values become 0, every polynomial's mean."""
        known = np.isfinite(values)
        x = np.where(known, values, self.a[0])
        previous, current = np.zeros(len(x)), known.astype(float)
        table[0] = 1
        for power in range(min(len(self.b), len(table) - 1)):
            following = (x - self.a[power]) * current - (self.b[power - 1] if power else 0) * previous
            previous, current = current, following / self.b[power]
            table[power + 1] = current


@dataclass(frozen=True)
class Basis:
    """One family of polynomials for each input channel."""

    channels: tuple[Polynomials, ...]

    @classmethod
    def of(cls, input: np.ndarray) -> "Basis":
        """From a (time, channel) input."""
        return cls(tuple(Polynomials.of(values) for values in input.T))

    @property
    def max_powers(self) -> tuple[int, ...]:
        """For each channel, the highest power that its levels allow."""
        return tuple(len(channel.b) for channel in self.channels)

    @property
    def exact(self) -> bool:
        """Whether every channel is uniform, so that no polynomial is estimated."""
        return all(channel.exact for channel in self.channels)

    def factors(self, input: np.ndarray, dtype: type | np.dtype, powers: int = MAX_POWER) -> np.ndarray:
        """Every polynomial of every channel, as (channel, power, time)."""
        table = np.zeros((len(self.channels), powers + 1, len(input)), dtype)
        for channel, values, rows in zip(self.channels, input.T, table, strict=True):
            channel.fill(values, rows)
        return table
