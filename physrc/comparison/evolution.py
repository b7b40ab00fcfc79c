"""An evolutionary search over ESN settings and seeds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import qmc

from physrc.comparison import thresholds
from physrc.comparison.fast_capacity import Sketch, Sketcher

# Each setting's range, and whether it is searched on a logarithmic scale.
RANGES = {
    "spectral_radius": (0.01, 1.2, False),
    "input_scaling": (0.02, 4.0, True),
    "bias_scaling": (0.0, 1.5, False),
    "leak_rate": (0.1, 1.0, False),
}
ACTIVATIONS = ("tanh", "sin2")
# How many of the best networks have children.
PARENTS = 12

Loss = Callable[[Sketch], float]


@dataclass(frozen=True)
class Candidate:
    place: tuple[float, ...]  # along each of RANGES, from 0 to 1
    activation: str
    seed: int
    nodes: int

    @property
    def settings(self) -> dict[str, Any]:
        """Keywords of `physrc.simulate`, rounded so that they can be printed and typed."""
        values = {
            name: float(f"{low * (high / low) ** at if log else low + (high - low) * at:.3g}")
            for at, (name, (low, high, log)) in zip(self.place, RANGES.items(), strict=True)
        }
        return {**values, "activation": self.activation, "seed": self.seed, "nodes": self.nodes}


@dataclass
class Population:
    """The networks of one size that have been tried. Searches for different ends share them."""

    sketcher: Sketcher
    nodes: int
    random: np.random.Generator
    tried: dict[Candidate, Sketch] = field(default_factory=dict)

    def add(self, networks: Sequence[Candidate]) -> list[Sketch]:
        new = [network for network in dict.fromkeys(networks) if network not in self.tried]
        self.tried.update(zip(new, self.sketcher([network.settings for network in new]), strict=True))
        return [self.tried[network] for network in networks]

    def ranked(self, loss: Loss) -> list[Candidate]:
        return sorted(self.tried, key=lambda network: loss(self.tried[network]))

    def scatter(self, count: int) -> None:
        """Networks from all over the ranges, in a Latin hypercube."""
        cube = qmc.LatinHypercube(len(RANGES), seed=self.random).random(count)
        places = qmc.scale(cube, *thresholds.OVERREACH)
        self.add([self._network(place, ACTIVATIONS[n % 2], self._seed()) for n, place in enumerate(places)])

    def breed(self, loss: Loss, count: int, step: float, new_seeds: float) -> None:
        """Try settings about `step` from the best so far. A share of the children get new weights."""
        parents = self.ranked(loss)[: min(PARENTS, max(count // 4, 1))]
        children = []
        for parent in (parents[int(len(parents) * at**2)] for at in self.random.random(count)):
            moved = parent.place + step * self.random.standard_normal(len(RANGES))
            seed = self._seed() if self.random.random() < new_seeds else parent.seed
            children.append(self._network(moved, parent.activation, seed))
        self.add(children)

    def explore(self, networks: Sequence[Candidate], count: int) -> None:
        """Try new networks just beyond the extremes that these reach in each setting."""
        places = np.array([network.place for network in networks])
        children = []
        for index in range(count):
            outward = np.eye(len(RANGES))[index // 2 % len(RANGES)] * (-1) ** index
            outermost = np.argsort(-places @ outward)[:PARENTS]
            parent = networks[outermost[int(len(outermost) * self.random.random() ** 2)]]
            moved = (
                parent.place
                + self.random.uniform(0.02, 0.2) * outward
                + self.random.normal(0, 0.05, len(RANGES))
            )
            children.append(self._network(moved, parent.activation, self._seed()))
        self.add(children)

    def siblings(self, network: Candidate, count: int) -> list[Candidate]:
        """Other networks at the same settings."""
        return [replace(network, seed=self._seed(), nodes=self.nodes) for _ in range(count)]

    def _network(self, place: np.ndarray, activation: str, seed: int) -> Candidate:
        return Candidate(tuple(np.clip(place, 0, 1).tolist()), activation, seed, self.nodes)

    def _seed(self) -> int:
        return int(self.random.integers(1_000_000))
