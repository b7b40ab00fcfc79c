"""Tables with a column of labels, such as pulse words or channels, which is read letter by letter.

Their rows are no steps, so no clock is looked for and none is mended.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import xarray as xr

from physrc.core.errors import PhysrcError
from physrc.core.formatting import format_list
from physrc.core.patterns import match
from physrc.core.units import split_unit
from physrc.io.channel import Channel, channels_of
from physrc.io.formats import COMPRESSED, TEXT, WORKBOOK, NotThisFormat, readers_for
from physrc.io.readers.text.delimited import named_columns
from physrc.io.readers.text.layout import NoNumbers, find_layout
from physrc.io.readers.text.text_file import Text
from physrc.io.readers.text.time_columns import Column, distinct_names
from physrc.io.reading import OVERFLOW, blaming, is_dataframe, read_channels


@dataclass(frozen=True)
class LabelledTable:
    """The rows that have a label. `text` holds the other columns that are no numbers."""

    path: Path
    name: str
    labels: pl.Series
    pool: list[Channel]
    text: list[Column]
    unlabelled: int  # rows that hold numbers and no label


def read_labelled(source: Path | Any, label: str) -> list[LabelledTable]:
    """Each table of a file or a DataFrame that has a column called `label`. A workbook may hold several."""
    path = Path("the DataFrame") if is_dataframe(source) else source
    with blaming(path):
        tables = read_columns_as_text(source, label)
    arrays: list[Channel] = []
    if tables is None:
        pool = channels_of(read_channels(path))
        vectors = [Column(c.name, c.units, pl.Series(c.start(c.length))) for c in pool if not c.is_array]
        if clock := next((c for c in pool if c.time is not None), None):
            vectors.append(Column("time", "s", pl.Series(clock.time)))
        tables, arrays = {path.stem: vectors}, [channel for channel in pool if channel.is_array]
    found = []
    for name, columns in tables.items():
        names = distinct_names([column.name or f"column_{place}" for place, column in enumerate(columns, 1)])
        if len(chosen := match(label, names)) > 1:
            raise PhysrcError(f"In {path}, {label!r} could be {format_list(chosen)}. Name one column.")
        if chosen:
            named = [Column(own, c.units, c.cells) for own, c in zip(names, columns, strict=True)]
            found.append(_take_apart(path, name, named, chosen[0], arrays))
    if not found:
        every = format_list([column.name for columns in tables.values() for column in columns], 20)
        raise PhysrcError(f"{path} has no column called {label!r}. Its columns are {every}.")
    return found


def spell_words(labels: pl.Series) -> pl.Series:
    """Pulse words without what people write around their bits, as in 0b0101, '0101 and [0, 1, 0, 1]."""
    return labels.str.replace("^0?b", "").str.replace_all(r"""[\s,_'"()\[\]]""", "")


def read_columns_as_text(source: Path | Any, label: str) -> dict[str, list[Column]] | None:
    """Each table's columns, with the letters of the one called `label`. None for a format of arrays."""
    from physrc.io.readers import compressed, dataframes, excel

    if is_dataframe(source):
        return {"DataFrame": list(map(_typed_column, dataframes.list_columns(source)))}
    if source.suffix.lower() in (".parquet", ".pq"):
        return {source.stem: list(map(_typed_column, pl.read_parquet(source.read_bytes())))}
    readers = readers_for(source)
    texts = {source.stem: Text(source)} if TEXT in readers else None
    if source.suffix.lower() in COMPRESSED:
        texts = dict([compressed.unpack(source)])
    elif WORKBOOK in readers:
        try:
            texts = {name: text for name, text, _ in excel.read_sheets(source)}
        except NotThisFormat:
            if texts is None:
                raise
    if texts is None:
        return None
    tables = {}
    for name, text in texts.items():
        try:
            tables[name] = named_columns(text, find_layout(text.head()), as_text=label)
        except PhysrcError as error:
            # Only a sheet that mentions the column can be the table.
            if len(texts) == 1:
                raise
            if not isinstance(error, NoNumbers) and label.casefold() in text.whole().casefold():
                raise PhysrcError(f"in the sheet {name!r}, {error}") from error
    return tables


def _typed_column(cells: pl.Series) -> Column:
    if cells.dtype in (pl.Datetime, pl.Duration):
        return Column(cells.name, "s", cells.dt.cast_time_unit("ns").to_physical() / 1e9)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return Column(cells.name, split_unit(cells.name)[1], cells.cast(pl.Float64))
    if cells.dtype.is_nested():
        raise PhysrcError(f"the column {cells.name!r} holds lists. Give each of their entries a column.")
    return Column(cells.name, "", cells.cast(pl.String))


def _take_apart(
    path: Path, name: str, columns: list[Column], label: str, arrays: list[Channel]
) -> LabelledTable:
    cells = next(column.cells for column in columns if column.name == label)
    cells = cells if cells.dtype == pl.String else cells.cast(pl.Float64).fill_nan(None).cast(pl.String)
    # A whole number that went through floating point is still that label.
    labels = cells.str.strip_chars().str.replace(r"^(-?\d+)[.,]0+$", "${1}").replace("", None)
    kept = labels.is_not_null()
    others = [column for column in columns if column.name != label and len(column.cells) == len(labels)]
    pool, filled = [], np.zeros(len(labels), bool)
    for column in others:
        if not column.is_text and column.cells.count():
            values = column.values.astype(float)
            values[np.abs(values) > OVERFLOW] = np.nan
            filled |= np.isfinite(values)
            pool.append(Channel(column.name, xr.Variable("time", values[kept], {"units": column.units})))
    if arrays and not kept.all():
        raise PhysrcError(f"{label} has a missing value. Give each row of the arrays its label.")
    pool += [channel for channel in arrays if len(labels) in channel.values.shape]
    text = [Column(c.name, "", c.cells.filter(kept)) for c in others if c.is_text]
    return LabelledTable(path, name, labels.filter(kept).alias(label), pool, text, int(filled[~kept].sum()))
