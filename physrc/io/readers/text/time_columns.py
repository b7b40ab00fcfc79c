"""From a table's columns to channels on their time bases."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.io.channel import Channel, as_dataset
from physrc.io.names import SECONDS_IN, is_clock, seconds_in

_DATE = r"(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)"
_TIME_OF_DAY = r"(?<hour>\d\d?):(?<minute>\d\d)(?:[:'](?<second>\d\d(?:[.,]\d+)?))?"
DAY = 86_400


@dataclass(frozen=True)
class Column:
    name: str
    units: str
    cells: pl.Series

    @property
    def is_text(self) -> bool:
        return self.cells.dtype == pl.String

    @property
    def values(self) -> np.ndarray:
        return self.cells.to_numpy(writable=True)


def to_channels(columns: Sequence[Column], time: np.ndarray | None = None) -> xr.Dataset:
    """The columns of numbers, along the table's own clock unless `time` is given."""
    columns = [
        column if column.name else replace(column, name=f"column_{position}")
        for position, column in enumerate(columns, 1)
        if column.name or column.cells.count()
    ]
    numeric = [column for column in columns if not column.is_text]
    text = [column for column in columns if column.is_text]
    clocks = [column for column in numeric if time is None and _keeps_time(column, column is columns[0])]
    if len(clocks) > 1 and len({clock.name for clock in clocks}) == 1 and clocks[0] is numeric[0]:
        channels = list(_each_on_its_clock(numeric))
    else:
        if clocks and len(numeric) > 1:
            numeric = [column for column in numeric if column is not clocks[0]]
            time = _in_seconds(clocks[0])
        elif time is None:
            read = (clock_from_text(column.cells) for column in text)
            time = next((_unrounded(clock) for clock in read if clock is not None), None)
        channels = _on_one_clock(numeric, time)
    names = _distinct([channel.name for channel in channels])
    dataset = as_dataset([replace(channel, name=name) for channel, name in zip(channels, names, strict=True)])
    return dataset.assign_attrs(text_columns="\n".join(column.name for column in text)) if text else dataset


def clock_from_text(cells: pl.Series) -> np.ndarray | None:
    """Seconds from times of day. Only a date that starts with its year is read: 01/02 could be either."""
    if not cells.head(5).str.contains(_TIME_OF_DAY).all() or cells.head(5).str.contains("(?i)[ap]m$").any():
        return None
    parts = cells.str.extract_groups(f"(?:{_DATE}[ T_]+)?{_TIME_OF_DAY}").struct.unnest()
    year, month, day, hour, minute, second = (
        parts.select(pl.all().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).to_numpy().T
    )
    seconds = 3600 * hour + 60 * minute + np.nan_to_num(second)
    if not np.isfinite(seconds).all():
        return None
    if not np.isfinite(year).all():
        return np.unwrap(seconds, period=DAY)
    months = ((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    return seconds + DAY * (months.astype("datetime64[D]").astype(np.int64) + day - 1)


def filled_length(cells: pl.Series) -> int:
    """The length of a column without the empty cells that pad its end."""
    return cells.is_not_null().arg_true()[-1] + 1 if cells.count() else 0


def _keeps_time(column: Column, leads: bool) -> bool:
    """A column called T may be a temperature, but then it does not run one way."""
    if not (is_clock(column.name) or (leads and column.units in SECONDS_IN)):
        return False
    changes = column.cells.head(100_000).drop_nulls().drop_nans().diff()
    rises, falls = sorted([(changes > 0).sum(), (changes < 0).sum()], reverse=True)
    return seconds_in(column.units) is not None and rises > 0 and falls <= rises / 10


def _each_on_its_clock(columns: list[Column]) -> Iterable[Channel]:
    time = np.empty(0)
    for column in columns:
        if column.name == columns[0].name:
            length = filled_length(column.cells)
            time = _in_seconds(replace(column, cells=column.cells.head(length))) if length else time
        else:
            yield from _on_one_clock([replace(column, cells=column.cells.head(len(time)))], time)


def _on_one_clock(columns: list[Column], time: np.ndarray | None) -> list[Channel]:
    """The columns share one block of memory, so that neighbours can become states without a copy."""
    frame = pl.DataFrame({str(position): column.cells for position, column in enumerate(columns)})
    block = frame.to_numpy(order="fortran", writable=True)
    return [
        Channel(
            column.name, xr.Variable("time", values, {"units": column.units} if column.units else {}), time
        )
        for column, values in zip(columns, block.T, strict=True)
    ]


def _in_seconds(clock: Column) -> np.ndarray:
    time = clock.values
    time *= seconds_in(clock.units) or 1.0
    if not (known := np.isfinite(time)).all():
        rows = np.flatnonzero(known)
        if len(rows) < 2:
            raise PhysrcError(f"the column {clock.name!r} holds no times.")
        trend = np.arange(len(time)) * np.median(np.diff(time[rows]) / np.diff(rows))
        time = trend + np.interp(np.arange(len(time)), rows, (time - trend)[rows])
    return _unrounded(time)


def _unrounded(time: np.ndarray) -> np.ndarray:
    """The even clock behind times that were rounded until they repeat."""
    if len(time) < 3 or not (time[1:] == time[:-1]).any():
        return time
    changes, rows = np.diff(time), np.arange(len(time))
    if changes.min() < 0 or not changes.any():
        return time
    # Rounding to so many digits is finest near zero, so those rows count most.
    distinct, which = np.unique(time, return_inverse=True)
    grain = np.gradient(distinct)[which]
    even = np.polyval(np.polyfit(rows, time - time[0], 1, w=1 / grain), rows) + time[0]
    return even if np.abs(even - time).max() <= changes.max() else time


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct
