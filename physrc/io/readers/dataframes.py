"""A pandas or polars DataFrame, read as the table that it would be in a file."""

from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.io.readers.parquet import read_columns


def read(frame: Any) -> xr.Dataset:
    """The frame's channels."""
    return read_columns(list_columns(frame))


def list_columns(frame: Any) -> list[pl.Series]:
    """A pandas index counts as a first column, since it may hold the times."""
    if not len(frame) or not len(frame.columns):
        raise PhysrcError("it is empty.")
    if isinstance(frame, pl.DataFrame):
        return frame.get_columns()
    columns = [(_name(label), cells) for label, cells in frame.items()]
    # Row labels that only count are pandas' own. With gaps, they tell which rows were dropped.
    if frame.index.nlevels == 1 and not np.array_equal(frame.index, np.arange(len(frame))):
        columns.insert(0, (_name(frame.index.name or "index"), frame.index.to_series()))
    return [_to_polars(name, cells) for name, cells in columns]


def _name(label: object) -> str:
    return "/".join(map(str, label)) if isinstance(label, tuple) else str(label)


def _to_polars(name: str, cells: Any) -> pl.Series:
    """Through NumPy, as polars' own conversion needs pyarrow."""
    cells = cells.infer_objects()
    if cells.dtype.kind == "c":
        raise PhysrcError(f"the column {name!r} holds complex numbers. Give their real and imaginary parts.")
    if cells.dtype.kind in "biuf":
        return pl.Series(
            name, cells.to_numpy(np.float32 if cells.dtype == np.float32 else float, na_value=np.nan)
        )
    if cells.dtype.kind in "mM":
        return pl.Series(name, cells.to_numpy(f"{cells.dtype.kind}8[ns]"))
    return pl.Series(
        name, cells.astype(str).astype(object).where(cells.notna(), None).tolist(), pl.String, strict=False
    )
