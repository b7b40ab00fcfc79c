"""Kill a run at random moments, 200 times over, and resume it each time. It needs fork."""

import os
import random
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO
from unittest import mock

import numpy as np
import xarray as xr
from timing import Row, show
from tqdm import tqdm

import physrc
from physrc.acquisition.run import Acquisition
from physrc.acquisition.writer import Block, StreamWriter

KILLS, KILLS_A_FILE, BLOCK = 200, 20, 100
BLOCK_BYTES = 16 * BLOCK
# The direct ESN keeps a run writing for most of its time, and the source meter goes through a socket.
SOURCES = ({"driver": "esn", "nodes": 1}, {"driver": "keithley_2450", "address": "simulated"})


def measure() -> Iterator[Row]:
    chance = random.Random(0)
    lost = blocks = in_writing = 0
    with tempfile.TemporaryDirectory() as folder:
        for kill in range(KILLS):
            number = kill // KILLS_A_FILE
            path = Path(folder, f"{number}.nc")
            rig = {
                "source": SOURCES[number % 2],
                # Without replays, an input that comes twice is a block that was stored twice.
                "stimulus": {"range": [-1, 1], "rate": 1000, "block": BLOCK, "washout": 5, "replay": False},
                "limits": {"voltage": 1, "current": 1e-3, "ramp": 0},
            }
            if not path.exists():
                physrc.acquire(rig, path, steps=BLOCK)
            before = rows_of(physrc.load(path))
            acknowledged = killed_run(rig, path, chance)
            after = physrc.load(path)
            lost += not rows_of(after).startswith(before + acknowledged)
            assert len(np.unique(after.input)) == after.sizes["time"]
            blocks += len(acknowledged) // BLOCK_BYTES
            with xr.open_dataset(path) as file:
                in_writing += 16 * file.sizes["time"] > len(before + acknowledged)
    work = f"{KILLS} kills at random times ({in_writing} with a block half stored), each resumed"
    yield work, f"{lost} lost any of {blocks:,} acknowledged blocks"


def rows_of(recording: xr.Dataset) -> bytes:
    return np.column_stack([recording.input, recording.states]).tobytes()


def killed_run(rig: dict[str, Any], path: Path, chance: random.Random) -> bytes:
    """The rows that a run acknowledged before it was killed."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with open(writing, "wb", buffering=0) as pipe:
                record(rig, path, pipe)
        finally:
            os._exit(1)
    os.close(writing)
    with open(reading, "rb") as pipe:
        # One in five dies while it starts, and the rest some blocks later, however long those take here.
        first, patience = b"", 0.05
        if chance.random() > 0.2:
            first, began = pipe.read(BLOCK_BYTES), time.perf_counter()
            first += pipe.read(BLOCK_BYTES)
            patience = 3 * (time.perf_counter() - began) + 0.01
        time.sleep(chance.uniform(0, patience))
        os.kill(child, signal.SIGKILL)
        assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the run did not resume"
        return first + pipe.read()


def record(rig: dict[str, Any], path: Path, pipe: BinaryIO) -> None:
    """Each block goes down the pipe, from memory, the moment that the writer has acknowledged it."""
    # tqdm's own lock is shared with the parent, and a kill could leave it held.
    tqdm.set_lock(threading.RLock())
    append = StreamWriter.append

    def acknowledging(writer: StreamWriter, block: Block) -> None:
        append(writer, block)
        pipe.write(np.column_stack([block.input, block.states[:, 0]]).tobytes())

    with (
        mock.patch.object(StreamWriter, "append", acknowledging),
        Acquisition(rig, path, steps=10**8, resume=True) as run,
    ):
        run.wait()


if __name__ == "__main__":
    show(measure())
