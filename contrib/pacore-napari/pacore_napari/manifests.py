"""Changes cells of a CSV manifest, and leaves every other byte of it as it is."""

import codecs
import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

import pacore
from pacore_napari.files import replace


def enter(manifest: Path, row: int | None, cells: Mapping[str, str]) -> None:
    """Set these cells of a row, counted from 0, or add a row. Missing columns are added too."""
    if not manifest.exists():
        replace(
            manifest, lambda path: pacore.write_table(path, list(cells), [list(cells.values())])
        )
        return
    if manifest.suffix.lower() in (".xlsx", ".xlsm"):
        listed = " and ".join(f"{text!r} under {column}" for column, text in cells.items())
        raise pacore.InputError(
            f"{manifest}: a workbook is not edited, since its formulas and charts could suffer. "
            f"Enter {listed} yourself, or save it as CSV and open that."
        )
    with pacore.collecting_notes():
        table = pacore.read_table(manifest, required=["file"])
    content = manifest.read_bytes()
    encoding = _encoding(content)
    records = _records(content.decode(encoding, "surrogateescape"), table.delimiter)
    header = records[table.header_line - 1]
    if row is None:
        last = table.rows[-1].line if table.rows else table.header_line
        records[last - 1][-1] = records[last - 1][-1] or header[-1] or "\n"
        records.insert(last, record := [*[""] * (len(header) - 1), records[last - 1][-1]])
    else:
        record = records[table.rows[row].line - 1]
    for column, text in cells.items():
        keys = [_bare(cell) for cell in header[:-1]]
        if column not in keys:
            width = len(header)
            for each in (r for r in records[table.header_line - 1 :] if len(r) == width):
                if any(each[:-1]) or each is record:
                    each.insert(-1, column if each is header else "")
        place = [*keys, column].index(column)
        record[-1:-1] = [""] * (place + 2 - len(record))
        record[place] = _quoted(text, table.delimiter)
    text = "".join(table.delimiter.join(each[:-1]) + each[-1] for each in records)
    try:
        content = text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        raise pacore.InputError(f"{manifest}: cannot hold {cells}. Save it as UTF-8.") from None
    replace(manifest, lambda path: path.write_bytes(content))


def _encoding(content: bytes) -> str:
    marks = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    is_utf8 = content.decode(errors="ignore").encode() == content
    return marks.get(content[:2], "utf-8" if is_utf8 else "cp1252")


def _records(text: str, delimiter: str) -> list[list[str]]:
    """Each record's cells as they were typed, and then its line's ending."""
    mark = re.escape(delimiter)
    cell = re.compile(rf'((?:\ufeff? *"(?:[^"]|"")*")?[^{mark}\r\n]*)({mark}|\r\n|\r|\n|\Z)')
    records: list[list[str]] = []
    record: list[str] = []
    for found in cell.finditer(text):
        if found[0] or record:
            record.append(found[1])
            if found[2] != delimiter:
                records.append([*record, found[2]])
                record = []
    return records


def _bare(cell: str) -> str:
    return cell.strip('\ufeff "').lower()


def _quoted(text: str, delimiter: str) -> str:
    """A spreadsheet is not to take a file's name for a formula."""
    line = io.StringIO()
    cell = f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
    csv.writer(line, delimiter=delimiter, lineterminator="\n").writerow([cell, ""])
    return line.getvalue()[:-2]
