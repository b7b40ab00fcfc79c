"""Mode scores and capacities of a joint fit, less their null bias."""

from dataclasses import dataclass

import numpy as np

from physrc.analysis.estimate import by_degree
from physrc.analysis.joint.expansion import Expansion
from physrc.analysis.joint.terms import Terms
from physrc.analysis.joint.thresholds import (
    ABOVE_DISTRIBUTION_ERROR,
    LONG_BLOCKS,
    MAX_LEAKED,
    MAX_NULL_BIAS,
    MAX_WEAK_SHARE,
    RANGE_ERROR,
)
from physrc.numerics.targets import Target
from physrc.numerics.whitening import Modes, Whitening


@dataclass(frozen=True)
class Scores:
    """A row for each fitted target, then one for each degree's remainder."""

    targets: list[Target]
    degrees: np.ndarray
    values: np.ndarray  # (row, mode)
    counted: np.ndarray  # the rest belong to undetected degrees, or fall below the threshold

    @property
    def is_remainder(self) -> np.ndarray:
        return np.array([not target for target in self.targets], bool)


def leaked_degrees(expansion: Expansion, degrees: np.ndarray, whitening: Whitening) -> list[int]:
    """Degrees that hold no more than an imperfectly known input distribution would move into them."""

    def capacity_and_energy(values: np.ndarray) -> np.ndarray:
        both = [np.sum(values**2, axis=1), np.sum((values @ whitening.loadings) ** 2, axis=1)]
        return by_degree(np.column_stack(both), expansion.fitted.degrees, degrees)

    values = expansion.fitted.values
    held = capacity_and_energy(values)
    leak = (degrees[:, None] < degrees) * RANGE_ERROR * (degrees / expansion.rows) ** 2 @ held
    for _, downward in expansion.distribution_mixing:
        leak += capacity_and_energy(downward @ values)
    if expansion.record_mixing:
        leak += sum(map(capacity_and_energy, expansion.record_mixing[1].deviations))
    slight = (held[:, 0] > 0) & (held[:, 0] < MAX_LEAKED)
    return degrees[slight & (held < ABOVE_DISTRIBUTION_ERROR * leak).all(axis=1)].tolist()


def score_targets(
    expansion: Expansion, modes: Modes, residual: np.ndarray, undetected: list[int], threshold: float
) -> Scores:
    """`expansion` has its terms rotated to the modes, and `residual` is one repeat's, over the modes."""
    fitted, remainders = expansion.fitted, expansion.remainders
    bias = _inversion_bias(expansion, modes, residual)
    values, capacities = _remove_biases(fitted, bias)
    if expansion.record_mixing:
        # The degrees on the record got back all that they lent, but a target was relieved of it only in the
        # part that the states leave free.
        own, lent = (terms.null_bias.sum(axis=1) for terms in expansion.record_mixing)
        capacities[own > 0] *= 1 - lent @ capacities.clip(0, 1) / (capacities[own > 0].sum() + 1e-300)
    groups = [_remove_biases(terms, bias, grouped=True) for terms in remainders.values()]
    values = np.vstack([values, *(group.sum(axis=0) for group, _ in groups)])
    capacities = np.append(np.minimum(capacities, 1), [group.sum() for _, group in groups])
    degrees = np.append(fitted.degrees, list(remainders)).astype(int)
    is_remainder = np.arange(len(values)) >= len(fitted.targets)
    counted = ~np.isin(degrees, undetected) & (capacities > threshold) & ~(is_remainder & (threshold > 0))

    # Remainders are noisy sums, and must not claim more of a mode than the fit left in it.
    claiming, left = counted & is_remainder, np.diag(modes.covariance(expansion.residual))
    allowed = np.minimum(MAX_WEAK_SHARE * left / np.maximum(values[claiming].sum(axis=0), 1e-300), 1)
    capacities[claiming] -= values[claiming] @ (1 - allowed)
    values[claiming] *= allowed
    capacities *= min(1, len(modes.energy) / max(capacities[counted].sum(), 1e-300))

    values += np.outer(capacities - values.sum(axis=1), _energy_free_weights(residual, modes.energy))
    negative = (capacities < 0) & ~is_remainder & (threshold == 0)
    counted &= capacities > 0
    for degree in np.unique(degrees[counted]):
        rows = counted & (degrees == degree)
        if (dropped := negative & (degrees == degree)).any():
            # Targets that were fitted as a block can fall below 0. To drop just those would add to the
            # degree, so the others that are as weak share their sum.
            shares = np.minimum(capacities[rows], -capacities[dropped].min())
            values[rows] += np.outer(
                shares / max(shares.sum(), -1.01 * capacities[dropped].sum()), values[dropped].sum(axis=0)
            )
        usage = values[rows].sum(axis=0)
        # Sampling error in the strongest modes can outweigh a real response in weak ones. They then count as
        # 0.
        if usage @ modes.energy <= 0:
            values[rows] *= (usage > 0) * usage.sum() / usage[usage > 0].sum()
    return Scores([*fitted.targets, *[()] * len(remainders)], degrees, values, counted)


def _remove_biases(terms: Terms, bias: np.ndarray, grouped: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """Scores whose energies are unbiased, and capacities that are."""
    null = terms.null_bias
    scores, each = terms.values**2 - null, null.sum(axis=1)
    # As in adjusted R², the null bias fills only the part of a target that the states leave free.
    # A group's later terms stand for several targets each, so its first ones give the bias of one.
    adjusted = scores.sum(axis=1) / (1 - np.minimum(np.median(each[:16]) if grouped else each, MAX_NULL_BIAS))
    squares = np.sum(terms.values**2, axis=1) + 1e-300
    overstated = np.sum(terms.values @ bias * terms.values, axis=1) / squares
    return scores, adjusted * (1 - overstated)


def _inversion_bias(expansion: Expansion, modes: Modes, residual: np.ndarray) -> np.ndarray:
    """By how much the inverse of a sampled covariance overstates Σ⁻¹, beyond what adjusted R² allows for.

    White noise is understated by the share C/T. Slow or bursty noise is known less well than its number of
    rows suggests, which shows in the variance between blocks.
    """
    sums, averaged = expansion.sums, modes.covariance(expansion.residual)
    bias = residual * (len(residual) - np.trace(residual)) / (expansion.rows * expansion.repeats)
    rotation, total = modes.rotation.astype(sums.cross.dtype), sums.residual.sum(axis=0)
    variance = np.zeros_like(total)
    parts = np.array_split(np.arange(len(sums.rows)), min(len(sums.rows), LONG_BLOCKS))
    for part in parts:
        deviation = sums.residual[part].sum(axis=0) - sums.rows[part].sum() / expansion.rows * total
        deviation = deviation.astype(rotation.dtype) @ rotation
        variance += deviation @ deviation.T
    variance *= expansion.rows / expansion.dof**2 / (1 - 1 / len(parts))
    white = averaged * np.trace(averaged) + averaged @ averaged
    return bias + (modes.covariance(variance) - white) / expansion.rows


def _energy_free_weights(residual: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Shares over the noisy modes that sum to 1 and carry no energy: they correct c_k and leave Φ_d alone."""
    shares = np.maximum(np.diag(residual), 1e-300)
    shares /= shares.sum()
    mean = shares @ energy
    variance = shares @ (energy - mean) ** 2
    return shares * (1 - mean * (energy - mean) / (variance + 1e-4 * mean**2))
