"""Lays a case's truth on the rows of a table."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from pacore.base.errors import InputError
from pacore.data.case import Case
from pacore.data.rows import Estimates, Labels, Rows
from pacore.engine.files import label_file
from pacore.engine.flow import Flow
from pacore.engine.store import Store
from pacore.reading.truth import ordered_classes


def classes_of(cases: Iterable[Case], store: Store) -> tuple[str, ...]:
    """Every class that these cases name."""
    names: list[str] = []
    for case in cases:
        with suppress(InputError):  # It is reported when that case is applied.
            marked = label_file(case, "truth", store)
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


def true_labels(flow: Flow, rows: Rows) -> Labels | None:
    """The pixel truth where there is one, or else the case's label."""
    plan = flow.plan
    marked = label_file(plan.case, "truth", plan.store)
    if marked is None or rows.shape is None:
        return case_labels(plan.case, rows)
    whole = (plan.scan.shape[2], plan.scan.shape[3]) if plan.in_strips else rows.shape
    picture = marked.draw(flow.block, whole, rows.grid)
    return Labels(values=rows.take(picture), classes=marked.classes, rows=rows)
