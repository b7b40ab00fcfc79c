"""The joint estimator: capacities, energies and noise floors from one fit to all the targets that matter."""

from dataclasses import dataclass

import numpy as np

from physrc.analysis.estimators.estimates import LOWEST_FLOOR, Estimate, by_degree, weakest_eigenvalue_share
from physrc.analysis.estimators.expansions import Expansion, Terms
from physrc.analysis.estimators.influences import Influences, influences
from physrc.analysis.numerics.fits import gram_of
from physrc.analysis.numerics.targets import degree_of, newest
from physrc.analysis.numerics.whitening import Modes, Whitening

# A degree must hold this many times what the input law's own error carries into it from higher degrees.
ABOVE_LAW_ERROR = 9
# The range of a uniform input is known to about 1/T, which carries this × (degree / T)² downward.
RANGE_ERROR = 60


@dataclass(frozen=True)
class Quiet:
    """Noise measured under a constant drive."""

    covariance: np.ndarray  # in whitened coordinates
    rows: int
    relative_error: float  # of its energy


def estimate_joint(
    expansion: Expansion,
    whitening: Whitening,
    degrees: np.ndarray,
    quiet: Quiet | None,
    threshold: float,
    memory_length: int,
) -> Estimate:
    plays = expansion.plays
    fitted_degrees = np.array([degree_of(target) for target in expansion.fitted.targets], int)
    leaked = _leaked_degrees(expansion, fitted_degrees, degrees, whitening)
    in_states = ~np.isin(fitted_degrees, leaked)

    # Σ = AᵀA + (1 − Σg)·R, and one play holds the noise that averaging took out of R.
    averaged_out = 0 if expansion.noise is None else (1 - 1 / plays) * expansion.noise
    residual_share = max(1 - expansion.variances[in_states].sum(), 0.1)
    signal = gram_of(expansion.fitted.values[in_states])
    modes = Modes.of(signal + residual_share * expansion.residual + averaged_out, whitening)
    residual = modes.covariance(expansion.residual + averaged_out)
    fitted = expansion.fitted.rotated(modes.rotation)
    remainders = {degree: terms.rotated(modes.rotation) for degree, terms in expansion.remainders.items()}

    scores, capacities = _scores(fitted, remainders, residual, expansion.rows * plays)
    target_degrees = np.append(fitted_degrees, list(remainders)).astype(int)
    is_remainder = np.arange(len(scores)) >= len(fitted_degrees)
    detected = ~np.isin(target_degrees, [*leaked, *expansion.undetected])
    counted = detected & (capacities > threshold) & ~(is_remainder & (threshold > 0))
    # Remainders are noisy sums, and must not claim more of a mode than the fit left in it.
    claimed, left = scores[counted & is_remainder].sum(axis=0), np.diag(modes.covariance(expansion.residual))
    allowed = np.minimum(0.95 * left / np.maximum(claimed, 1e-300), 1)
    capacities[counted & is_remainder] -= scores[counted & is_remainder] @ (1 - allowed)
    scores[counted & is_remainder] *= allowed
    capacities *= min(1, len(modes.energy) / max(capacities[counted].sum(), 1e-300))
    scores += np.outer(capacities - scores.sum(axis=1), _energy_free_weights(residual, modes.energy))

    energies = scores @ modes.energy
    counted &= np.isin(target_degrees, degrees[by_degree(energies * counted, target_degrees, degrees) > 0])
    counted &= capacities > 0
    measured = counted | ~np.isin(target_degrees, target_degrees[counted])
    remainders = {
        d: terms for (d, terms), used in zip(remainders.items(), measured[is_remainder], strict=True) if used
    }
    measured_capacity = by_degree(capacities * measured, target_degrees, degrees)
    measured_energy = by_degree(energies * measured, target_degrees, degrees)
    is_detected = np.isin(degrees, target_degrees[counted])

    unexplained = max(1 - energies[counted].sum(), LOWEST_FLOOR)
    left_out = whitening.left_out / modes.total
    moved = influences(expansion, modes, fitted, remainders, degrees, in_states, measured_capacity, residual)
    model = {
        "degree_covariance": moved.signal * is_detected[:, None, None],
        "residual_covariance": residual - moved.remainder_signal[is_detected].sum(axis=0),
        "degree_targets": moved.targets * is_detected,
        "degree_variance": moved.variance,
    }
    noise = expansion.noise if expansion.noise is not None or quiet is None else quiet.covariance
    floor = unexplained
    if noise is not None:
        model["noise_covariance"] = modes.covariance(noise)
        floor = max(float(np.diag(model["noise_covariance"]) @ modes.energy) + left_out, LOWEST_FLOOR)
    weakest = left_out or _weakest_floor(residual, modes, expansion.freedom + (plays - 1) * expansion.rows)
    energy_errors, floor_errors = _relative_errors(moved, measured_energy, is_detected, floor, quiet, plays)

    targets = [*fitted.targets, *[()] * int(is_remainder.sum())]
    memory = np.zeros(memory_length)
    for index in np.flatnonzero(counted & (target_degrees == 1) & ~is_remainder):
        memory[newest(targets[index])] += capacities[index]
    return Estimate(
        modes=modes,
        degrees=degrees,
        targets=[targets[index] for index in np.flatnonzero(counted)],
        target_degrees=target_degrees[counted],
        scores=scores[counted],
        memory=memory,
        rows=expansion.rows,
        noise_floor=floor,
        weakest_floor=float(np.clip(weakest, LOWEST_FLOOR, min(unexplained, floor))),
        capacity_errors=np.vstack([moved.capacity, np.zeros(len(degrees))]),
        energy_errors=energy_errors,
        floor_errors=floor_errors,
        measured_capacity=measured_capacity,
        measured_energy=measured_energy,
        model=model,
    )


