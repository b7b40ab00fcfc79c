"""Scoring the built-in tasks, on long records and on wide ones."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from physrc import recording, score_tasks, simulate


def scored(made: xr.Dataset) -> tuple[str, str, str]:
    start = time.perf_counter()
    count = score_tasks(made).sizes["target"]
    seconds = time.perf_counter() - start
    tracemalloc.start()
    score_tasks(made)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    work = f"`score_tasks`, {count} tasks on {made.sizes['node']:,} nodes × {made.sizes['time']:,} steps"
    return work, f"{seconds:.2f} s, {peak / 1e6:.0f} MB beyond the recording", ""


def camera(steps: int, pixels: int) -> xr.Dataset:
    """A small network, seen by many noisy pixels."""
    made, random = simulate(30, steps), np.random.default_rng(0)
    frames = made.states.values @ random.normal(size=(30, pixels)) + random.normal(0, 0.1, (steps, pixels))
    return recording(frames, made.input.values)


def measure() -> Iterator[tuple[str, str, str]]:
    for steps in (10_000, 100_000, 1_000_000):
        yield scored(simulate(50, steps))
    yield scored(camera(10_000, 1_000))
    yield scored(camera(500, 2_000))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "run.nc")
        simulate().to_netcdf(path)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "physrc", "tasks", path], check=True, capture_output=True)
        yield "`physrc tasks`, 50 nodes × 10,000 steps", f"{time.perf_counter() - start:.2f} s", ""


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
