"""Excel and OpenDocument workbooks. Each sheet is read as the table that it would be in a CSV file."""

import csv
import io
from dataclasses import replace
from pathlib import Path

import xarray as xr

from physrc.core.errors import PhysrcError, require
from physrc.io.channel import as_dataset, channels_of
from physrc.io.formats import NotThisFormat
from physrc.io.readers.text.delimited import read_table
from physrc.io.readers.text.layout import NoNumbers
from physrc.io.readers.text.text_file import Text

SIGNATURES = (b"PK", b"\xd0\xcf")


def read(path: Path) -> xr.Dataset:
    with path.open("rb") as file:
        if file.read(2) not in SIGNATURES:
            raise NotThisFormat("it is not a workbook. Save it again as .xlsx or .csv.")
    calamine = require("python_calamine", "Reading a workbook", "python-calamine")
    sheets = {}
    with calamine.CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            try:
                rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                sheets[name] = read_table(_as_text(rows), name)
            except NoNumbers:
                continue
            except PhysrcError as error:
                raise PhysrcError(f"in the sheet {name!r}, {error}") from error
    if not sheets:
        raise PhysrcError("none of its sheets holds a table of numbers.")
    if len(sheets) == 1:
        return sheets.popitem()[1]
    return as_dataset(
        [
            replace(channel, name=f"{name}/{channel.name}")
            for name, sheet in sheets.items()
            for channel in channels_of(sheet)
        ]
    )


def _as_text(rows: list[list[object]]) -> Text:
    """Python writes every digit of a float, so nothing is rounded on the way."""
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [f"{cell:.0f}" if isinstance(cell, float) and cell.is_integer() else cell for cell in row]
        for row in rows
    )
    return Text(text.getvalue().encode("utf-8-sig"))
