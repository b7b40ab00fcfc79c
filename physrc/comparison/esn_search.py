"""The ESNs that stand beside a device: its twin, the best of its size, and the smallest that matches it."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from physrc.analysis.analyze import analyze
from physrc.comparison import thresholds
from physrc.comparison.conditions import Conditions
from physrc.comparison.evolution import RANGES, Candidate, Loss, Population
from physrc.comparison.fast_capacity import DEGREES, MEMORY, Sketch, Sketcher
from physrc.comparison.measures import Measure, score_values

# The search's budget: more of any of these only takes longer.
# How many networks a generation has, for devices of up to USUAL_NODES nodes. Larger ones get fewer.
GENERATION = 64
USUAL_NODES = 60
SMALLEST_GENERATION = 8
SIBLINGS = 24
FINALISTS = 4
WIDENINGS = 3
# Each generation's step, and its share of new seeds.
SCHEDULE = ((0.15, 0.7), (0.08, 0.5), (0.04, 0.2))


@dataclass(frozen=True)
class Rival:
    """A network, its analysis, and the standard deviations over other networks at its settings."""

    network: Candidate
    result: xr.Dataset
    spread: Mapping[str, np.ndarray]


def sketch_result(result: xr.Dataset) -> Sketch:
    by_degree = result[["capacity", "snr"]].reindex(degree=DEGREES, fill_value=0)
    memory = result.memory.reindex(delay=np.arange(MEMORY), fill_value=0)
    return Sketch(by_degree.capacity.values, by_degree.snr.values, memory.values)


def distance_between(one: Sketch, other: Sketch) -> float:
    """How far apart two systems' capacities are, by degree and along the memory curve."""
    return float(
        np.abs(one.capacity - other.capacity).sum()
        + thresholds.MEMORY_WEIGHT * np.abs(one.memory - other.memory).sum()
    )


