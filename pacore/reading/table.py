"""Tables with a header, as people and their spreadsheets save them."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path

import attrs

from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.reading.cells import Row, column_key, guarded, is_number
from pacore.reading.sheets import (
    Cells,
    Lines,
    TableSource,
    columns_named,
    header_index,
    key_among,
    read_lines,
)
from pacore.reading.units import factor, split_unit, unit_factor

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
#: What a spreadsheet calls the row that it adds at the end.
_SUMMARIES = ("total", "totals", "grand_total", "sum", "average")


@attrs.frozen
class Table:
    """The rows under a header."""

    #: Each column's key, with its heading as typed. Without a header, the keys are "1", "2", ...
    headings: dict[str, str]
    rows: list[Row]
    #: How the file is laid out, for a program that edits it. 0 stands for no header.
    delimiter: str = ","
    header_line: int = 0

    def name_and_factor(self, column: str, unit: str) -> tuple[str, float]:
        """A heading without its unit, and what converts that column to `unit`, such as "1/cm".

        "1" is a plain number. A heading that states no unit is taken to be in `unit`.
        """
        name, stated = split_unit(heading := self.headings[column])
        if not (unit_factor(stated, unit) or heading.endswith((")", "]", "）"))):
            return heading, 1  # A word of the name, as in `ICG 10 uM`.
        with located(f"column {heading!r}"):
            return name or heading, factor(stated, unit)


def read_table(
    path: str | TableSource,
    required: Sequence[str] = (),
    optional: Sequence[str] = (),
    *,
    otherwise: Sequence[str] = (),
) -> Table:
    """A CSV or .xlsx file. Titles, comments, a total and blank rows and columns are passed over.

    The header is the first row with the `required` columns, or else the last row of text above
    the numbers. A `required` or `optional` column such as `x_mm` may be headed `x (cm)`, and its
    numbers are then converted. A table of another shape may have the columns `otherwise` instead.
    """
    path = path if isinstance(path, Cells) else Path(path)
    delimiter, lines = read_lines(path, otherwise, required)
    required = columns_named(lines, [otherwise]) or required
    return table_of(path, delimiter, lines, required, optional)


def table_of(
    path: TableSource,
    delimiter: str,
    lines: Lines,
    required: Sequence[str],
    optional: Sequence[str] = (),
) -> Table:
    start = 0 if isinstance(path, Cells) and not required else header_index(lines, required)
    if start is None and required:
        found = [
            key_among(cell, required) for cell in max((cells for _, cells in lines[:5]), key=len)
        ]
        missing = next(column for column in required if column not in found)
        raise InputError(
            f"{path}: has no column {missing!r}; its header must name {', '.join(required)}. "
            f"It has: {', '.join(found)}."
        )
    if start is None:
        width = max(place for place, cell in enumerate(lines[0][1], 1) if cell)
        header, body = [str(place + 1) for place in range(width)], lines
    else:  # Tables that were pasted together repeat their header.
        header = lines[start][1]
        body = [line for line in lines[start + 1 :] if line[1] != header]
    wanted = (*required, *optional)
    keys, factors = [key_among(heading, wanted) for heading in header], {}
    for key, heading in zip(keys, header, strict=True):
        if key != column_key(heading):
            with located(f"{path}, column {heading!r}"):
                factors[key] = factor(split_unit(heading)[1], split_unit(key)[1] or "1")
    if repeated := next((key for key in keys if key and keys.count(key) > 1), None):
        raise InputError(f"{path}: has two columns called {repeated!r}. Rename or remove one.")

    rows, grouping = [], _grouping(delimiter, body)
    for number, cells in _without_summary(path, keys, body):
        where = f"{path}, row {number}"
        if any(cells[len(keys) :]):
            raise InputError(
                f"{where}: has {len(cells)} cells under {len(keys)} headings. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        named = dict(zip(keys, cells + [""] * len(keys), strict=False))
        named.pop("", None)
        rows.append(Row(where, named, grouping, factors, number))
    headings = {key: heading for key, heading in zip(keys, header, strict=True) if key}
    return Table(headings, rows, delimiter, 0 if start is None else lines[start][0])


def _grouping(delimiter: str, lines: Lines) -> str:
    """Between semicolons a comma is a decimal mark. Where one is, a point may group thousands."""
    if delimiter != ";":
        return ","
    return "." if any("," in cell and is_number(cell) for _, row in lines for cell in row) else ""


def _without_summary(path: TableSource, keys: list[str], lines: Lines) -> Lines:
    """A last row of numbers that is called a total or an average is left out."""
    if len(lines) < 2:
        return lines
    *above, (number, cells) = lines
    first, *others = filter(None, cells)
    word = column_key(first.rstrip(":"))
    if word not in _SUMMARIES or not all(map(is_number, others)):
        return lines
    # Unlike a total, `average` is also a fine name for a class, in a column of such names.
    place = cells.index(first)
    names = [row[place] for _, row in above if row[place:]]
    if (
        word == "average"
        and keys[place : place + 1] != ["file"]
        and any(name and not is_number(name) for name in names)
    ):
        raise InputError(
            f"{path}, row {number}: {first!r} may sum up the other rows, or be one of them. "
            "Delete the row, or move it above another one to keep it."
        )
    note(f"{path}, row {number}: {first!r} sums up the other rows, and was left out.")
    return above


def write_table(path: str | Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV in which text stays text: a spreadsheet will not run `=1+1`."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(guarded, row) for row in (header, *rows))
