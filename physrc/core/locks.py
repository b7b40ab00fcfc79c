"""The lock that gives a file one writer at a time. The system frees it when its process ends."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from physrc.core.errors import PhysrcError

if TYPE_CHECKING:
    from filelock import BaseFileLock

_held: set[Claim] = set()


class Claim:
    """The right to write a file, until it is released. Any thread may release it."""

    def __init__(self, path: Path, lock: BaseFileLock) -> None:
        self._scratch, self._lock = scratch_of(path), lock
        _held.add(self)

    def release(self) -> None:
        if self not in _held:
            return
        _held.discard(self)
        # Removed while still locked, so that neither can be the next writer's. On Windows, which
        # removes no open file, filelock removes its own.
        for leftover in (self._scratch, self._lock.lock_file):
            with suppress(OSError):
                os.unlink(leftover)
        self._lock.release()


def claim_file(path: Path) -> Claim:
    """Become the file's one writer. This also proves that its folder can be written in."""
    lock = _lock_of(path)
    try:
        # Someone who only watches holds it for a moment.
        lock.acquire(timeout=0.3)
    except TimeoutError:
        raise PhysrcError(f"Another run is writing {path}. Stop it first, or choose another name.") from None
    except OSError as error:
        raise PhysrcError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    return Claim(path, lock)


def is_being_written(path: Path) -> bool:
    lock = _lock_of(path)
    try:
        if os.path.exists(lock.lock_file):
            lock.acquire(blocking=False)
            lock.release()
    except OSError as error:
        return isinstance(error, TimeoutError)
    return False


def release_claims() -> None:
    """Remove every lock and half-written file of this process, before it exits without unwinding."""
    for claim in list(_held):
        claim.release()


def scratch_of(path: Path) -> Path:
    """Where the file's writer prepares it. In a private folder it would get that folder's permissions."""
    return _beside(path, "part")


def _lock_of(path: Path) -> BaseFileLock:
    from filelock import FileLock

    return FileLock(_beside(path, "lock"), thread_local=False)


def _beside(path: Path, suffix: str) -> Path:
    target = Path(os.path.realpath(path))
    return target.with_name(f".{target.name}.{suffix}")
