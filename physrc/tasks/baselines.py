"""What the same readout achieves without the device: on the input, a delay line, products, and an ESN."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d

from physrc.core.seeds import random_stream
from physrc.simulation.esn import ESN, run_together
from physrc.tasks.outcome import Outcome
from physrc.tasks.problem import Group, Problem, distinct
from physrc.tasks.ridge import Features

BLOCK_ROWS = 8_192
# The rest bound the cost of the searched baselines, whatever the size of the record.
MAX_STEPS = 20_000
# Each order of a next-generation reservoir, and the numbers of delayed inputs that are tried.
NGRC_TAPS = {1: (4, 12, 33), 2: (2, 4, 7, 11, 18), 3: (1, 2, 3, 5, 8), 5: (3, 5)}
MAX_NGRC_FEATURES = 260
STEPS_PER_FEATURE = 2
ESN_SETTING_NAMES = ("spectral_radius", "input_scaling", "bias_scaling", "leak_rate")
# From a long and linear memory to a short and nonlinear one.
ESN_SETTINGS = (
    (0.95, 0.05, 0.1, 1.0),
    (0.95, 0.25, 0.2, 1.0),
    (0.9, 0.6, 0.3, 1.0),
    (0.7, 0.3, 0.6, 1.0),
    (0.7, 1.0, 0.6, 1.0),
    (0.4, 2.0, 1.0, 1.0),
    (1.0, 1.0, 0.4, 0.4),
)
# A larger network's settings are chosen on one of this size.
TRIAL_NODES = 100
FINALISTS = 3
MAX_ESN_NODES = 500
MAX_ESN_VALUES = 50_000_000
LEAD_IN = 200


class Baseline:
    """For each task of a group, the scores of the candidate that has cross-validated best so far.

    A test recording has no say in the choice.
    """

    def __init__(self, group: Group, settings: int = 0) -> None:
        self.group = group
        self.nmse, self.error_rate, self._cross_validated = np.full((3, len(group.tasks)), np.nan)
        self.settings = np.full((len(group.tasks), settings), np.nan)

    def offer(self, features: Features, settings: Sequence[float] = ()) -> "Baseline":
        outcome = Outcome.of(features, self.group)
        if (better := ~(outcome.held.nmse >= self._cross_validated)).any():
            self._cross_validated[better], self.settings[better] = outcome.held.nmse[better], settings
            self.nmse[better] = outcome.scores[0][better]
            self.error_rate[better] = outcome.per_task(lambda made: made.rate)[better]
        return self


def delay_line(problem: Problem, taps: int) -> Features:
    """The last inputs of every channel."""

    def features(steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in np.array_split(steps, 1 + len(steps) // BLOCK_ROWS):
            yield rows, np.hstack([drive.taps(rows, taps) for drive in problem.drives.values()])

    return features


def score_ngrc(problem: Problem, group: Group) -> Baseline:
    """Delayed inputs and all their products up to an order (Gauthier et al., 2021).

    A setting is the order and the number of taps.
    """
    group, levels = group.shortened(MAX_STEPS), problem.train.checked.basis.max_powers
    most = min(MAX_NGRC_FEATURES, len(distinct(group.steps, group.place)) // STEPS_PER_FEATURE)
    sizes = {(order, min(taps, problem.depth + 1)) for order, tried in NGRC_TAPS.items() for taps in tried}
    best = Baseline(group, 2)
    for order, taps in sorted({(1, 1), *sizes}):
        inputs = taps * len(levels)
        # The square of a bit is a constant.
        count = (
            sum(math.comb(inputs, degree) for degree in range(1, order + 1))
            if max(levels) == 1
            else math.comb(inputs + order, order) - 1
        )
        if count <= most or (order, taps) == (1, 1):
            best.offer(_products(problem, order, taps), (order, taps))
    return best


def _products(problem: Problem, order: int, taps: int) -> Features:
    line, levels = delay_line(problem, taps), problem.train.checked.basis.max_powers
    terms = [
        term
        for degree in range(1, order + 1)
        for term in combinations_with_replacement(range(taps * len(levels)), degree)
        if all(term.count(factor) <= levels[factor // taps] for factor in term)
    ]
    number = {term: index for index, term in enumerate(terms)}

    def features(steps: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows, inputs in line(steps):
            table = np.empty((len(terms), len(rows)))
            table[: inputs.shape[1]] = inputs.T
            for index, term in enumerate(terms[inputs.shape[1] :], inputs.shape[1]):
                np.multiply(table[number[term[:-1]]], table[term[-1]], table[index])
            yield rows, table.T

    return features


def score_esn(problem: Problem, nodes: int, noise: float) -> list[Baseline]:
    """For each group, an ESN at the best of a few settings. `noise` is a share of the states' variance."""
    groups = [group.shortened(MAX_STEPS) for group in problem.groups]
    needed = np.zeros(len(groups[0].place), np.int8)
    for group in groups:
        needed[group.steps] = needed[group.scored] = 1
    played = np.flatnonzero(maximum_filter1d(needed, 2 * LEAD_IN + 1))
    if nodes > min(MAX_ESN_NODES, len(played)) or nodes * len(played) > MAX_ESN_VALUES:
        return [Baseline(group, len(ESN_SETTING_NAMES)) for group in groups]
    # With the variance of U(−1, 1), for which the input scalings are meant.
    drive = np.column_stack(
        [each.centred / (3**0.5 * each.centred.std()) for each in problem.drives.values()]
    )
    drive = drive[played] / np.sqrt(drive.shape[1])

    def tried(size: int, settings: Sequence[tuple[float, ...]]) -> list[Baseline]:
        best = [Baseline(group, len(ESN_SETTING_NAMES)) for group in groups]
        for setting, states in zip(settings, _run(size, settings, drive, noise), strict=True):
            for baseline in best:
                baseline.offer(_look_up(states, played), setting)
        return best

    found = tried(min(nodes, TRIAL_NODES), ESN_SETTINGS)
    if nodes <= TRIAL_NODES:
        return found
    wins = Counter(tuple(setting) for baseline in found for setting in baseline.settings.tolist())
    return tried(nodes, [setting for setting, _ in wins.most_common(FINALISTS)])


def _run(
    nodes: int, settings: Sequence[tuple[float, ...]], drive: np.ndarray, noise: float
) -> Iterator[np.ndarray]:
    networks = [
        ESN(nodes, channels=drive.shape[1], **dict[str, Any](zip(ESN_SETTING_NAMES, own, strict=True)))
        for own in settings
    ]
    white = random_stream(0, "readout").standard_normal((len(drive), nodes), np.float32)
    together = max(1, MAX_ESN_VALUES // (2 * white.size))
    for first in range(0, len(networks), together):
        for states in run_together(networks[first : first + together], drive):
            variances = states.var(axis=0)
            states += np.sqrt(variances.mean() * noise / (1 - noise)) * white
            yield (states - states.mean(axis=0)) / np.maximum(states.std(axis=0), 1e-12)


def _look_up(states: np.ndarray, played: np.ndarray) -> Features:
    return lambda steps: iter([(steps, states[np.searchsorted(played, steps)])])
