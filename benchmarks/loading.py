"""How long files take to become recordings."""

import logging
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from timing import Row, command, in_seconds, seconds, show, timed

import physrc

SAMPLE = Path(__file__).parents[1] / "sample_data" / "esn.csv"


def write_table(path: Path, megabytes: float, nodes: int) -> None:
    """One block of rows, written again and again."""
    names = ["input", *(f"node_{number}" for number in range(nodes))]
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200_000 // len(names), len(names))), names)
    header, _, rows = frame.write_csv(float_precision=8).encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(round(megabytes * 1e6 / len(rows))):
            file.write(rows)


def measure() -> Iterator[Row]:
    logging.getLogger("physrc").setLevel(logging.ERROR)
    physrc.load(SAMPLE)  # The rows for the command count the imports; those for Python do not.
    yield "`load`, a CSV of 0.5 MB", seconds(physrc.load, SAMPLE)
    yield "`physrc inspect`, a CSV of 0.5 MB", str(command("inspect", SAMPLE))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.csv")
        write_table(path, 500, nodes=20)
        # They take turns, so that a busy machine slows them alike.
        turns = [[timed(read, path)[0] for read in (physrc.load, pl.read_csv)] for _ in range(3)]
        ours, bare = np.min(turns, axis=0)
        yield "`load`, a CSV of 500 MB", f"{in_seconds(ours)}, {ours / bare:.2f} × a bare polars read"
        yield "`physrc inspect`, a CSV of 500 MB", str(command("inspect", path))


if __name__ == "__main__":
    show(measure())
