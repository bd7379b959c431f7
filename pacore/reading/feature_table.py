"""A table of features, in which each row is a case."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError, suggest
from pacore.base.notes import note
from pacore.data.case import Case
from pacore.data.tables import Features
from pacore.reading.cells import Row, column_key, is_number
from pacore.reading.manifest import NO_VALUE, case_in, tidy_rows, with_distinct_ids
from pacore.reading.settings import TableColumns
from pacore.reading.sheets import TableSource, columns_named, read_lines
from pacore.reading.table import Table, read_table, table_of

_OWN_COLUMNS = ("id", "label", "value", "split", "simulated")
_BLANKS = {"", "-", *NO_VALUE}
_WAVELENGTH = re.compile(r"([1-9]\d{2,4}([.,]\d+)?)\s*(nm)?", re.IGNORECASE)


def read_table_cases(
    path: TableSource, columns: TableColumns, roles: Collection[str]
) -> list[Case]:
    """A case for each row. `roles` are the further columns that are never features."""
    table = _read(path, columns)
    listed = [_column(table, each, path) for each in columns.feature_columns or ()]
    named = {"label": columns.label_column, "value": columns.value_column}
    sources = {}
    for role, column in named.items():
        # A model's new rows need not have the truth.
        if column is not None and (not listed or _key(column) in table.headings):
            sources[role] = _column(table, column, path)
    reserved = {*_OWN_COLUMNS, *sources.values(), *roles}
    for key in reserved.intersection(listed):
        raise InputError(f"{path}: {key} says what a row is, so take it out of feature_columns.")
    keys = listed or _numeric(table, reserved, path)
    features = _features(table, keys, path)
    others = [key for key in table.headings if key not in {*keys, *sources.values()}]

    def described(row: Row) -> Row:
        cells = {key: row.cells[key] for key in others}
        return attrs.evolve(row, cells=cells | {r: row.cells[key] for r, key in sources.items()})

    rows = tidy_rows([described(row) for row in table.rows], path)
    return with_distinct_ids(
        [case_in(row, str(n + 1), features.take(frame=n)) for n, row in enumerate(rows)]
    )


def read_features(path: Path) -> Features:
    """The numeric columns of a companion's table, with a row for each frame or one for all."""
    table = read_table(path)
    return _features(table, _numeric(table, (), path), path)


def _read(path: TableSource, columns: TableColumns) -> Table:
    """Headings may be numbers, so the header is the row that names a column which we expect."""
    stated = (columns.label_column, columns.value_column)
    expected = [[_key(each)] for each in (*stated, "label", "value", "id") if each is not None]
    expected.append([_key(each) for each in columns.feature_columns or ()])
    # A number that is a column's place could also stand in any row of numbers.
    headers = [keys for keys in expected if any(not k.isdigit() or int(k) > 99 for k in keys)]
    delimiter, lines = read_lines(path, *headers)
    return table_of(path, delimiter, lines, columns_named(lines, headers))


def _key(column: str | float) -> str:
    return column_key(column if isinstance(column, str) else f"{column:g}")


def _column(table: Table, column: str | float, path: TableSource) -> str:
    keys, key = list(table.headings), _key(column)
    for candidate in (key, f"{key}_nm", key.removesuffix("_nm")):
        if candidate in keys:
            return candidate
    if isinstance(column, int | float) and column in range(1, len(keys) + 1):
        return keys[int(column) - 1]
    raise InputError(f"{path}: has no column {column!r}. {suggest(key, keys[:50])}")


def _is_blank(text: str) -> bool:
    return text.lower() in _BLANKS


def _numeric(table: Table, reserved: Collection[str], path: TableSource) -> list[str]:
    """A column is numeric if most of its cells are, so that a slip in one is found, not dropped."""
    keys = []
    for key in (key for key in table.headings if key not in reserved):
        cells = [text for row in table.rows if not _is_blank(text := row.cells[key])]
        sample = cells[:: 1 + len(cells) // 50]
        if len(cells) > 2 and any(_counts(cells, start) for start in (0, 1)):
            note(
                f"{path}: the column {table.headings[key]!r} only counts rows, so it is no feature."
            )
        elif 2 * sum(map(is_number, sample)) > len(sample):
            keys.append(key)
    if not keys:
        raise InputError(f"{path}: has no column of numbers to take as features. Add some.")
    return keys


def _counts(cells: Sequence[str], start: int) -> bool:
    return all(text == str(number) for number, text in enumerate(cells, start))


def _features(table: Table, keys: Sequence[str], path: TableSource) -> Features:
    values = [
        [np.nan if _is_blank(row.cells[key]) else row.number(key) for key in keys]
        for row in table.rows
    ]
    if not values:
        raise InputError(f"{path}: has a header but no rows. Add one for each case.")
    names = [table.headings[key] for key in keys]
    return Features(values=values, names=names, wavelengths_nm=_wavelengths(names))


def _wavelengths(headings: Sequence[str]) -> Array | None:
    matches = [_WAVELENGTH.fullmatch(heading) for heading in headings]
    return np.array([float(m[1].replace(",", ".")) for m in matches if m]) if all(matches) else None
