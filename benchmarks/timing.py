"""Clocks and memory gauges that the benchmarks share."""

import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

Row = tuple[str, str]  # the work, and what was measured

NANOWIRE = sorted((Path(__file__).parents[2] / "shared" / "data" / "nanowire").glob("011_*"))
NANOWIRE_ROLES = ("--input", "8_V[V]", "--nodes", "*_V[V]", "--exclude", "17_V[V]")

# A child's peak memory starts at its parent's, so a small go-between launches the command.
GAUGE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{in_seconds(self.seconds)}, {self.megabytes:,.0f} MB"


def in_seconds(seconds: float) -> str:
    return f"{seconds:.{2 if seconds < 1 else 1 if seconds < 100 else 0}f} s"


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    answer = work(*arguments, **options)
    return time.perf_counter() - start, answer


def seconds(work: Callable[..., Any], *arguments: Any, **options: Any) -> str:
    return in_seconds(timed(work, *arguments, **options)[0])


def command(*arguments: object, folder: Path | str | None = None) -> Cost:
    """Run `physrc` as a user would, start-up included."""
    words = [sys.executable, "-c", GAUGE, sys.executable, "-m", "physrc", *map(str, arguments)]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Cost(*map(float, done.stdout.split()))


def show(rows: Iterable[Row]) -> None:
    for row in rows:
        print(" | ".join(row), flush=True)
