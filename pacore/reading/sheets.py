"""Splits a CSV or .xlsx file into rows of cells, and finds the header among them.

`csv.Sniffer` does not choose the delimiter: it takes decimal commas for one, and gives up on a
title above the header.
"""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from itertools import compress, pairwise
from pathlib import Path
from typing import Any, TypeAlias

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.reading.cells import clean, column_key, is_number
from pacore.reading.text import read_bytes, read_text
from pacore.reading.units import is_unit, split_unit, unit_factor

_DELIMITERS = (",", ";", "\t", "|")
_FORMULA_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")
_NO_NUMBER = re.compile(rf"nan?|-?inf(inity)?|n/a|{_FORMULA_ERROR.pattern}", re.IGNORECASE)
_DIGITS = re.compile(r"(?<![\w-])-?\d")
_HEADER_ROWS = 200
_HEAD_LETTERS = 20_000


@attrs.frozen(eq=False)
class Cells:
    """A table that is in memory, in place of a file. Its first row is the header."""

    name: str
    rows: Sequence[Sequence[object]]
    #: The folder that its paths are relative to.
    parent = Path()

    def __str__(self) -> str:
        return self.name


TableSource: TypeAlias = Path | Cells


#: Each row with its number.
Lines: TypeAlias = list[tuple[int, list[str]]]


def read_lines(path: TableSource, *headers: Sequence[str]) -> tuple[str, Lines]:
    """The delimiter, and the rows. The header is expected to name one of these sets of columns."""
    if isinstance(path, Cells):
        delimiter, lines = ",", [(n - 2, cells) for n, cells in _cleaned(path.rows)]  # As iloc.
    elif path.suffix.lower() in (".xlsx", ".xlsm"):
        delimiter, lines = ",", _sheet_lines(path)
    else:
        text = read_text(path)
        delimiter = _delimiter(text, headers)
        try:
            lines = _csv_lines(text, delimiter)
        except csv.Error as error:
            raise InputError(f"{path}: is not a table ({error}). Save it as CSV.") from None
    if not lines:
        raise InputError(f"{path}: is empty. Add a header and at least one row.")
    return delimiter, lines


def read_columns(path: str | Path) -> tuple[list[list[str]], Callable[[], Array]]:
    """An instrument's long CSV: its rows of text, and a reader of its numbers as `[row, column]`.

    The text stands above the numbers, or in columns of its own to their left. The numbers come far
    more quickly than from `read_table`.
    """
    text = read_text(path)
    delimiter = _delimiter(text, ())
    lines = _csv_lines(text[:_HEAD_LETTERS].rpartition("\n")[0] or text[:_HEAD_LETTERS], delimiter)
    left = next(n for n, cell in enumerate(lines[-1][1]) if cell) if lines else 0
    first = next((n for n, (_, row) in enumerate(lines) if any(map(is_number, row[left:][:1]))), 0)
    beside = [cells[:left] for _, cells in lines[first:] if any(cells[:left])]

    def numbers() -> Array:
        number, cells = lines[first]
        rows = (text if delimiter == "," else text.replace(",", ".")).split("\n")[number - 1 :]
        blank = f" {delimiter}"
        try:
            return np.loadtxt(
                [row for row in rows if row.strip(blank)],
                delimiter=delimiter,
                usecols=range(left, max(n for n, cell in enumerate(cells, 1) if cell)),
                quotechar='"',
                ndmin=2,
            )
        except ValueError as error:
            raise InputError(
                f"{path}: is cut off, or holds more than numbers from row {number} on "
                f"({str(error).rstrip('.')} of those). Export it again."
            ) from None

    return [cells for _, cells in lines[:first]] + beside, numbers


def _delimiter(text: str, headers: Sequence[Sequence[str]]) -> str:
    head = text[:_HEAD_LETTERS]
    rivals = [each for each in _DELIMITERS if each in head or each == ","]
    return max(rivals, key=lambda each: _fitness(head, each, headers)) if rivals[1:] else ","


