"""A ridge readout, judged on steps that neither its weights nor its strength have seen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np

from physrc.core.messages import progress
from physrc.numerics.least_squares import sum_grams
from physrc.tasks import thresholds

# Yields (steps, features) blocks that cover the given steps, once for each repeat.
Features = Callable[[np.ndarray], Iterator[tuple[np.ndarray, np.ndarray]]]

# Relative to the strongest direction's variance. The last leaves little but the mean.
RIDGES = 10 ** np.arange(-14, 4.1, 0.5)


@dataclass(frozen=True)
class HeldOut:
    """Each target's error over its variance, the ridge's median strength, and the predictions."""

    nmse: np.ndarray
    stderr: np.ndarray
    accuracy: np.ndarray
    ridge: np.ndarray
    prediction: np.ndarray


def split(steps: np.ndarray, place: np.ndarray, folds: int) -> list[list[np.ndarray]]:
    """Folds of consecutive places, each in a few batches. Steps at one place stay together."""
    places, place_of = np.unique(place[steps], return_inverse=True)
    each = int(np.clip(len(places) // (10 * folds), 1, thresholds.BATCHES_PER_FOLD))
    batch_of = place_of * (folds * each) // len(places)
    return [[steps[batch_of == fold * each + batch] for batch in range(each)] for fold in range(folds)]


def sum_products(features: Features, targets: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """AᵀA, where a row of A is (1, features, targets)."""
    tables = (np.column_stack([np.ones(len(rows)), block, targets[rows]]) for rows, block in features(steps))
    return sum_grams(tables)


def centred(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and the covariance that `sum_products` holds."""
    means = products[0, 1:] / products[0, 0]
    return means, products[1:, 1:] / products[0, 0] - np.outer(means, means)


def hold_out(features: Features, targets: np.ndarray, folds: Sequence[Sequence[np.ndarray]]) -> HeldOut:
    """Predict each fold from the others. `targets` is (time, target), centred over the folds' steps."""
    count = targets.shape[1]
    sums = [sum_products(features, targets, np.sort(np.concatenate(fold))) for fold in folds]
    choices = _choose_ridges(sums, count)
    prediction = np.full(targets.shape, np.nan)
    middle = (np.nanmin(targets, axis=0) + np.nanmax(targets, axis=0)) / 2
    tallies = []
    for index, fold in enumerate(folds):
        weights = _fit(_without(sums, index), count)[choices[index], :, np.arange(count)].T
        for batch in fold:
            tally = np.zeros((3, count))
            for rows, block in features(batch):
                truth, guess = targets[rows], weights[0] + block @ weights[1:]
                prediction[rows] = guess
                tally += np.sum(
                    [(guess - truth) ** 2, truth**2, (guess > middle) == (truth > middle)], axis=1
                )
            tallies.append(tally)
    errors, variances, hits = np.swapaxes(tallies, 0, 1)
    nmse = errors.sum(axis=0) / variances.sum(axis=0)
    # Batches are long enough to be independent where single steps are not.
    stderr = np.std(errors - nmse * variances, axis=0, ddof=1) / np.sqrt(len(errors)) / variances.mean(axis=0)
    accuracy = hits.sum(axis=0) / sum(fold[0, 0] for fold in sums)
    return HeldOut(nmse, stderr, accuracy, np.median(RIDGES[choices], axis=0), prediction)


def _choose_ridges(sums: Sequence[np.ndarray], count: int) -> np.ndarray:
    """(fold, target): the index of the ridge that cross-validates best among the other folds."""
    errors = np.zeros((len(sums), len(RIDGES), count))
    for pair in progress(list(combinations(range(len(sums)), 2)), "Choosing the ridge", unit="fit"):
        weights = _fit(_without(sums, *pair), count)
        for outer, inner in (pair, pair[::-1]):
            square, cross = sums[inner][:-count, :-count], sums[inner][:-count, -count:]
            # The squared error, less the target's own sum of squares, which no ridge changes.
            errors[outer] += (
                weights * (np.tensordot(weights, square, (1, 0)).swapaxes(1, 2) - 2 * cross)
            ).sum(1)
    return errors.argmin(axis=1)


def _without(sums: Sequence[np.ndarray], *left_out: int) -> np.ndarray:
    return reduce(np.add, (fold for index, fold in enumerate(sums) if index not in left_out))


def _fit(products: np.ndarray, count: int) -> np.ndarray:
    """(ridge, 1 + feature, target): the intercept and the weights at every strength."""
    means, covariance = centred(products)
    variances, axes = np.linalg.eigh(covariance[:-count, :-count])
    # The floor serves features that never move in these folds.
    damped = np.abs(variances) + RIDGES[:, None] * max(variances[-1], 1e-12)
    along_axes = (axes.T @ covariance[:-count, -count:]) / damped[:, :, None]
    weights = np.tensordot(along_axes, axes, (1, 1)).swapaxes(1, 2)
    return np.concatenate([(means[-count:] - means[:-count] @ weights)[:, None], weights], axis=1)
