"""`compare` and `sweep`: their speed, and how close the twin comes to a network of hidden settings."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from timing import NANOWIRE, NANOWIRE_ROLES, command, seconds, show

import physrc

SETTINGS = ("spectral_radius", "input_scaling", "bias_scaling")


def hidden_network(seed: int) -> dict[str, Any]:
    ranges = zip((*SETTINGS, "snr_db"), ((0.3, 0.9), (0.3, 1.5), (0, 1), (25, 40)), strict=True)
    random = np.random.default_rng(seed)
    return {name: random.uniform(*ends) for name, ends in ranges} | {"seed": seed}


def twins(count: int) -> Iterator[tuple[str, str, str]]:
    misfits, covered = [], []
    for hidden in map(hidden_network, range(count)):
        found = physrc.compare(physrc.simulate(20, 5000, **hidden))
        misfits.append(float(found.twin_misfit))
        ranges = [found.sel(setting=name) for name in SETTINGS]
        covered += [bool(at.setting_low <= hidden[at.setting.item()] <= at.setting_high) for at in ranges]
    work = f"twins of {count} hidden ESNs, 20 nodes × 5,000 steps"
    yield f"{work}: difference in C_d", f"median {np.median(misfits):.1%}, worst {max(misfits):.1%}", "10%"
    yield f"{work}: true ρ, ι and β inside the stated range", f"{sum(covered)} of {len(covered)}", ""


def measure() -> Iterator[tuple[str, str, str]]:
    for path in NANOWIRE:
        yield "`physrc compare` on nanowire 011", str(command("compare", path, *NANOWIRE_ROLES)), "30 s"
    for nodes, steps in ((5, 500), (14, 30_000)):
        yield (
            f"`compare`, {nodes} nodes × {steps:,} steps",
            seconds(physrc.compare, physrc.simulate(nodes, steps)),
            "",
        )
    grid = ("--grid", "spectral_radius=0.1:0.9:5", "--grid", "input_scaling=0.2:1:4")
    size = ("--nodes", 10, "--set", "steps=2000")
    yield "`physrc sweep`, 20 ESNs of 10 nodes × 2,000 steps", str(command("sweep", *grid, *size)), ""
    drawn = {"draw": {"spectral_radius": (0.1, 0.9)}, "draws": 200, "nodes": 10, "steps": 2000}
    yield "`sweep`, 200 such ESNs", seconds(physrc.sweep, **drawn), ""
    yield from twins(6)


if __name__ == "__main__":
    show(measure())
