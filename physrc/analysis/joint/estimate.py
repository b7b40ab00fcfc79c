"""The joint estimator: capacities, energies and noise floors from one fit to all the targets that matter."""

from dataclasses import replace

import numpy as np

from physrc.analysis.estimate import Estimate, by_degree
from physrc.analysis.joint.capacity import Scores, leaked_degrees, score_targets
from physrc.analysis.joint.expansion import Expansion
from physrc.analysis.joint.jackknife import Influences, influences
from physrc.analysis.joint.thresholds import BEYOND_ERRORS, BEYOND_SHARE
from physrc.analysis.noise_floor import MeasuredNoise, weakest_floor
from physrc.analysis.thresholds import LOWEST_FLOOR
from physrc.numerics.least_squares import gram_matrix
from physrc.numerics.targets import newest
from physrc.numerics.whitening import Modes, Whitening


def estimate_joint(
    expansion: Expansion,
    whitening: Whitening,
    degrees: np.ndarray,
    quiet: MeasuredNoise | None,
    threshold: float,
    memory_length: int,
) -> Estimate:
    """Turn the fit into scores, floors and errors. `quiet` is noise that was measured apart from the fit."""
    leaked = leaked_degrees(expansion, degrees, whitening)
    in_states = ~np.isin(expansion.fitted.degrees, leaked)
    modes, residual = _modes_and_residual(expansion, whitening, in_states)
    expansion = expansion.with_terms_rotated(modes.rotation)
    scores = score_targets(expansion, modes, residual, [*leaked, *expansion.undetected], threshold)
    counted, detected = scores.counted, np.isin(degrees, scores.degrees[scores.counted])

    def totals(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        usage = by_degree(scores.values[rows], scores.degrees[rows], degrees)
        return usage.sum(axis=1), usage @ modes.energy

    # An undetected degree is measured all the same, for its upper limit.
    measured = counted | ~np.isin(scores.degrees, degrees[detected])
    capacity, energy = totals(measured)
    remainders = {d: expansion.remainders[d] for d in scores.degrees[measured & scores.is_remainder]}
    moved = influences(
        replace(expansion, remainders=remainders), modes, degrees, in_states, capacity, residual
    )
    model = {
        "degree_covariance": moved.signal * detected[:, None, None],
        "residual_covariance": residual - moved.remainder_signal[detected].sum(axis=0),
        "degree_targets": moved.targets * detected,
        "degree_variance": moved.variance,
    }

    floor = unexplained = max(1 - energy[detected].sum(), LOWEST_FLOOR)
    left_out = whitening.left_out / modes.total
    quiet = quiet if expansion.noise is None else None
    if (noise := expansion.noise if quiet is None else quiet.covariance) is not None:
        model["noise_covariance"] = modes.covariance(noise)
        floor = max(float(np.diag(model["noise_covariance"]) @ modes.energy) + left_out, LOWEST_FLOOR)
    dof = expansion.dof + (expansion.repeats - 1) * expansion.rows
    weakest = left_out or weakest_floor(residual, modes, dof)

    in_remainder = np.array(totals(counted & scores.is_remainder))
    unseen = BEYOND_ERRORS * np.linalg.norm(moved.capacity, axis=0) / np.maximum(in_remainder[0], 1e-300)
    cut_capacity, cut_energy = in_remainder * np.minimum(BEYOND_SHARE, unseen)
    nothing = np.zeros(len(degrees))
    return Estimate(
        modes=modes,
        degrees=degrees,
        targets=[scores.targets[row] for row in np.flatnonzero(counted)],
        target_degrees=scores.degrees[counted],
        scores=scores.values[counted],
        memory=_memory(scores, memory_length),
        rows=expansion.rows,
        noise_floor=floor,
        weakest_floor=float(np.clip(weakest, LOWEST_FLOOR, min(unexplained, floor))),
        # The sources of error are the blocks, the ends of the remainders, and the quiet recording.
        capacity_errors=np.vstack([moved.capacity, cut_capacity, nothing]),
        energy_errors=np.vstack([moved.energy - np.outer(moved.total, energy), cut_energy, nothing]),
        floor_errors=_floor_errors(moved, detected, floor, cut_energy.sum(), quiet, expansion.repeats),
        measured_capacity=capacity,
        measured_energy=energy,
        model=model,
    )


def _modes_and_residual(
    expansion: Expansion, whitening: Whitening, in_states: np.ndarray
) -> tuple[Modes, np.ndarray]:
    """The modes of Σ = AᵀA + (1 − Σg)·R, and R over them, with the noise that averaging took out put back."""
    averaged_out = 0 if expansion.noise is None else (1 - 1 / expansion.repeats) * expansion.noise
    residual_share = max(1 - expansion.variances[in_states].sum(), 0.1)
    signal = gram_matrix(expansion.fitted.values[in_states])
    modes = Modes.of(signal + residual_share * expansion.residual + averaged_out, whitening)
    return modes, modes.covariance(expansion.residual + averaged_out)


def _memory(scores: Scores, length: int) -> np.ndarray:
    rows = np.flatnonzero(scores.counted & (scores.degrees == 1) & ~scores.is_remainder)
    delays = np.array([newest(scores.targets[row]) for row in rows], int)
    return np.bincount(delays, scores.values[rows].sum(axis=1), length).astype(float)


def _floor_errors(
    moved: Influences,
    detected: np.ndarray,
    floor: float,
    cut_energy: float,
    quiet: MeasuredNoise | None,
    repeats: int,
) -> np.ndarray:
    """The floor is a share of a total that is itself uncertain."""
    if repeats > 1:
        return np.append(moved.noise - floor * moved.total, [0, 0])
    if quiet is not None:
        return np.append(-floor * moved.total, [0, floor * quiet.relative_error])
    unexplained = moved.total - moved.energy[:, detected].sum(axis=1)
    return np.append(unexplained - floor * moved.total, [-cut_energy, 0])
