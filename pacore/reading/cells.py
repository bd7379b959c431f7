"""What one cell of a table holds: a heading, a number however it is spelled, or text."""

import re
import unicodedata

import attrs

from pacore.base.errors import InputError

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?%?", re.IGNORECASE)
_PLAIN = re.compile(r"-?\d+(\.\d+)?([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}((,\d{3}){2,}|(,\d{3})+\.\d+)")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def column_key(heading: str) -> str:
    """The spelling by which headings are matched: `Pixel (mm)` is `pixel_mm`."""
    return re.sub(r"[\s\-()\[\]（）]+", "_", heading.strip().lower()).strip("_")


@attrs.frozen
class Row:
    """One row of a table. Its errors name the file and the line."""

    where: str
    #: The trimmed text under each column's key.
    cells: dict[str, str]
    #: The mark that may group thousands in this file, and so leaves 1,250 or 1.250 in doubt.
    grouping: str = ","
    #: For a column whose heading has another unit than its key: what converts its numbers.
    factors: dict[str, float] = attrs.field(factory=dict)
    #: Its number as a spreadsheet shows it.
    line: int = 0

    def number(self, column: str) -> float:
        """The cell as a number: `0.6`, `0,6` and `60%` are all the same."""
        return self.parse(column, self.cells[column])

    def parse(self, column: str, text: str) -> float:
        """`text`, which is the cell or a part of it, as a number."""
        if self.grouping != "." and column not in self.factors and _PLAIN.fullmatch(text):
            return float(text)  # Nearly every cell of a large table.
        bare = _bare(text)
        if not _NUMBER.fullmatch(bare):
            raise self._mistake(column, text, "expected a number such as 0.6")
        if (doubt := _THOUSANDS.fullmatch(bare)) and doubt[1] == self.grouping:
            decimal = bare.translate(str.maketrans(".,", ",."))
            either = f"{decimal} or {bare.replace(self.grouping, '')}"
            raise self._mistake(column, text, f"which is ambiguous. Write {either}")
        number = float(bare.rstrip("%").replace(",", "."))
        if bare.endswith("%"):
            return number / 100
        return float(f"{number * self.factors[column]:.15g}") if column in self.factors else number

    def _mistake(self, column: str, text: str, advice: str) -> InputError:
        name = f"column {column}" if column.isdigit() else column
        return InputError(f"{self.where}: {name} is {text!r}, {advice}.")


def _bare(text: str) -> str:
    """A number without its typesetting: spaces, a true minus, and commas that must be grouping."""
    bare = re.sub(r"\s", "", unicodedata.normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
    return bare.replace(",", "") if _GROUPED.fullmatch(bare) else bare


def is_number(text: str) -> bool:
    return _NUMBER.fullmatch(_bare(text)) is not None


def clean(cell: object) -> str:
    text = "" if cell is None else str(cell).strip()
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")
    return unguarded(text.strip("\ufeff\u200b"))


def unguarded(text: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from running it."""
    return text[1:] if text[:1] == "'" and text[1:].startswith(_FORMULA_STARTS) else text


def guarded(value: object) -> object:
    """As it is written to a CSV, so that text stays text: a spreadsheet will not run `=1+1`."""
    if isinstance(value, str) and value.startswith(_FORMULA_STARTS) and not is_number(value):
        return "'" + value
    return "" if value != value else value  # NaN
