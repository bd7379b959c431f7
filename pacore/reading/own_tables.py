"""The CSV files of a results folder, as pandas tables."""

from pathlib import Path
from typing import Any

from pacore.base.errors import InputError, suggest
from pacore.reading.cells import unguarded
from pacore.reading.opening import reading

#: Names stay text, even where they look like numbers.
_NAMES = ("id", "method", "setting", "region", "step", "a", "b")


def own_table(out: Path, name: str) -> Any:
    """A `pandas.DataFrame` of `NAME.csv`, in which only an empty cell is missing."""
    import pandas

    paths = {path.stem: path for path in out.glob("*.csv")}
    if (name := name.removesuffix(".csv")) not in paths:
        raise InputError(f"{out}: has no table {name!r}. {suggest(name, paths)}")
    with reading(paths[name]):
        table = pandas.read_csv(
            paths[name], dtype=dict.fromkeys(_NAMES, str), keep_default_na=False, na_values=[""]
        )
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(unguarded, na_action="ignore")
    return table.rename(columns=unguarded)
