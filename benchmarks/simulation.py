"""Simulated networks, alone and in ensembles, beside reservoirpy (the `bench` dependency group)."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from physrc import ESN, simulate
from physrc.core.errors import require
from physrc.simulation.esn import run_together
from physrc.simulation.simulations import simulate_many


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """Processor time on one thread, which other work on the machine disturbs least."""
    with threadpool_limits(1):
        start = time.process_time()
        answer = work(*arguments, **options)
        return time.process_time() - start, answer


def draw_settings(count: int) -> list[dict[str, Any]]:
    names = ("spectral_radius", "input_scaling", "bias_scaling", "leak_rate", "sparsity")
    draws = np.random.default_rng(0).uniform(0.1, 0.9, (count, len(names)))
    return [dict(zip(names, draw, strict=True), seed=seed) for seed, draw in enumerate(draws)]


def against_reservoirpy(steps: int) -> tuple[str, str, str]:
    """Both step the same 100 networks and keep all their states. Each is given the best of three runs."""
    reservoir = require("reservoirpy.nodes", "This benchmark", "reservoirpy").Reservoir
    drive = np.random.default_rng(1).uniform(-1, 1, (steps, 1))
    networks = [ESN(nodes=50, **own) for own in draw_settings(100)]
    peers = [reservoir(W=n.weights, Win=n.input_weights, bias=n.bias, lr=n.leak_rate) for n in networks]
    ours = theirs = np.inf
    for _ in range(3):
        seconds, states = timed(run_together, networks, drive)
        peer_seconds, peer_states = timed(lambda: [peer.run(drive) for peer in peers])
        assert all(map(np.allclose, states, peer_states))
        del states, peer_states
        ours, theirs = min(ours, seconds), min(theirs, peer_seconds)
    measured = f"{ours:.2f} s; reservoirpy {theirs:.2f} s ({theirs / ours:.1f}×)"
    return f"100 ESNs of 50 nodes × {steps:,} steps", measured, "5× reservoirpy"


def measure() -> Iterator[tuple[str, str, str]]:
    yield against_reservoirpy(2_000)
    yield against_reservoirpy(10_000)
    seconds, _ = timed(lambda: list(simulate_many(draw_settings(300), nodes=14, steps=3_000)))
    yield "300 noisy recordings of 14 nodes × 3,000 steps", f"{seconds:.2f} s", ""
    for nodes, steps in ((50, 10_000), (50, 1_000_000), (1_000, 10_000)):
        seconds, _ = timed(simulate, nodes, steps)
        yield f"`simulate`, {nodes:,} nodes × {steps:,} steps", f"{seconds:.2f} s", ""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "physrc", "simulate", "-o", "run.nc"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        yield "`physrc simulate -o run.nc`", f"{time.perf_counter() - start:.2f} s", ""


if __name__ == "__main__":
    for row in measure():
        print(*row, sep=" | ")
