"""Leaves rows unanswered where they are unlike those that a model learned from.

The step that answers holds the test. It is applied to the features as they were extracted, since
later ones, such as principal components, may have dropped what is new.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.notes import note
from pacore.data.tables import Estimates, Features, Labels
from pacore.pipeline.spec import Pipeline
from pacore.pipeline.step import Step
from pacore.pipeline.wiring import Wiring
from pacore.plugin.familiar import Familiar, Unlike
from pacore.plugin.stages import Classifier, Preprocessor
from pacore.plugin.training import RowSample

Answers = TypeVar("Answers", Labels, Estimates)

_ROWS_PER_CLASS = 1000
_REASONS: Mapping[int, str] = {
    Unlike.VALUES: "are unlike any that the model learned from",
    Unlike.BRIGHTNESS: "are much brighter or darker than any that the model learned from (as "
    "background is, or counts that lack a reference)",
    Unlike.SIGNATURE: "seem to come from another instrument than those that the model learned from",
}


def tested_slot(pipeline: Pipeline, wiring: Wiring, name: str) -> str | None:
    """The features to test for a step, if it gives answers that rest on something learned."""
    step = pipeline.step(name)
    answers = wiring.types.get(name) in (Labels, Estimates)
    if step.answer_unknown or not answers or isinstance(step.stage, Preprocessor):
        return None
    learns = False
    while slots := [s for s in wiring.inputs.get(name, {}).values() if wiring.types[s] is Features]:
        learns |= pipeline.step(name).stage.learns
        name = slots[0]
    return name if learns else None


@attrs.define
class KnownRows:
    """A sample of a step's training rows: of those with a truth, if there are any.

    Unmarked pixels are not known, since a training scan may show glass beside its tissue.
    """

    step: Step
    _marked: RowSample = attrs.field(factory=lambda: RowSample(_ROWS_PER_CLASS, by_class=True))
    _unmarked: RowSample = attrs.field(factory=lambda: RowSample(_ROWS_PER_CLASS, by_class=False))
    _groups: dict[str, int] = attrs.field(factory=dict)
    _random: np.random.Generator = attrs.field(factory=lambda: np.random.default_rng(0))
    #: No rows, but the columns of all.
    _columns: Features | None = None

    def add(self, features: Features, truth: Labels | Estimates | None, group: str) -> None:
        classes = np.zeros(len(features.values), np.uint8)
        if truth is not None and len(truth.values) != len(classes):
            return  # A step in between has made other rows.
        if isinstance(self.step.stage, Classifier) and isinstance(truth, Labels):
            classes = truth.values
        elif isinstance(truth, Estimates):
            classes = truth.usable().astype(np.uint8)
        if self._columns is None:
            self._columns = features.select(np.arange(0))
        number = self._groups.setdefault(group, len(self._groups))
        for each in np.flatnonzero(np.bincount(classes.astype(np.intp))):
            if each or not self._marked.rows:
                sample = self._marked if each else self._unmarked
                table = self._some(features, np.flatnonzero(classes == each))
                count = len(table)
                tickets = self._random.random(count)
                sample.add(table, np.full(count, each), np.full(count, number), tickets)

    def _some(self, features: Features, members: Array) -> Array:
        """Usable rows, with their signatures as further columns."""
        if len(members) > 4 * _ROWS_PER_CLASS:
            members = np.sort(self._random.choice(members, 4 * _ROWS_PER_CLASS, replace=False))
        rows = features.select(members)
        columns = [each for each in (rows.values, rows.signature) if each is not None]
        table: Array = np.hstack(columns)[rows.usable()]
        return table

    def familiar(self) -> Familiar | None:
        sample = self._marked if self._marked.rows else self._unmarked
        if self._columns is None or not sample.rows:
            return None
        table, classes, groups, _ = sample.drawn()
        values, signature = np.hsplit(table, [len(self._columns.names)])
        rows = Features(
            values=values,
            names=self._columns.names,
            kind=self._columns.kind,
            signature=signature if signature.size else None,
        )
        ignores_brightness = getattr(self.step.stage, "ignores_brightness", False)
        return Familiar.of(rows, classes, groups, ignores_brightness=ignores_brightness)


def without_unknown(
    step: Step, output: Answers, features: Features, doubtful: Array | None = None
) -> Answers:
    """The output with no answer for unfamiliar rows, of which only the `doubtful` can be."""
    if step.familiar is None or len(output.values) != len(features.values):
        return output
    if doubtful is None or 4 * len(doubtful) > len(features.values):
        verdicts = step.familiar.unlike(features)
        rows = np.flatnonzero(verdicts)
        verdicts = verdicts[rows]
    else:
        verdicts = step.familiar.unlike(features.select(doubtful))
        rows, verdicts = doubtful[verdicts > 0], verdicts[verdicts > 0]
    # Those without an answer are blank, and have been counted as that.
    answered = (
        output.values[rows] > 0 if isinstance(output, Labels) else output.select(rows).usable()
    )
    if not answered.any():
        return output
    _count(step, verdicts[answered], are_pixels=features.rows.shape is not None)
    rows = rows[answered]
    blanked: dict[str, Any]
    if isinstance(output, Labels):
        blanked = {name: _with(getattr(output, name), rows, 0) for name in ("values", "scores")}
    else:
        names = ("values", "low", "high")
        blanked = {name: _with(getattr(output, name), rows, np.nan) for name in names}
    return attrs.evolve(output, **blanked)


def _with(values: Array | None, rows: Array, blank: float) -> Array | None:
    if values is None:
        return None
    changed = values.astype(np.result_type(values, blank))
    changed[rows] = blank
    return changed


def _count(step: Step, verdicts: Array, *, are_pixels: bool) -> None:
    for verdict, count in zip(*np.unique(verdicts, return_counts=True), strict=True):
        text = (
            f"{_REASONS[verdict]}, and get no answer. Train on scans like these, or set "
            f"{step.name}.answer_unknown = true."
        )
        if are_pixels:
            note(text, pixels=count)
        else:
            note(f"Some rows {text}")
