"""How long files take to become recordings."""

import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import physrc

NODES = 20
SAMPLE = Path(__file__).parents[1] / "sample_data" / "esn.csv"


def write_table(path: Path, megabytes: float, nodes: int = NODES, **style: object) -> None:
    """One block of rows, written again and again."""
    names = ["input", *(f"node_{number}" for number in range(nodes))]
    frame = pl.DataFrame(np.random.default_rng(0).normal(size=(200_000 // len(names), len(names))), names)
    header, _, rows = frame.write_csv(float_precision=8, **style).encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(round(megabytes * 1e6 / len(rows))):
            file.write(rows)


def fastest(*works: Callable[[], object], times: int = 3) -> np.ndarray:
    """The works take turns, so that a busy machine slows them alike."""
    seconds = np.empty((times, len(works)))
    for turn, index in np.ndindex(seconds.shape):
        start = time.perf_counter()
        works[index]()
        seconds[turn, index] = time.perf_counter() - start
    return seconds.min(axis=0)


def inspect(path: Path) -> None:
    subprocess.run([sys.executable, "-m", "physrc", "inspect", path], check=True, capture_output=True)


def measure() -> Iterator[tuple[str, str, str]]:
    logging.getLogger("physrc").setLevel(logging.ERROR)
    yield "load, a CSV of 0.5 MB", f"{fastest(lambda: physrc.load(SAMPLE))[0] * 1000:.0f} ms", ""
    yield "`physrc inspect`, the same", f"{fastest(lambda: inspect(SAMPLE))[0]:.1f} s", ""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.csv")
        for nodes in (NODES, 1):
            write_table(path, 500, nodes)
            ours, bare = fastest(lambda: physrc.load(path), lambda: pl.read_csv(path))
            work = f"load, a CSV of 500 MB in {nodes + 1} columns"
            yield work, f"{ours:.1f} s, {ours / bare:.2f} × a bare polars read", "1.5 ×"
        yield "`physrc inspect`, the same", f"{fastest(lambda: inspect(path), times=1)[0]:.1f} s", ""
        write_table(path, 50, separator=";", decimal_comma=True)
        yield "load, 50 MB with decimal commas", f"{fastest(lambda: physrc.load(path))[0]:.1f} s", ""

        steps = Path(folder, "steps")
        steps.mkdir()
        random = np.random.default_rng(0)
        for step in range(1000):
            spectrum = {"input": np.full(500, random.uniform()), "power": random.normal(size=500)}
            pl.DataFrame(spectrum).write_csv(steps / f"scan_{step}.csv")
        yield (
            "load, 1,000 files of one step each",
            f"{fastest(lambda: physrc.load(steps), times=1)[0]:.1f} s",
            "",
        )


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
