"""The measured features of each case, as a table for other programs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pacore import Features, InputError, offer_files, write_table

if TYPE_CHECKING:
    from pacore import Result


@offer_files("features")
def features(result: "Result", folder: Path) -> None:
    """features.csv: a row for each frame, with its case's cells of the manifest."""
    method, rows = result.methods[0], list[dict[str, object]]()
    for case in (case for case in method.cases if case.id in method.predicted):
        blocks = map(_by_frame, result.every_block(method, case))
        for frame, measured in enumerate(row for block in blocks for row in block):
            rows.append({"id": case.id, "frame": frame, **case.row, **measured})
    header = list(dict.fromkeys(name for row in rows for name in row))
    write_table(folder / "features.csv", header, ([*map(row.get, header)] for row in rows))


def _by_frame(outputs: Any) -> list[dict[str, float]]:
    """The features as they were first extracted."""
    table = next((each for each in outputs.values() if isinstance(each, Features)), None)
    if table is None or table.rows.shape is not None:
        raise InputError(
            "features.csv needs a step that gives one row of features for each frame, as "
            '`radiomics` does. Remove "features" from files in [report].'
        )
    rounded = ((float(f"{value:.7g}") for value in row) for row in table.values.tolist())
    return [dict(zip(table.names, row, strict=True)) for row in rounded]