class Contest:
    """Searches by quick sketches. Every network that it returns has been analysed as the device was."""

    def __init__(
        self,
        bench: Conditions,
        device: xr.Dataset,
        analysis: Mapping[str, Any],
        seed: int,
        task: np.ndarray | None = None,
    ) -> None:
        """`task` is a target on the device's rows, for a measure that is a task."""
        self.bench, self._analysis, self._task = bench, analysis, task
        self._device = sketch_result(device)
        self._looked_at = np.isin(DEGREES, list(analysis.get("delays") or DEGREES))
        self._sketcher = Sketcher(bench, device, task)
        self._population = Population(self._sketcher, bench.nodes, np.random.default_rng(seed))
        self._generation = max(int(GENERATION * min(USUAL_NODES / bench.nodes, 1)), SMALLEST_GENERATION)
        self._population.scatter(3 * self._generation)
        self._twin_loss: Loss = self._distance_from(self._device)
        self._results: dict[Candidate, xr.Dataset] = {}

    @property
    def networks_tried(self) -> int:
        return len(self._population.tried)

    def analysed(self, network: Candidate, bench: Conditions | None = None) -> xr.Dataset:
        if bench is not None:
            return analyze(next(bench.record([network.settings])), **self._analysis)
        if network not in self._results:
            self._results[network] = self.analysed(network, self.bench)
        return self._results[network]

    def task_error(self, network: Candidate, bench: Conditions | None = None) -> tuple[float, float]:
        """The held-out NMSE and its standard error, found as the device's were."""
        assert self._task is not None
        return score_values(next((bench or self.bench).record([network.settings])), self._task)

    def twin(self) -> Rival:
        population, device = self._population, self._device
        self._evolve(self._twin_loss)
        finalists: dict[Candidate, float] = {}
        for _ in range(FINALISTS):
            network = next(n for n in population.ranked(self._twin_loss) if n not in finalists)
            measured, sketched = sketch_result(self.analysed(network)), population.tried[network]
            finalists[network] = distance_between(measured, device)
            # Where the sketch differs from the analysis, it will for like networks too: aim off by that much.
            aim = replace(
                device,
                capacity=device.capacity + sketched.capacity - measured.capacity,
                memory=device.memory + sketched.memory - measured.memory,
            )
            self._twin_loss = self._distance_from(aim)
            if finalists[network] < thresholds.CLOSE_SHARE * device.capacity.sum():
                break
            population.breed(self._twin_loss, self._generation // 2, 0.04, 0.2)
        return self._rival(min(finalists, key=finalists.__getitem__))

    def best(self, measure: Measure) -> Rival:
        loss = partial(self._shortfall, measure)
        self._evolve(loss)
        # Networks that were analysed already, such as the twin, compete too.
        finalists = [self._population.ranked(loss)[0], *self._results]
        if measure.is_task:
            finalists += self._population.ranked(loss)[1:FINALISTS]
            return self._rival(min(finalists, key=self.task_error))
        return self._rival(
            max(finalists, key=lambda network: float(measure.evaluate(self.analysed(network))[0]))
        )

    def smallest(self) -> tuple[Candidate, xr.Dataset] | None:
        """The smallest network found, up to the device's size, whose total capacity reaches the device's."""
        total, loss = self._device.capacity.sum(), partial(self._shortfall, Measure())
        leaders = self._population.ranked(loss)[: self._generation // 8]
        full = max([*self._results, leaders[0]], key=self._total)
        if self._total(full) < total:
            return None
        # Analyses are dear, so sketches are trusted after a correction, and the answer alone is confirmed.
        gain = self._total(leaders[0]) / max(-loss(self._population.tried[leaders[0]]), 1e-9)
        champions = {self.bench.nodes: full}

        def reaches(nodes: int) -> bool:
            smaller = Population(self._sketcher, nodes, self._population.random)
            smaller.add([sibling for leader in leaders for sibling in smaller.siblings(leader, 3)])
            smaller.breed(loss, self._generation // 3, 0.15, 0.3)
            champions[nodes] = smaller.ranked(loss)[0]
            return -gain * loss(smaller.tried[champions[nodes]]) >= total

        fewest = min(max(math.ceil(total), 1), self.bench.nodes)
        nodes = bisect.bisect_left(range(self.bench.nodes), True, fewest, key=reaches)
        while self._total(champions[nodes]) < total:
            nodes = min(nodes + 1 + nodes // 20, self.bench.nodes)
            if nodes not in champions:
                reaches(nodes)
        return champions[nodes], self._results[champions[nodes]]

    def plausible(self, twin: Rival) -> list[Candidate]:
        """The networks tried that are as like the device as nine in ten at the twin's settings are."""
        population, loss = self._population, self._twin_loss
        siblings = [n for n in population.tried if n.place == twin.network.place and n != twin.network]
        typical = np.quantile(
            [loss(population.tried[network]) for network in siblings], thresholds.PLAUSIBLE_QUANTILE
        )
        limit = (
            max(typical, loss(population.tried[twin.network]))
            + thresholds.CLOSE_SHARE * self._device.capacity.sum()
        )

        def fitting() -> list[Candidate]:
            return [network for network, sketch in population.tried.items() if loss(sketch) <= limit]

        # The search closed in on one spot, so the edges of what fits have yet to be looked for.
        for _ in range(WIDENINGS):
            population.explore(fitting(), self._generation)
        return fitting()

    def _total(self, network: Candidate) -> float:
        return float(self.analysed(network).total_capacity)

    def _distance_from(self, aim: Sketch) -> Loss:
        aim = replace(aim, capacity=aim.capacity * self._looked_at)
        return lambda sketch: distance_between(
            replace(sketch, capacity=sketch.capacity * self._looked_at), aim
        )

    def _shortfall(self, measure: Measure, sketch: Sketch) -> float:
        if measure.is_task:
            return -sketch.task_capacity
        return -float(getattr(sketch, measure.variable) @ (measure.covers(DEGREES) & self._looked_at))

    def _evolve(self, loss: Loss) -> None:
        for step, new_seeds in SCHEDULE:
            self._population.breed(loss, self._generation, step, new_seeds)

    def _rival(self, network: Candidate) -> Rival:
        count = min(SIBLINGS, self._generation)
        sketches = self._population.add(self._population.siblings(network, count))
        capacities = np.array([sketch.capacity * self._looked_at for sketch in sketches])
        spread = {
            "capacity": capacities.std(axis=0, ddof=1),
            "total_capacity": capacities.sum(axis=1).std(ddof=1),
            "memory": np.std([sketch.memory for sketch in sketches], axis=0, ddof=1),
        }
        return Rival(network, self.analysed(network), spread)


def setting_ranges(networks: Sequence[Candidate]) -> xr.Dataset:
    """Each setting's extremes. It is open if they span a third of the search, or would run past its end."""
    values = np.array([[network.settings[name] for name in RANGES] for network in networks])
    places = np.array([network.place for network in networks])
    low, high = thresholds.OVERREACH
    cut_off = (places.min(axis=0) <= low) | (places.max(axis=0) >= high)
    return xr.Dataset(
        {
            "setting_low": ("setting", values.min(axis=0)),
            "setting_high": ("setting", values.max(axis=0)),
            "setting_open": ("setting", (np.ptp(places, axis=0) > thresholds.OPEN_SPAN) | cut_off),
            "activation_open": len({network.activation for network in networks}) > 1,
        },
        {"setting": list(RANGES)},
    )
