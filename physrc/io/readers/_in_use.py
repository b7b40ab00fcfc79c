"""Files that arrays still read from, and what keeps xarray from saving over one.

`to_netcdf` empties its target before it asks an array for values, and tells the array nothing of that target.
The one step that all its engines take first is to make a `CachingFileManager`, so the check is added there.
"""

import functools
import gc
import os
import weakref
from pathlib import Path
from typing import Any

from xarray.backends import CachingFileManager

from physrc.core.errors import PhysrcError
from physrc.core.writing import identity_of


class FileInUse:
    """For as long as an array keeps one of these, xarray does not write to the file."""

    def __init__(self, path: Path) -> None:
        self.__setstate__({"path": path.resolve(), "version": _version_of(path)})

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Copies count too."""
        self.path, self.version = state["path"], state["version"]
        _guard_xarray()
        _in_use[self] = identity_of(self.path)

    def has_changed(self) -> bool:
        return _version_of(self.path) not in (self.version, None)


_in_use: weakref.WeakKeyDictionary[FileInUse, object] = weakref.WeakKeyDictionary()


def _version_of(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


@functools.cache
def _guard_xarray() -> None:
    initialize = CachingFileManager.__init__

    @functools.wraps(initialize)
    def checked(manager: CachingFileManager, opener: Any, *arguments: Any, **options: Any) -> None:
        initialize(manager, opener, *arguments, **options)
        if options.get("mode") in ("w", "a", "r+") and arguments:
            _check_unused(arguments[0])

    CachingFileManager.__init__ = checked  # type: ignore[method-assign,assignment]


def _check_unused(target: object) -> None:
    if not isinstance(target, str | os.PathLike) or identity_of(target) not in _in_use.values():
        return
    # The array may be garbage that only a cycle keeps.
    gc.collect()
    if identity_of(target) in _in_use.values():
        raise PhysrcError(
            f"A recording still reads its states from {target}, so that file is left as it is. "
            "Save under another name, or first call .load() on every recording that came from it."
        )
