"""Locks that keep two runs off one file or one instrument. The system frees them when their process ends."""

import hashlib
import os
import tempfile
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from physrc.core.errors import PhysrcError


def claim_file(path: Path) -> BaseFileLock:
    return _claimed(_lock_of(path), f"Another run is writing {path}. Stop it first, or choose another name.")


def claim_instrument(address: str) -> BaseFileLock:
    """A second run would take the first one's output for a forgotten one, and switch it off."""
    name = hashlib.sha256(f"{Path.home()} {address.upper()}".encode()).hexdigest()[:16]
    lock = FileLock(Path(tempfile.gettempdir(), f"physrc-{name}.lock"), thread_local=False)
    return _claimed(lock, f"Another run is using {address}. Stop it first.")


def is_being_written(path: Path) -> bool:
    lock = _lock_of(path)
    try:
        if os.path.exists(lock.lock_file):
            lock.acquire(blocking=False)
            lock.release()
    except OSError as error:
        return isinstance(error, Timeout)
    return False


def _lock_of(path: Path) -> BaseFileLock:
    target = path.resolve()
    return FileLock(target.with_name(f".{target.name}.lock"), thread_local=False)


def _claimed(lock: BaseFileLock, refusal: str) -> BaseFileLock:
    try:
        # Someone who only watches holds it for a moment.
        lock.acquire(timeout=0.3)
    except Timeout:
        raise PhysrcError(refusal) from None
    except OSError as error:
        folder = Path(lock.lock_file).parent
        raise PhysrcError(f"Cannot write in {folder}: {error.strerror}. Check that folder.") from error
    return lock
