"""Spreading independent pieces of array work over the threads that BLAS was allowed."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

# Each thread holds its own buffers, so memory would otherwise grow with the machine.
MAX_THREADS = 8


class _Loan:
    """BLAS's threads, lent to physrc. The limit is process-wide, so the last borrower gives them back."""

    def __init__(self) -> None:
        self._lock, self._restore = threading.Lock(), ExitStack()
        self._borrowers = self._threads = 0

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self._lock:
            if not self._borrowers:
                self._threads = min((library["num_threads"] for library in _blas().info()), default=1)
                self._restore.enter_context(_blas().limit(limits=1))
                # Freeing one large block makes glibc keep smaller ones for reuse, which saves page faults.
                np.empty(30 * 2**20, np.uint8)
            self._borrowers += 1
        try:
            yield min(self._threads, MAX_THREADS)
        finally:
            with self._lock:
                self._borrowers -= 1
                if not self._borrowers:
                    self._restore.close()


# Idle BLAS threads spin for a while after each product, and would take the cores from ours.
borrowed_threads = _Loan()
_inside = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def shared_out(numbers: Sequence[int], most: int) -> list[np.ndarray]:
    """Equal parts of at most this size. An even count of them keeps two threads equally busy."""
    count = -(-len(numbers) // most)
    count += count % 2 * (len(numbers) > most / 2)
    return np.array_split(np.asarray(numbers), min(count, len(numbers)))


def in_parallel(work: Callable[[Piece], Answer], pieces: Sequence[Piece]) -> list[Answer]:
    """Like `map`. numpy's elementwise work uses one core, so whole pieces are shared out instead."""
    if len(pieces) > 1 and not vars(_inside):
        with borrowed_threads() as threads:
            if threads > 1:
                pool = ThreadPoolExecutor(threads, initializer=lambda: vars(_inside).update(worker=True))
                try:
                    return list(pool.map(work, pieces))
                finally:
                    pool.shutdown(cancel_futures=True)
    return [work(piece) for piece in pieces]
