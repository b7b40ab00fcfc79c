"""Stretches of the input that were played again, and the noise that shows where the device has caught up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from physrc.diagnostics import thresholds
from physrc.diagnostics.innovations import is_predictable, linear_innovations
from physrc.diagnostics.input import standardize
from physrc.numerics.record import Record, steps_since
from physrc.numerics.stretches import Stretch, find_stretches, first_rows
from physrc.numerics.whitening import Whitening

# These bound the cost, whatever the size of the record.
MAX_COMPARED_ROWS = 2**14
MAX_COMPARED_VALUES = 2**22
EXAMINED_ROWS = 4096
# A noisy drive leaves in doubt where a stretch ends, and a response may come before its recorded input.
DOUBTFUL_END = 3
MIN_SAMPLES = 20
BLOCKS = 16
# Noise that is still correlated over these lags is a line, drift or memory: a stretch holds one draw of it.
LONG_LAGS = range(12, 28)


class UnusableReplays(Exception):
    """Why the replays do not show the noise."""


class ReplayNoise(NamedTuple):
    """What differs between the copies, once the device has forgotten what came before each."""

    samples: np.ndarray  # (row, mode): whitened, with a mean square of V, and like inputs next to each other
    memory: int  # the steps that were left out at the start of each stretch


def find_replays(input: np.ndarray) -> list[Stretch]:
    """The stretches that repeat earlier ones, unless the input is little else, as a wave or a code is."""
    stretches = find_stretches(input)
    if not stretches:
        return []
    distinct = input[first_rows(stretches, len(input)) == np.arange(len(input))]
    distinct = distinct[np.isfinite(distinct).all(axis=1)]
    if len(distinct) < thresholds.MIN_DISTINCT_STEPS:
        return []
    if all(stretch.is_exact for stretch in stretches):
        return stretches
    # A chaotic input comes close to its own past, and the device answers the difference.
    values = standardize(distinct[:EXAMINED_ROWS]).T
    follows_rule = is_predictable(values, linear_innovations(values, np.arange(values.shape[1])))
    return [stretch for stretch in stretches if stretch.is_exact or not follows_rule]


def measure_noise(
    record: Record, stretches: Sequence[Stretch], whitening: Whitening, lines: Sequence[float] = ()
) -> ReplayNoise:
    """The noise of a record without repeats, less any `lines`, which are in cycles a step."""
    differences, means, ages, rows = _compare(record, stretches, whitening)
    if len(ages) < 2 * MIN_SAMPLES:
        raise UnusableReplays("they are too short")
    # Rows of one run follow each other in one stretch, with no break in the past that the copies share.
    run_of = np.cumsum(np.append(0, np.diff(rows - ages) != 0))
    as_recorded = differences
    differences = _without_lines(as_recorded, rows, run_of, ages >= np.median(ages), lines)
    by_node = differences @ whitening.loadings
    # Energy lies in the strong modes and capacity in all alike, and the device may be slow in either.
    late = ages >= np.median(ages)
    levels = np.mean(differences[late] ** 2, axis=0) + 1e-30
    powers = np.sum(by_node**2, axis=1), np.sum(differences**2 / levels, axis=1)
    memory = max(_settling_steps(power, ages) for power in powers)
    kept = ages >= memory
    if kept.sum() < max(MIN_SAMPLES, thresholds.MIN_SETTLED_SHARE * len(ages)):
        raise UnusableReplays("the device still remembers what came before them when they end")
    runs = np.split(np.flatnonzero(kept), np.flatnonzero(np.diff(run_of[kept])) + 1)
    differences = _without_lines(as_recorded, rows, run_of, kept, lines)
    by_node, level = differences @ whitening.loadings, means @ whitening.loadings
    shares = (
        _lasting_share(by_node, runs),
        _lasting_share(differences, runs),
        _gain_share(by_node, level, runs),
    )
    # All that a device without noise has left is the last of its memory, which is too faint to matter.
    has_noise = np.mean(differences[kept] ** 2) > thresholds.SETTLED_FLOOR
    if has_noise and max(shares) > thresholds.LASTING_SHARE:
        raise UnusableReplays("they differ in a lasting way, as under drift or a memory that does not fade")
    if has_noise and _comes_in_bursts(by_node[kept], memory):
        raise UnusableReplays("they differ in bursts, as under chaos or glitches")
    order = np.argsort(first_rows(stretches, record.steps)[rows[kept]], kind="stable")
    return ReplayNoise(differences[kept][order], memory)


def _compare(record: Record, stretches: Sequence[Stretch], whitening: Whitening) -> tuple[np.ndarray, ...]:
    """For the rows of the replays: (x₂ − x₁)/√2, the copies' mean, how long they have agreed, and the row."""
    room = min(MAX_COMPARED_ROWS, max(MAX_COMPARED_VALUES // record.nodes, 1024))
    longest = max(room // len(stretches), min(room, 2048))
    known = np.isfinite(record.input).all(axis=1)
    parts: list[tuple[np.ndarray, ...]] = []
    for stretch in sorted(stretches, key=lambda stretch: -stretch.length):
        if (length := min(stretch.length - DOUBTFUL_END, longest, room)) <= 0:
            break
        copies = [slice(first, first + length) for first in (stretch.source, stretch.start)]
        (first, usable), (second, also) = (whitening.repeats(record.read(rows), float) for rows in copies)
        restarts = np.zeros(length, bool)
        for rows in copies:
            restarts |= ~known[rows] | (record.position[rows] == 0)
            also = also & known[rows] & (record.position[rows] >= record.washout)
        columns = (second - first)[0] / np.sqrt(2), (second + first)[0] / 2, steps_since(restarts)
        parts.append(tuple(each[usable & also] for each in (*columns, stretch.start + np.arange(length))))
        room -= length
    return tuple(map(np.concatenate, zip(*parts, strict=True))) if parts else (np.zeros(0),) * 4


def _without_lines(
    differences: np.ndarray, rows: np.ndarray, run_of: np.ndarray, fitted: np.ndarray, lines: Sequence[float]
) -> np.ndarray:
    """Each run less the sines that fit its `fitted` rows. Those are scaled up for the noise so lost."""
    if not len(lines):
        return differences
    phases = 2 * np.pi * np.outer(rows, lines)
    sines, cleaned = np.hstack([np.cos(phases), np.sin(phases)]), differences.copy()
    for run in np.split(np.arange(len(rows)), np.flatnonzero(np.diff(run_of)) + 1):
        if len(own := run[fitted[run]]) > 2 * sines.shape[1]:
            weights, _, rank, _ = np.linalg.lstsq(sines[own], differences[own], rcond=1e-3)
            cleaned[run] -= sines[run] @ weights
            cleaned[own] *= np.sqrt(len(own) / (len(own) - rank))
    return cleaned


def _settling_steps(power: np.ndarray, ages: np.ndarray) -> int:
    """The age from which the power of the differences has stopped falling."""
    counts, sums = np.bincount(ages), np.bincount(ages, power)
    rows, total = (np.append(0, np.cumsum(each)) for each in (counts, sums))
    # Each age is judged, with the next few, against all that are older still.
    starts = np.arange(len(counts))
    ends = np.minimum(starts + np.maximum(4, starts // 2), len(counts))
    inside, beyond = rows[ends] - rows[starts], rows[-1] - rows[ends]
    here = (total[ends] - total[starts]) / np.maximum(inside, 1)
    later = np.append(np.cumsum(sums[::-1])[::-1], 0)[ends] / np.maximum(beyond, 1)
    # Neighbouring rows give the scatter, so that a slow fall does not widen the allowance for itself.
    changes = np.abs(np.diff(power)) / (power[1:] + power[:-1] + 1e-300)
    allowed = thresholds.SETTLED_EXCESS + 2 * np.mean(changes) / np.sqrt(np.maximum(inside, 1))
    settled = (here <= later * (1 + allowed) + thresholds.SETTLED_FLOOR * power.max()) & (beyond >= inside)
    settled &= inside > 0
    return int(np.ceil(thresholds.MEMORY_MARGIN * np.argmax(settled))) if settled.any() else len(counts)


def _lasting_share(noise: np.ndarray, runs: list[np.ndarray]) -> float:
    """The share of (row, column) noise that is still correlated at long lags, beyond what chance gives."""
    power = np.mean(np.sum(noise[np.concatenate(runs)] ** 2, axis=1)) + 1e-300
    excess = pairs = 0.0
    for lag in LONG_LAGS:
        earlier, later = (np.concatenate([run[part] for run in runs]) for part in (np.s_[:-lag], np.s_[lag:]))
        terms = np.einsum("ti,ti->t", noise[earlier], noise[later]) / power
        excess += terms.sum() ** 2 - thresholds.LASTING_CHANCE * terms @ terms
        pairs += len(terms) ** 2
    return float(np.sqrt(max(excess, 0) / max(pairs, 1)))


def _gain_share(noise: np.ndarray, level: np.ndarray, runs: list[np.ndarray]) -> float:
    """The share of (row, node) noise that is one gain for each node and run, beyond what chance gives."""
    explained = total = 0.0
    for run in runs:
        swing = level[run] - level[run].mean(axis=0)
        terms = noise[run] * swing / (np.linalg.norm(swing, axis=0) + 1e-300)
        explained += np.sum(terms.sum(axis=0) ** 2) - thresholds.LASTING_CHANCE * np.sum(terms**2)
        total += np.sum(noise[run] ** 2)
    return explained / (total + 1e-300)


def _comes_in_bursts(noise: np.ndarray, memory: int) -> bool:
    """Whether a few rows of (row, node) noise decide its power, or rarer bursts than these could."""
    squares = noise**2 / (np.mean(noise**2) + 1e-300)
    means = np.array([block.mean() for block in np.array_split(squares, BLOCKS)])
    if means.std(ddof=1) > thresholds.MAX_REPLAY_ERROR * np.sqrt(BLOCKS):
        return True
    # A device near chaos forgets slowly, and amplifies its noise now and then.
    powers = squares.mean(axis=0) ** 2 + 1e-300
    by_chance = 3 * np.sqrt(24 / len(noise) * np.sum(powers**2)) / powers.sum()
    kurtosis = np.sum(squares**2) / len(noise) / powers.sum()
    return bool(memory >= thresholds.CHAOTIC_MEMORY and kurtosis - 3 > max(thresholds.HEAVY_TAIL, by_chance))
