"""A lock that keeps two runs off one instrument. The system frees it when its process ends."""

import hashlib
import os
import sys
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from pyvisa import rname

from physrc.core.errors import PhysrcError

# Not the temporary folder: two terminals may each have their own, and both runs would then get the lock.
INSTRUMENT_LOCKS = Path.home() / ".physrc" if sys.platform == "win32" else Path("/tmp")


def claim_instrument(address: str) -> BaseFileLock:
    """A second run would take the first one's output for a forgotten one, and switch it off."""
    # In its full form, an address has one spelling.
    return _claim(rname.to_canonical_name(address).upper(), address)


def claim_module(path: Path) -> BaseFileLock:
    """A rig's module stands for the instruments that it opens."""
    return _claim(ascii(str(path.resolve())), f"the instruments of {path}")


def _claim(key: str, what: str) -> BaseFileLock:
    user = "" if sys.platform == "win32" else os.getuid()
    name = hashlib.sha256(f"{user} {key}".encode()).hexdigest()[:16]
    lock = FileLock(INSTRUMENT_LOCKS / f"physrc-{name}.lock", thread_local=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise PhysrcError(f"Another run is using {what}. Stop it first.") from None
    except OSError as error:
        raise PhysrcError(
            f"Cannot write in {INSTRUMENT_LOCKS}: {error.strerror}. Check that folder."
        ) from error
    return lock
