"""Arrays that stay in their file until a part of them is asked for."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from xarray.backends import BackendArray
from xarray.core import indexing

from physrc.core.errors import PhysrcError
from physrc.io.readers._in_use import FileInUse
from physrc.io.reading import OVERFLOW, blaming

Slices = tuple[slice, ...]


def lazy(
    path: Path,
    shape: tuple[int, ...],
    dtype: DTypeLike,
    fetch: Callable[[Slices], np.ndarray],
    grows: bool = False,
) -> Any:
    """Data for an xarray variable. `fetch` gets one ascending slice for each axis, and opens the file itself.

    Values come out as floats, with masked values and overflow codes as NaN. A file that has changed is
    refused, unless it `grows`: then `fetch` checks that it still holds the same data.
    """
    stored: Any = indexing.LazilyIndexedArray(_Stored(path, shape, dtype, fetch, grows))
    return indexing.CopyOnWriteArray(stored)


class _Stored(BackendArray):
    def __init__(
        self,
        path: Path,
        shape: tuple[int, ...],
        dtype: DTypeLike,
        fetch: Callable[[Slices], np.ndarray],
        grows: bool,
    ) -> None:
        self.path, self.shape, self.fetch, self.grows = path, shape, fetch, grows
        self.file = FileInUse(path)
        self.dtype = np.dtype(np.float32 if np.dtype(dtype).char in "ef" else np.float64)

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> np.ndarray:
        slices = tuple(
            slice(*part.indices(size)) if isinstance(part, slice) else slice(part % size, part % size + 1, 1)
            for part, size in zip(key, self.shape, strict=True)
        )
        # Another file's states would be taken for the response to this recording's input.
        if not self.grows and self.file.has_changed():
            raise PhysrcError(f"{self.path} has changed since it was loaded. Load it again.")
        with blaming(self.path):
            stored = self.fetch(slices)
        with np.errstate(all="ignore"):
            values = np.ma.filled(np.require(stored, self.dtype, "W"), np.nan)
        if stored.dtype.kind == "f":
            values[(values > OVERFLOW) | (values < -OVERFLOW)] = np.nan
        return values[(*(slice(None) if isinstance(part, slice) else 0 for part in key), ...)]
