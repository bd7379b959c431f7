"""The features of several steps as one table."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from pacore.base.errors import InputError
from pacore.data.rows import Rows
from pacore.data.tables import Features


def side_by_side(tables: Mapping[str, Features]) -> Features:
    """A name that two steps use gets its step's name in front. A row that any lacks is blank."""
    (first_step, first), *others = tables.items()
    for step, table in others:
        if not _same(first.rows, table.rows):
            raise InputError(
                f"the features of {first_step!r} ({len(first.rows):,} rows) and of {step!r} "
                f"({len(table.rows):,} rows) describe different pixels or frames. Give both the "
                "same mask, or choose one with `inputs`."
            )
    uses = Counter(name for table in tables.values() for name in table.names)
    names = [f"{step} {n}" if uses[n] > 1 else n for step, t in tables.items() for n in t.names]
    values = np.hstack([table.values for table in tables.values()])
    values = values.astype(np.result_type(values, np.float32), copy=False)
    values[~np.logical_and.reduce([table.usable() for table in tables.values()])] = np.nan
    signatures = [table.signature for table in tables.values() if table.signature is not None]
    signature = np.hstack(signatures) if signatures else None
    return Features(values=values, names=names, rows=first.rows, signature=signature)


def _same(rows: Rows, other: Rows) -> bool:
    if (rows.frames, rows.shape, len(rows)) != (other.frames, other.shape, len(other)):
        return False
    return rows.pixels is None or other.pixels is None or np.array_equal(rows.pixels, other.pixels)
