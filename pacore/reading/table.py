"""Text files and tables, as people and their spreadsheets save them.

`csv.Sniffer` does not choose the delimiter: it takes decimal commas for one, and gives up on a
title above the header.
"""

import csv
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import attrs

from pacore.base.errors import InputError, located
from pacore.base.notes import note
from pacore.reading.units import converts, factor, is_unit, split_unit

MAX_TEXT_BYTES = 64_000_000
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_DELIMITERS = (",", ";", "\t", "|")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_NO_NUMBER = re.compile(r"nan?|-?inf(inity)?|n/a|#[a-z/0]+[!?]?", re.IGNORECASE)
_DIGITS = re.compile(r"(?<![\w-])-?\d")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}((,\d{3}){2,}|(,\d{3})+\.\d+)")
#: What a spreadsheet calls the row that it adds at the end.
_SUMMARIES = ("total", "totals", "grand_total", "sum", "average")
_HEADER_ROWS = 50
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def read_text(path: Path) -> str:
    """A file's text, whether it was saved as UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    text = UnicodeDammit(_read_bytes(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(
            f"{path}: holds binary data, where text was expected. Check that it is the right file. "
            "Save a spreadsheet as CSV or .xlsx, with that suffix."
        )
    return io.StringIO(text, newline=None).read()


def _read_bytes(path: Path) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_TEXT_BYTES:
            raise InputError(
                f"{path}: holds {size / 1e6:,.0f} MB, and the limit for text and tables is "
                f"{MAX_TEXT_BYTES / 1e6:.0f} MB. Check that it is the right file, or split it."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def column_key(heading: str) -> str:
    """The spelling by which headings are matched: `Pixel (mm)` is `pixel_mm`."""
    return re.sub(r"[\s\-()\[\]（）]+", "_", heading.strip().lower()).strip("_")


@attrs.frozen
class Row:
    """One row of a table. Its errors name the file and the line."""

    where: str
    #: The trimmed text under each column's key.
    cells: dict[str, str]
    #: Whether the file may write 1.5 as 1,5 without doubt, as one with semicolons does.
    decimal_comma: bool = False
    #: For a column whose heading has another unit than its key: what converts its numbers.
    factors: dict[str, float] = attrs.field(factory=dict)
    #: Its number as a spreadsheet shows it.
    line: int = 0

    def number(self, column: str) -> float:
        """The cell as a number: `0.6`, `0,6` and `60%` are all the same."""
        return self.parse(column, self.cells[column])

    def parse(self, column: str, text: str) -> float:
        """`text`, which is the cell or a part of it, as a number."""
        bare = _bare(text)
        if not _NUMBER.fullmatch(bare):
            raise InputError(f"{self.where}: {column} is {text!r}, expected a number such as 0.6.")
        if _THOUSANDS.fullmatch(bare) and not self.decimal_comma:
            raise InputError(
                f"{self.where}: {column} is {text!r}, which is ambiguous. "
                f"Write {bare.replace(',', '.')} or {bare.replace(',', '')}."
            )
        number = float(bare.rstrip("%").replace(",", "."))
        if bare.endswith("%"):
            return number / 100
        return float(f"{number * self.factors[column]:.15g}") if column in self.factors else number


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
        if not (converts(stated, unit) or heading.endswith((")", "]", "）"))):
            return heading, 1  # A word of the name, as in `ICG 10 uM`.
        with located(f"column {heading!r}"):
            return name or heading, factor(stated, unit)


def _bare(text: str) -> str:
    """A number without its typesetting: spaces, a true minus, and commas that must be grouping."""
    bare = re.sub(r"\s", "", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
    return bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(_bare(text)) is not None


def read_table(
    path: TableSource,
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
    delimiter, lines = _lines(path, otherwise or required)
    if otherwise and _header_index(lines, otherwise) is not None:
        required = otherwise
    elif otherwise:
        delimiter, lines = _lines(path, required)
    start = 0 if isinstance(path, Cells) and not required else _header_index(lines, required)
    if start is None and required:
        found = [_key(cell, required) for cell in max((cells for _, cells in lines[:5]), key=len)]
        missing = next(column for column in required if column not in found)
        raise InputError(
            f"{path}: has no column {missing!r}; its header must name {', '.join(required)}. "
            f"It has: {', '.join(found)}."
        )
    header = lines[start][1] if start is not None else [str(i + 1) for i in range(len(lines[0][1]))]
    wanted = (*required, *optional)
    keys, factors = [_key(heading, wanted) for heading in header], {}
    for key, heading in zip(keys, header, strict=True):
        if key != column_key(heading):
            with located(f"{path}, column {heading!r}"):
                factors[key] = factor(split_unit(heading)[1], split_unit(key)[1] or "1")
    if repeated := next((key for key in keys if key and keys.count(key) > 1), None):
        raise InputError(f"{path}: has two columns called {repeated!r}. Rename or remove one.")

    rows = []
    for number, cells in _without_summary(path, keys, lines[0 if start is None else start + 1 :]):
        where = f"{path}, row {number}"
        if any(cells[len(keys) :]):
            raise InputError(
                f"{where}: has {len(cells)} cells under {len(keys)} headings. "
                f"Put quotes around a cell that holds {delimiter!r}."
            )
        if cells != header:
            padded = zip(keys, cells + [""] * len(keys), strict=False)
            named = {key: cell for key, cell in padded if key}
            rows.append(Row(where, named, delimiter == ";", factors, number))
    headings = {key: heading for key, heading in zip(keys, header, strict=True) if key}
    return Table(headings, rows, delimiter, 0 if start is None else lines[start][0])


_Lines = list[tuple[int, list[str]]]


def _lines(path: TableSource, required: Sequence[str]) -> tuple[str, _Lines]:
    """The delimiter, and the rows."""
    if isinstance(path, Cells):
        delimiter, lines = ",", [(n - 2, cells) for n, cells in _cleaned(path.rows)]  # As iloc.
    elif path.suffix.lower() in (".xlsx", ".xlsm"):
        delimiter, lines = ",", _sheet_lines(path)
    else:
        text = read_text(path)
        delimiter = max(_DELIMITERS, key=lambda each: _fitness(text[:20_000], each, required))
        try:
            lines = _csv_lines(text, delimiter)
        except csv.Error as error:
            raise InputError(f"{path}: is not a table ({error}). Save it as CSV.") from None
    if not lines:
        raise InputError(f"{path}: is empty. Add a header and at least one row.")
    return delimiter, lines


def _with_units(lines: _Lines) -> _Lines:
    """A row of units under the header becomes part of its headings."""
    for index, ((number, names), (_, cells)) in enumerate(pairwise(lines[:_HEADER_ROWS])):
        units = [cell.strip("()[]") for cell in cells]
        if len(units) == len(names) > 1 and all(names) and all(map(is_unit, filter(None, units))):
            # A heading that has a unit already can only repeat it.
            headings = [
                name if not unit or split_unit(name)[1] == unit else f"{name} ({unit})"
                for name, unit in zip(names, units, strict=True)
            ]
            return [*lines[:index], (number, headings), *lines[index + 2 :]]
    return lines


def _key(heading: str, wanted: Sequence[str]) -> str:
    """The heading's own key, or the wanted one that it names in another unit."""
    key = column_key(heading)
    if key in wanted or not wanted or is_number(heading):
        return key
    name, unit = split_unit(heading)
    if unit is None:
        return key
    fitting = (
        one for one in wanted if split_unit(one)[1] and split_unit(one)[0] == column_key(name)
    )
    return next(fitting, key)


