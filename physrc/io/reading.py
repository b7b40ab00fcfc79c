"""Any supported file as named channels."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.writing import PathLike
from physrc.io.formats import FRAMES, NotThisFormat, import_reader, readers_for

# Instruments write 9.9e37 for an overflow and 9.91e37 for "not a number".
OVERFLOW = 9e37


def read_channels(path: PathLike, **frame_options: Any) -> xr.Dataset:
    """Read any supported file: one variable for each channel, in physical units.

    A channel's units are in its attributes. Where the file has a time base, `time` holds it in seconds;
    channels on other clocks lie along `time_2`, `time_3` and so on. Overflow codes become NaN.

    Parameters
    ----------
    path
        A file, or a folder of images.
    **frame_options
        For camera frames: `crop`, `binning` and `dark`.
    """
    path = Path(path).expanduser()
    check_readable(path)
    with blaming(path):
        readers = readers_for(path)
        if frame_options and FRAMES not in readers:
            raise PhysrcError("it holds no camera frames, so it takes no region, binning or dark frame.")
        reasons = []
        for reader in readers:
            try:
                channels = import_reader(reader)(path, **frame_options)
            except NotThisFormat as reason:
                reasons.append(str(reason))
            else:
                _blank_overflows(channels)
                return channels.assign_attrs(source=str(path))
        raise PhysrcError(" Or: ".join(reasons))


def check_readable(path: Path) -> None:
    if not path.exists():
        raise PhysrcError(f"There is no file {path}. Check its name and its folder.")
    if not path.is_dir() and not path.is_file():
        raise PhysrcError(f"{path} is a pipe or a device. Save what it gives to a file first.")
    if path.is_file() and not path.stat().st_size:
        raise PhysrcError(f"{path} is empty. Save or copy it again.")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Whatever goes wrong inside, in physrc or in a library, becomes one line that names the file."""
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except PhysrcError as error:
        raise PhysrcError(f"Cannot read {path}: {error}") from error
    except (PermissionError, MemoryError) as error:
        cause = "it does not fit in memory" if isinstance(error, MemoryError) else "permission is denied"
        raise PhysrcError(f"Cannot read {path}: {cause}.") from error
    except BaseException as error:  # A library written in Rust panics with one that is no Exception.
        detail = (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
        raise PhysrcError(f"Cannot read {path}: it is corrupt or cut short ({detail}).") from error


def _blank_overflows(channels: xr.Dataset) -> None:
    """A lazy variable's reader does this itself, as the values are read."""
    for name in channels.data_vars:
        variable = channels.variables[name]
        if variable._in_memory and variable.size and variable.dtype.kind == "f":
            values = variable.values
            # The quickest pass over the values that neither an overflow code nor a NaN can get through.
            with np.errstate(all="ignore"):
                if not float(np.vdot(values, values)) < OVERFLOW**2:
                    variable.values = np.where(np.abs(values) > OVERFLOW, np.nan, values)
