"""Running independent jobs in local processes or on a dask cluster, to the same numbers."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, Pipe

import loky
from tqdm import tqdm

from physrc.comparison.stack import Row
from physrc.core.errors import PhysrcError, describe_failure, require
from physrc.core.messages import tell
from physrc.core.parallel import SharedContext, single_threaded

CONNECTION_SECONDS = 10

Job = Callable[[], Row]
Deliver = Callable[[str, Row], None]


@contextmanager
def _quiet(name: str, level: int) -> Iterator[None]:
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(level)
    try:
        yield
    finally:
        logger.setLevel(before)


# What load says about one file would be said again about each.
_no_notes = SharedContext(lambda: _quiet("physrc", logging.ERROR))


def run_jobs(jobs: Mapping[str, Job], deliver: Deliver, workers: int | None, scheduler: str | None) -> None:
    """Hand each job's key and row to `deliver` as it ends. A job that fails gives a row with an `error`."""
    if scheduler is not None:
        _on_cluster(jobs, deliver, scheduler)
    elif jobs:
        _locally(jobs, deliver, min(workers or loky.cpu_count(), len(jobs)))


def attempt(job: Job) -> Row:
    """The job's row, or one with an `error`."""
    try:
        with single_threaded(), _no_notes():
            return job()
    except Exception as error:
        return {"error": describe_failure(error)}


def _start_worker(lifeline: Connection) -> None:
    """A worker draws no bars over the sweep's, leaves Ctrl-C to its parent, and never outlives it."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stderr = open(os.devnull, "w")  # noqa: SIM115
    # tqdm's own lock is a semaphore, which a worker that is ended would leave behind.
    tqdm.set_lock(threading.RLock())

    def end_with_parent() -> None:
        # Nothing is ever sent: the wait ends when the system closes the parent's end.
        with suppress(OSError):
            lifeline.poll(None)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _locally(jobs: Mapping[str, Job], deliver: Deliver, workers: int) -> None:
    if workers == 1:
        for key, job in jobs.items():
            deliver(key, attempt(job))
        return
    lifeline, parent_end = Pipe(duplex=False)
    with lifeline, parent_end:
        # loky's processes do not import the user's script again, so it needs no main guard.
        pool = loky.ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(lifeline,))
        try:
            keys = {pool.submit(attempt, job): key for key, job in jobs.items()}
            for future in as_completed(keys):
                deliver(keys[future], future.result())
        except BrokenExecutor as error:
            raise PhysrcError(
                "A worker process died, most likely for lack of memory. "
                "Run the sweep again with fewer workers."
            ) from error
        finally:
            pool.shutdown(kill_workers=True)


def _on_cluster(jobs: Mapping[str, Job], deliver: Deliver, address: str) -> None:
    distributed = require("distributed", "A sweep on a cluster")
    try:
        client = distributed.Client(address, timeout=CONNECTION_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise PhysrcError(
            f"No dask scheduler answers at {address}. Give the address that `dask scheduler` printed."
        ) from error
    # The client would log a traceback for a lost scheduler, which the error below explains.
    with _quiet("distributed.client", logging.CRITICAL), client:
        if not client.nthreads():
            tell(f"The scheduler at {address} has no workers yet. Waiting for one.")
        keys = {client.submit(attempt, job, pure=False): key for key, job in jobs.items()}
        for future in distributed.as_completed(keys, loop=client.loop):
            try:
                row = future.result()
            except distributed.KilledWorker:
                row = {"error": "It ended every worker that tried it, most likely for lack of memory."}
            except Exception as error:
                raise PhysrcError(
                    f"The cluster at {address} failed ({type(error).__name__}). Check that it still runs, "
                    "and that its workers have this version of physrc."
                ) from error
            deliver(keys[future], row)
