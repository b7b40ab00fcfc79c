"""Folding a raw trace: time and memory, on sharp edges and on soft ones that need interpolation."""

import logging
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import physrc
from physrc.preparation.stimuli import draw_input, make_mask

SAMPLES_PER_STEP, NODES = 100, 25


def scope(samples: int, soft: bool) -> tuple[np.ndarray, np.ndarray]:
    """A masked drive and a delay-line response to it, on a clock 80 ppm off, as float32."""
    levels = np.outer(draw_input(samples // SAMPLES_PER_STEP + 2), make_mask(NODES)).ravel()
    response = np.tanh(levels + 0.6 * np.roll(levels, NODES + 1) + 0.3)
    lagging = lfilter([0, 0.9], [1, -0.1], response) - response
    trace, drive = np.empty((2, samples), np.float32)
    for first in range(0, samples, 10**6):
        rows = slice(first, min(samples, first + 10**6))
        slot, part = np.divmod(
            (np.arange(rows.start, rows.stop) + 37.3) * NODES / SAMPLES_PER_STEP / 1.00008, 1
        )
        slot = slot.astype(int)
        drive[rows], trace[rows] = levels[slot], response[slot] + soft * lagging[slot] * 0.1**part
    return trace, drive


def measure() -> Iterator[tuple[str, str, str]]:
    logging.getLogger("physrc").setLevel(logging.ERROR)
    fold, options = physrc.fold, {"samples_per_step": SAMPLES_PER_STEP, "virtual_nodes": NODES}
    for samples, soft in ((400_000, True), (50_000_000, False), (50_000_000, True)):
        trace, drive = scope(samples, soft)
        recording = physrc.recording(trace, drive)
        began = time.perf_counter()
        fold(recording, **options)
        work = f"Fold {samples:,} samples, {'soft' if soft else 'sharp'} edges"
        yield work, f"{time.perf_counter() - began:.1f} s", "10 s" if samples > 10**7 else ""
    tracemalloc.start()
    fold(recording, **options)
    peak, size = tracemalloc.get_traced_memory()[1], trace.nbytes + drive.nbytes
    tracemalloc.stop()
    yield f"{work}: peak memory, trace included", f"{1 + peak / size:.2f} × the trace", "2 ×"

    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "trace.npz"), CH1=drive[:4_000_000], CH2=trace[:4_000_000])
        folding = f"--input CH1 --nodes CH2 --samples-per-step {SAMPLES_PER_STEP} --virtual-nodes {NODES}"
        for work, arguments in (
            ("`physrc stimulus`, 4,000 steps", "stimulus -o small.arb"),
            ("`physrc stimulus`, 400,000 steps", "stimulus -o large.arb --steps 400000"),
            ("`physrc analyze`, folding 4,000,000 samples", f"analyze trace.npz {folding}"),
        ):
            began = time.perf_counter()
            command = [sys.executable, "-m", "physrc", *arguments.split()]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            yield work, f"{time.perf_counter() - began:.1f} s", ""


if __name__ == "__main__":
    for row in measure():
        print(*row, sep="\t")