def _with_units(lines: Lines) -> Lines:
    """A row of units under the header becomes part of its headings. A dash stands for none."""
    for index, ((number, names), (_, cells)) in enumerate(pairwise(lines[:_HEADER_ROWS])):
        units = [cell.strip("()[]").lstrip("-–") for cell in cells]
        if len(units) == len(names) > 1 and all(names) and all(map(is_unit, filter(None, units))):
            # A heading that has a unit already can only repeat it.
            headings = [
                name
                if not unit or unit_factor(split_unit(name)[1], unit) == 1
                else f"{name} ({unit})"
                for name, unit in zip(names, units, strict=True)
            ]
            return [*lines[:index], (number, headings), *lines[index + 2 :]]
    return lines


def key_among(heading: str, wanted: Sequence[str]) -> str:
    """The heading's own key, or the wanted one that it names in another unit."""
    key = column_key(heading)
    if key in wanted or not wanted or is_number(heading):
        return key
    name, unit = split_unit(heading)
    if unit is None:
        return key
    measured = (one for one in wanted if split_unit(one)[1])
    return next((one for one in measured if column_key(name) in (one, split_unit(one)[0])), key)


def _cleaned(rows: Iterable[Iterable[object]]) -> Lines:
    """The rows that hold something, numbered as a spreadsheet shows them."""
    lines = [(number, list(map(clean, row))) for number, row in enumerate(rows, 1)]
    return _with_units([(n, cells) for n, cells in lines if any(cells) and not _is_comment(cells)])


def _is_comment(cells: list[str]) -> bool:
    """It starts with # and fills no other column. A formula's error, such as #REF!, is none."""
    return cells[0][:1] == "#" and not any(cells[1:]) and not _FORMULA_ERROR.fullmatch(cells[0])


def _csv_lines(text: str, delimiter: str) -> Lines:
    return _cleaned(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))


def _sheet_lines(path: Path) -> Lines:
    import openpyxl

    def cells(*, data_only: bool) -> list[Any]:
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only)
        return list(book.worksheets[0].iter_rows())

    data = read_bytes(path)
    try:
        rows = cells(data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path}: is not a whole workbook ({error}). Save it again.") from None
    # A formula that gave empty text has the type of text.
    unset = [cell.value is None and cell.data_type == "n" for row in rows for cell in row]
    written = (cell for row in cells(data_only=False) for cell in row) if any(unset) else ()
    for cell in compress(written, unset):
        if cell.data_type == "f":
            raise InputError(
                f"{path}: the formula in {cell.coordinate} has never been computed. Open the file "
                "in a spreadsheet, and save it."
            )
    return _cleaned([cell.value for cell in row] for row in rows)


def _fitness(
    text: str, delimiter: str, headers: Sequence[Sequence[str]]
) -> tuple[bool, float, bool]:
    """How well a delimiter splits the text. A comma comes last: it may be a decimal mark."""
    lines = _csv_lines(text, delimiter)
    required = columns_named(lines, headers)
    widths = [len(cells) for _, cells in lines[header_index(lines, required) or 0 :]]
    split = sum(width > 1 for width in widths) / max(1, len(widths))
    return bool(required), round(split, 1), delimiter != "," and split > 0


def columns_named(lines: Lines, headers: Iterable[Sequence[str]]) -> Sequence[str]:
    """The first of these sets of columns that some row names; else none."""
    return next((one for one in headers if one and header_index(lines, one) is not None), ())


def header_index(lines: Lines, required: Sequence[str]) -> int | None:
    for index, (_, cells) in enumerate(lines[:_HEADER_ROWS]):
        if required and set(required) <= {key_among(cell, required) for cell in cells}:
            return index
        # One bad cell must not turn a row of numbers into the header.
        first, *others = filter(None, cells)
        is_botched = index and others and all(map(is_number, others)) and _DIGITS.search(first)
        if not required and (is_number(first) or _NO_NUMBER.fullmatch(first) or is_botched):
            return index - 1 if index else None
    # Each row starts with text. A title fills only one cell.
    wide = (index for index, (_, cells) in enumerate(lines) if sum(map(bool, cells)) > 1)
    return None if required else next(wide, 0)
