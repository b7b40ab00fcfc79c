"""The one place that hands a path to the netCDF library, which on Windows cannot take every name.

There it reads names in the system's code page, whereas its Python wrapper sends UTF-8.
"""

import ctypes
import errno
import sys
import tempfile
import threading
from pathlib import Path
from typing import Any, Literal

import netCDF4
import numpy as np
import xarray as xr
from xarray.backends import CachingFileManager, NetCDF4DataStore

from physrc.core.errors import PhysrcError
from physrc.core.writing import PathLike

# netCDF-C keeps one unguarded list of its open files, and a run opens its own from a thread.
OPENING = threading.RLock()

_NAME_ENCODING = "mbcs" if sys.platform == "win32" else sys.getfilesystemencoding()
_LONGEST_WINDOWS_PATH = 32_768


def open_netcdf(path: PathLike, mode: Literal["r", "w", "a"] = "r", **options: Any) -> netCDF4.Dataset:
    """`netCDF4.Dataset`, for any path. Close it while holding `OPENING`."""
    path = Path(path).resolve()
    if mode == "w":
        # Only a file that exists has a short name.
        path.touch()
    name = _library_name(path)
    try:
        with OPENING:
            return _File(name, mode, encoding=_NAME_ENCODING, **options)
    except UnicodeDecodeError as error:
        # The wrapper reads the name back as UTF-8 while it words its own error.
        raise OSError(errno.EIO, "netCDF cannot open the file", str(path)) from error


def open_dataset(path: PathLike) -> xr.Dataset:
    """`xarray.open_dataset`, for any path. Nothing is cached, and times stay numbers."""
    manager = CachingFileManager(open_netcdf, Path(path).resolve(), mode="r")  # type: ignore[type-var]
    return xr.open_dataset(NetCDF4DataStore(manager), decode_times=False, cache=False)


def write_dataset(dataset: xr.Dataset, path: PathLike) -> None:
    """`Dataset.to_netcdf`, for any path. It overwrites, so give it a scratch file."""
    texts = {
        name: variable.copy(data=np.vectorize(_storable, otypes=[object])(variable.values))
        for name, variable in dataset.data_vars.items()
        if variable.dtype.kind in "OU"
    }
    attrs = {name: _storable(value) for name, value in dataset.attrs.items()}
    dataset = dataset.assign(texts).assign_attrs(attrs).compute()
    with OPENING, open_netcdf(path, "w") as file:
        dataset.dump_to_store(NetCDF4DataStore(file))


def check_netcdf_name(path: PathLike) -> None:
    """Refuse, before long work, a new file in an existing folder that the library could not be given."""
    path = Path(path).resolve()
    if not _can_encode(str(path)):
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", suffix=path.name) as trial:
            _library_name(Path(trial.name), shown=path)


def _storable(value: Any) -> Any:
    """A file name in another encoding than the system's holds lone surrogates, which netCDF cannot store."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


class _File(netCDF4.Dataset):
    def filepath(self, encoding: str | None = None) -> str:
        return super().filepath(encoding or _NAME_ENCODING)


def _library_name(path: Path, shown: Path | None = None) -> str:
    name = str(path) if str(path).isascii() else _short_name(path)
    if not _can_encode(name):
        raise PhysrcError(
            f"The netCDF library cannot use {shown or path}: some of its letters are not in the system's "
            "code page, and this drive keeps no short names. Use plain letters, or another drive."
        )
    return name


def _short_name(path: Path) -> str:
    """The 8.3 alias that Windows keeps on most drives. Else the name itself."""
    if sys.platform == "win32":
        path.stat()
        alias = ctypes.create_unicode_buffer(_LONGEST_WINDOWS_PATH)
        if ctypes.windll.kernel32.GetShortPathNameW(str(path), alias, len(alias)):
            return alias.value
    return str(path)


def _can_encode(name: str) -> bool:
    try:
        name.encode(_NAME_ENCODING)
    except UnicodeEncodeError:
        return False
    return True
