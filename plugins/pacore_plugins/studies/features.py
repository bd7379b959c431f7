"""The measured features of each case, as a table for other programs."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pacore import Case, Features, note, offer_files, write_table

if TYPE_CHECKING:
    from pacore import Result


@offer_files("features")
def features(result: "Result", folder: Path) -> None:
    """features.csv: a row for each frame, with its case's cells of the manifest."""
    method, rows = result.methods[0], list[dict[str, object]]()
    for case in (case for case in method.cases if case.id in method.predicted):
        for frame, measured in enumerate(_by_frame(result, case)):
            rows.append({"id": case.id, "frame": frame, **case.row, **measured})
    header = list(dict.fromkeys(name for row in rows for name in row))
    write_table(folder / "features.csv", header, ([*map(row.get, header)] for row in rows))


def _by_frame(result: "Result", case: Case) -> Iterator[dict[str, float]]:
    """The features of the first step that gives any."""
    streams = result.streams(result.methods[0], case).values()
    for part in next((each for each in streams if each.type is Features), ()):
        table: Features = part.output
        if table.rows.shape is not None:
            note("features.csv holds no features of single pixels. Set save = true on their step.")
            return
        for row in table.values.tolist():
            yield {name: float(f"{v:.7g}") for name, v in zip(table.names, row, strict=True)}