def _leaked_degrees(
    expansion: Expansion, fitted_degrees: np.ndarray, degrees: np.ndarray, whitening: Whitening
) -> list[int]:
    """Degrees that hold no more than an imperfectly known input law would move into them."""

    def capacity_and_energy(values: np.ndarray) -> np.ndarray:
        both = np.column_stack(
            [np.sum(values**2, axis=1), np.sum((values @ whitening.loadings) ** 2, axis=1)]
        )
        return by_degree(both, fitted_degrees, degrees)

    values = expansion.fitted.values
    held = capacity_and_energy(values)
    leak = (degrees[:, None] < degrees) * RANGE_ERROR * (degrees / expansion.rows) ** 2 @ held
    for _, downward in expansion.law_mixing:
        leak += capacity_and_energy(downward @ values)
    return degrees[(held < ABOVE_LAW_ERROR * leak).all(axis=1) & held.any(axis=1)].tolist()


def _scores(
    fitted: Terms, remainders: dict[int, Terms], residual: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Mode scores less their share of chance, and capacities: a row for each target, then each remainder."""

    def less_chance(terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        chance = np.einsum("jki,jki->ki", terms.deviations, terms.deviations)
        scores = terms.values**2 - chance
        # As in adjusted R², chance fills only the part of a target that the states leave free.
        return scores, scores.sum(axis=1) / (1 - np.minimum(chance.sum(axis=1), 0.6))

    scores, capacities = less_chance(fitted)
    groups = [less_chance(terms) for terms in remainders.values()]
    # Inverting a sample covariance understates the noise by the share C/T.
    noisy = np.sum(fitted.values @ residual * fitted.values, axis=1) / np.sum(fitted.values**2, axis=1)
    capacities = np.minimum(capacities * (1 - noisy * capacities.sum() / rows), 1)
    return (
        np.vstack([scores, *(group_scores.sum(axis=0) for group_scores, _ in groups)]),
        np.append(capacities, [group_capacities.sum() for _, group_capacities in groups]),
    )


def _energy_free_weights(residual: np.ndarray, energy: np.ndarray) -> np.ndarray:
    """Shares over the noisy modes that sum to 1 and carry no energy: they correct c_k and leave Φ_d alone."""
    shares = np.maximum(np.diag(residual), 1e-300)
    shares /= shares.sum()
    mean = shares @ energy
    variance = shares @ (energy - mean) ** 2
    return shares * (1 - mean * (energy - mean) / (variance + 1e-4 * mean**2))


def _weakest_floor(residual: np.ndarray, modes: Modes, freedom: int) -> float:
    """The residual's weakest mode, once every node's residual has unit variance."""
    variances, shapes = np.linalg.eigh(residual)
    root = (shapes * np.sqrt(np.maximum(variances, 0))).T @ modes.loadings
    spread = np.linalg.norm(root, axis=0)
    weakest = np.linalg.svd(root / (spread + 1e-300), compute_uv=False)[-1] ** 2
    return float(np.sum(spread**2) * weakest / weakest_eigenvalue_share(len(residual), freedom))


def _relative_errors(
    moved: Influences, energy: np.ndarray, detected: np.ndarray, floor: float, quiet: Quiet | None, plays: int
) -> tuple[np.ndarray, np.ndarray]:
    """Errors of Φ_d and of the floor, which are shares of a total that is itself uncertain.

    The last source of error is the quiet recording, which is independent of every block.
    """
    own_error = 0.0
    if plays > 1:
        noise = moved.noise
    elif quiet is not None:
        noise, own_error = np.zeros_like(moved.total), floor * quiet.relative_error
    else:
        noise = moved.total - moved.energy[:, detected].sum(axis=1)
    energy_errors = moved.energy - np.outer(moved.total, energy)
    return np.vstack([energy_errors, np.zeros(len(energy))]), np.append(
        noise - floor * moved.total, own_error
    )
