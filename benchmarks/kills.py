"""Kill a run at random moments, 200 times over, and resume it each time. It needs fork."""

import os
import random
import signal
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO
from unittest import mock

import numpy as np
import xarray as xr

import physrc
from physrc.acquisition.runs import Acquisition
from physrc.acquisition.storage import Block, StreamWriter

KILLS, KILLS_A_FILE, BLOCK = 200, 20, 100
# A source meter over a socket. Its short blocks keep the run writing for much of the time.
RIG = {
    "source": {"driver": "keithley_2450", "address": "simulated"},
    "stimulus": {"range": [-1, 1], "rate": 1000, "block": BLOCK, "washout": 5},
    "limits": {"voltage": 1, "current": 1e-3, "ramp": 0},
}


def measure() -> Iterator[tuple[str, str, str]]:
    chance = random.Random(0)
    lost = blocks = 0
    with tempfile.TemporaryDirectory() as folder:
        physrc.acquire(RIG, Path(folder, "warm.nc"), steps=BLOCK)
        for kill in range(KILLS):
            path = Path(folder, f"{kill // KILLS_A_FILE}.nc")
            before = rows_of(physrc.load(path)) if path.exists() else b""
            acknowledged = killed_run(path, chance.uniform(0, 0.1))
            after = physrc.load(path)
            lost += not rows_of(after).startswith(before + acknowledged)
            assert len(np.unique(after.input)) == after.sizes["time"]
            blocks += len(acknowledged) // (16 * BLOCK)
    yield (
        f"{KILLS} kills at random times, each resumed",
        f"{lost} lost any of {blocks:,} acknowledged blocks",
        "0",
    )


def rows_of(recording: xr.Dataset) -> bytes:
    return np.column_stack([recording.input, recording.states]).tobytes()


def killed_run(path: Path, seconds: float) -> bytes:
    """The rows that a run acknowledged before it was killed, so long after its first block."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with open(writing, "wb", buffering=0) as pipe:
                record(path, pipe)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        first = pipe.read(16 * BLOCK)
        time.sleep(seconds)
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the run did not resume"
        return first + pipe.read()


def record(path: Path, pipe: BinaryIO) -> None:
    """Each block goes down the pipe, from memory, the moment that the writer has acknowledged it."""
    append = StreamWriter.append

    def acknowledging(writer: StreamWriter, block: Block) -> None:
        append(writer, block)
        pipe.write(np.column_stack([block.input, block.states[:, 0]]).tobytes())

    with (
        mock.patch.object(StreamWriter, "append", acknowledging),
        Acquisition(RIG, path, steps=10**8, resume=path.exists()) as run,
    ):
        run.wait()


if __name__ == "__main__":
    for row in measure():
        print(*row, sep="  |  ")
