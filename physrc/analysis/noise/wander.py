"""Slow wander: what the residual holds at the lowest frequencies, above the level of the next ones."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from physrc.analysis.noise import thresholds as tuned
from physrc.analysis.noise.bands import Bands, chance_level
from physrc.analysis.noise.lines import BandCovariances, strongest_directions
from physrc.numerics.least_squares import gram_matrix

MIN_REFERENCE_COMPONENTS = 24


@dataclass(frozen=True)
class Wander:
    """The lowest bands, and what they hold beyond the background."""

    bands: slice
    reference: slice  # the bands that set the background
    covariance: np.ndarray  # above the background


def find_wander(
    bands: Bands, covariances: BandCovariances, response: Callable[[], Bands], components: np.ndarray
) -> Wander | None:
    """`components` are those of the bands, with the lines taken out."""
    stop = _bands_below(bands, tuned.SLOW_FREQUENCY)
    readouts = _slow_readouts(bands, covariances, components, stop)
    if not readouts.size:
        return None
    corner = _median_frequency(response(), readouts, np.sum(bands.along(readouts) ** 2))
    if (limited := _bands_below(bands, corner / tuned.SLOWER_THAN_RESPONSE)) < stop:
        stop = limited
        if not _slow_readouts(bands, covariances, components, stop).size:
            return None
    reference = _reference(bands, stop)
    slow, background = (components[bands.span(part)] for part in (slice(0, stop), reference))
    covariance = gram_matrix(slow) - gram_matrix(background) * len(slow) / len(background)
    return Wander(slice(0, stop), reference, covariance)


def _bands_below(bands: Bands, frequency: float) -> int:
    return max(int(np.sum(bands.edges[1:] <= 2 * frequency * len(bands.components))), 1)


def _reference(bands: Bands, stop: int) -> slice:
    end = bands.edges[stop] + max(2 * bands.edges[stop], MIN_REFERENCE_COMPONENTS)
    return slice(stop, min(int(np.searchsorted(bands.edges, end)), len(bands.sizes)))


def _slow_readouts(
    bands: Bands, covariances: BandCovariances, components: np.ndarray, stop: int
) -> np.ndarray:
    """(column, readout): the directions that stand out below the top of any of the first bands."""
    columns, span = len(covariances.whitener), bands.span(_reference(bands, stop))
    values = components[: span.stop, :columns] @ covariances.whitener
    slow, background = values[: span.start], gram_matrix(values[span]) / (span.stop - span.start)
    counts = bands.edges[1 : stop + 1]
    below = np.cumsum([part.T @ part for part in np.split(slow, counts[:-1])], axis=0) / counts[:, None, None]
    levels, directions = strongest_directions(below)
    # The background is measured too, on few components where the wander must be very slow.
    error = np.sqrt(2 / (span.stop - span.start))
    contrasts = levels / (np.sum(directions @ background * directions, axis=1) + 1e-300)
    standing = contrasts > np.maximum(chance_level(counts, columns) * (1 + 2 * error), tuned.WANDER_CONTRAST)
    if standing.any():
        return covariances.whitener @ directions[standing].T
    # Wander that every node has on its own may stand out in no one direction.
    contrasts = np.trace(below, axis1=1, axis2=2) / (np.trace(background) + 1e-300)
    shared = contrasts > np.maximum(
        chance_level(counts * columns, 1) * (1 + 2 * error), tuned.WANDER_CONTRAST
    )
    return covariances.whitener[:, : columns * shared.any()]


def _median_frequency(response: Bands, readouts: np.ndarray, residual_energy: float) -> float:
    power = np.sum(response.along(readouts).astype(float) ** 2, axis=1)
    total = np.cumsum(power + tuned.MIN_RESPONSE * residual_energy / len(power))
    return float(response.frequencies[np.searchsorted(total, total[-1] / 2)])
