"""The names and units of a table's columns, from the rows above its numbers."""

import re
from typing import NamedTuple

from physrc.core.units import is_unit, plain_unit, split_unit
from physrc.io.readers.text.layout import SPACES, Row, TableLayout, is_number


class Header(NamedTuple):
    """A name and a unit for each column. A column with no name has an empty one."""

    names: list[str]
    units: list[str]


def find_header(layout: TableLayout) -> Header:
    """The names and units in the last rows above the table that fit its columns."""
    rows = [_as_names(row, layout) for row in layout.above[-4:] if not row.is_rule]
    fitting = [row for row in rows if _fits(row, layout)]
    # Origin puts a row of comments under the names and their units.
    if len(fitting) > 2 and _only_units(fitting[-2]) and not _only_units(fitting[-1]):
        rows = fitting = fitting[:-1]
    if not fitting:
        return Header([""] * layout.width, [""] * layout.width)
    names, units = fitting[-1], Row(0, [], False)
    if names is not rows[-1] and _holds_units(rows[-1], names, layout):
        units = rows[-1]
    elif len(fitting) > 1 and _holds_units(names, fitting[-2], layout):
        names, units = fitting[-2], names
    elif names is not rows[-1] and not names.comment:
        return Header([""] * layout.width, [""] * layout.width)
    columns = range(max(layout.width, names.width))
    return Header(
        [" ".join(names.cell(column).split()) for column in columns],
        [plain_unit(units.cell(column)) or split_unit(names.cell(column))[1] for column in columns],
    )


def _as_names(row: Row, layout: TableLayout) -> Row:
    cells = row.cells
    if layout.separator == SPACES and len(cells) > layout.width:
        cells = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", " ".join(cells))
    elif row.comment and len(cells) == 1 < layout.width:
        cells = re.split(r"\s*[,;]\s*|\s+", cells[0])
    labels = [row.cells[0] for row in layout.data[:3]]
    if len(cells) == layout.width - 1 == layout.data[0].width - 1 > 1 and labels == ["1", "2", "3"]:
        cells = ["", *cells]  # R gives no name to its column of row numbers.
    return row._replace(cells=cells)


def _fits(row: Row, layout: TableLayout) -> bool:
    """Whether a row has a cell for each column of numbers, as a title or a setting has not."""
    if layout.separator == SPACES:
        return len(row.cells) == layout.width and not row.cells[0].endswith(":")
    named = sum(bool(row.cell(column)) for column in layout.numeric)
    setting = layout.width == 2 and row.width == 2 and is_number(row.cells[1]) and len(row.cells[1]) > 1
    return len(row.cells) > layout.numeric[-1] and 2 * named >= len(layout.numeric) and not setting


def _only_units(row: Row) -> bool:
    return all(is_unit(cell) for cell in row.cells if cell)


def _holds_units(row: Row, names: Row, layout: TableLayout) -> bool:
    cells = [row.cell(column) for column in layout.numeric]
    if not all(names.cell(column) for column in layout.numeric[1:]):
        return False
    if len(set(cells)) < len(cells) or not all(cells[1:]):
        labels = [names.cell(column) for column in layout.numeric]
        if len(set(labels)) == len(labels):
            return True
    # Columns can be called t, V and A, so a row of settings or a lone title above them decides nothing.
    is_setting = names.width == 1 < layout.width or any(is_number(cell) for cell in names.cells[1:2])
    plainly_units = all(cell.isalpha() and len(cell) > 3 for cell in cells)
    return all(is_unit(cell) for cell in cells if cell) and (plainly_units or not is_setting)
