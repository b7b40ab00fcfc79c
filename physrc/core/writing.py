"""Writing a file so that a failure loses nothing."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from physrc.core.errors import PhysrcError

PathLike = str | os.PathLike[str]


def check_output(path: PathLike, force: bool) -> None:
    """Refuse a path that cannot be written or would be overwritten. Call it before long work."""
    path = Path(path)
    if path.is_dir():
        raise PhysrcError(f"{path} is a folder. Give the name of a file.")
    if path.exists() and not force:
        raise PhysrcError(f"{path} exists. Choose another name, or add --force (force=True) to replace it.")
    if not path.parent.is_dir():
        raise PhysrcError(f"The folder {path.parent} does not exist. Create it, or choose another.")


@contextmanager
def replacing(path: PathLike, force: bool) -> Iterator[Path]:
    """Yield a scratch path, which becomes `path` only once it is wholly written."""
    check_output(path, force)
    path = Path(path)
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".physrc-") as folder:
            scratch = Path(folder, path.name)
            yield scratch
            scratch.replace(path)
    except OSError as error:
        raise PhysrcError(f"Cannot write {path}: {error.strerror or error}.") from error
