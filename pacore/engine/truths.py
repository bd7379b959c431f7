"""Lays a case's truth on an output, as the type that a stage or a metric asks for."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import attrs
import numpy as np

from pacore.base.errors import InputError
from pacore.data.case import REFERENCE, Case
from pacore.data.image import Image, Mask
from pacore.data.names import ordered_classes
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Labels
from pacore.engine import marks
from pacore.engine.cache import Cache
from pacore.engine.outputs import Outputs
from pacore.pipeline.wiring import file_slot


def classes_of(cases: Iterable[Case], cache: Cache) -> tuple[str, ...]:
    """Every class that these cases name."""
    names: list[str] = []
    for case in cases:
        with suppress(InputError):  # It is reported when that case is applied.
            marked = cache.files.marks(case)
            names += marked.classes if marked else [case.label] if case.label else []
    return ordered_classes(names)


def case_labels(case: Case, rows: Rows) -> Labels | None:
    if case.label is None:
        return None
    return Labels(values=np.ones(len(rows), np.uint8), classes=[case.label], rows=rows)


def case_values(case: Case, rows: Rows) -> Estimates | None:
    if case.value is None:
        return None
    return Estimates(values=np.full((len(rows), 1), case.value), names=["value"], rows=rows)


def case_truth(case: Case, kind: type | None) -> Labels | Estimates | None:
    """The label or the value of the whole case as one row, for an output of that type."""
    if kind not in (Labels, Estimates):
        return None
    return (case_labels if kind is Labels else case_values)(case, Rows(frames=1))


def true_labels(outputs: Outputs, rows: Rows, slot: str | None = None) -> Labels | None:
    """The pixel truth where there is one, or else the case's label.

    The rows are those of the output `slot`, which is the scored step unless it is named.
    """
    plan = outputs.plan
    if plan.case.truth is None or rows.shape is None:
        return case_labels(plan.case, rows)
    drawn = marks.draw(plan, "truth", outputs.block, slot or plan.scored, rows.shape, rows.grid)
    return Labels(values=rows.take(drawn[0][: rows.frames]), classes=drawn[1], rows=rows)


def truth_as(kind: type, outputs: Outputs, slot: str) -> Any:
    """The truth for the output of `slot`, as an `Image`, `Mask`, `Labels` or `Estimates`; or none.

    Labels and estimates lie on a table's own rows. For an image they lie on every pixel if the case
    has pixel truth, and else there is one for each frame.
    """
    case, output = outputs.plan.case, outputs.computed(slot).value
    if kind is Image:
        return _reference(outputs, slot) if REFERENCE in case.companions else None
    rows: Rows | None = getattr(output, "rows", None)
    if isinstance(output, Image | Mask) and case.truth is not None:
        shape = output.sizes["z"], output.sizes["x"]
        rows = Rows(frames=len(output.values), shape=shape, grid=output.grid)
    rows = Rows(frames=len(output.values)) if rows is None else rows
    if kind is not Mask:
        return true_labels(outputs, rows, slot) if kind is Labels else case_values(case, rows)
    if case.truth is None or rows.shape is None:
        return None
    labels = true_labels(outputs, attrs.evolve(rows, pixels=None), slot)
    positive = outputs.plan.pipeline.evaluate.positive
    return labels and labels.marked(None if positive is None else str(positive))


def _reference(outputs: Outputs, slot: str) -> Image:
    reference: Image = outputs.beside(file_slot(REFERENCE), slot)
    if reference.sizes["frame"] == 1:
        return reference.take(frame=np.zeros(outputs.computed(slot).value.sizes["frame"], int))
    return reference
