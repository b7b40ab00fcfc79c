"""Spreading independent pieces of array work over the threads that BLAS was allowed."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

# Each thread holds its own buffers, so memory would otherwise grow with the machine.
MAX_THREADS = 8


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    return min((library["num_threads"] for library in _blas().info()), default=1)


def shared_out(numbers: Sequence[int], most: int) -> list[np.ndarray]:
    """Equal parts of at most this size. An even count of them keeps two threads equally busy."""
    count = -(-len(numbers) // most)
    return np.array_split(
        np.asarray(numbers), min(count + count % 2 * (len(numbers) > most / 2), len(numbers))
    )


def in_parallel(work: Callable[[Piece], Answer], pieces: Sequence[Piece]) -> list[Answer]:
    """Like `map`. numpy's elementwise work uses one core, so whole pieces are shared out instead."""
    allowed = _allowed_threads()
    threads = min(allowed, len(pieces), MAX_THREADS)
    if threads < 2:
        return [work(piece) for piece in pieces]
    with _blas().limit(limits=allowed // threads), ThreadPoolExecutor(threads) as pool:
        try:
            return list(pool.map(work, pieces))
        finally:
            pool.shutdown(cancel_futures=True)
