"""The speed of `compare` and `sweep`."""

from collections.abc import Iterator

from timing import NANOWIRE, NANOWIRE_ROLES, Row, command, seconds, show

import physrc


def measure() -> Iterator[Row]:
    for path in NANOWIRE:
        yield "`physrc compare` on nanowire 011", str(command("compare", path, *NANOWIRE_ROLES))
    for nodes, steps in ((5, 500), (14, 30_000)):
        yield (
            f"`compare`, {nodes} nodes × {steps:,} steps",
            seconds(physrc.compare, physrc.simulate(nodes, steps)),
        )
    grid = ("--grid", "spectral_radius=0.1:0.9:5", "--grid", "input_scaling=0.2:1:4")
    size = ("--nodes", 10, "--set", "steps=2000")
    yield "`physrc sweep`, 20 ESNs of 10 nodes × 2,000 steps", str(command("sweep", *grid, *size))
    drawn = {"draw": {"spectral_radius": (0.1, 0.9)}, "draws": 200, "nodes": 10, "steps": 2000}
    yield "`sweep`, 200 such ESNs", seconds(physrc.sweep, **drawn)


if __name__ == "__main__":
    show(measure())