def _without_summary(path: TableSource, keys: list[str], lines: _Lines) -> _Lines:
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


def _cleaned(rows: Iterable[Iterable[object]]) -> _Lines:
    """The rows that hold something, numbered as a spreadsheet shows them."""
    lines = [(number, [_clean(cell) for cell in row]) for number, row in enumerate(rows, 1)]
    # A comment is a line that starts with # and fills no other column.
    kept = [(n, cells) for n, cells in lines if any(cells[1:]) or "".join(cells).partition("#")[0]]
    return _with_units(kept)


def _clean(cell: object) -> str:
    text = unicodedata.normalize("NFC", "" if cell is None else str(cell))
    return unguarded(text.replace("\N{NO-BREAK SPACE}", " ").strip().strip("\ufeff\u200b"))


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text.startswith("'") and text[1:].startswith(_FORMULA_STARTS) else text


def _csv_lines(text: str, delimiter: str) -> _Lines:
    return _cleaned(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))


def _sheet_lines(path: Path) -> _Lines:
    import openpyxl

    try:
        book = openpyxl.load_workbook(io.BytesIO(_read_bytes(path)), read_only=True, data_only=True)
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path}: is not a whole workbook ({error}). Save it again.") from None
    return _cleaned(book.worksheets[0].iter_rows(values_only=True))


def _fitness(text: str, delimiter: str, required: Sequence[str]) -> tuple[bool, float, bool]:
    """How well a delimiter splits the text. A comma comes last: it may be a decimal mark."""
    lines = _csv_lines(text, delimiter)
    start = _header_index(lines, required)
    widths = [len(cells) for _, cells in lines[start or 0 :]]
    split = sum(width > 1 for width in widths) / max(1, len(widths))
    return bool(required) and start is not None, round(split, 1), delimiter != "," and split > 0


def _header_index(lines: _Lines, required: Sequence[str]) -> int | None:
    for index, (_, cells) in enumerate(lines):
        if required and set(required) <= {_key(cell, required) for cell in cells}:
            return index
        # One bad cell must not turn a row of numbers into the header.
        first, *others = filter(None, cells)
        is_botched = index and others and all(map(is_number, others)) and _DIGITS.search(first)
        if not required and (is_number(first) or _NO_NUMBER.fullmatch(first) or is_botched):
            return index - 1 if index else None
    return None if required else 0


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV in which text stays text: a spreadsheet will not run `=1+1`."""

    def cell(value: object) -> object:
        if isinstance(value, str) and value.startswith(_FORMULA_STARTS) and not is_number(value):
            return "'" + value
        return "" if value != value else value  # NaN

    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([cell(value) for value in row] for row in (header, *rows))
