"""Which features mattered: how far the held-out score falls when one of them is shuffled."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.case import Case
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Features, Labels
from pacore.engine.cache import Cache
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.engine.truths import truth_as
from pacore.evaluation.resampling import SEED, bootstrap, tolerant
from pacore.evaluation.samples import Sample, answered, first_quantity, stack
from pacore.evaluation.scores import first_metric
from pacore.pipeline.spec import Pipeline
from pacore.plugin.stages import Stage

_SHUFFLES = 5
#: About so many pixels are shuffled. Every case keeps at least one row.
_MAX_ROWS = 2000
#: The leading features get an interval.
WITH_INTERVAL = 15


@attrs.frozen(kw_only=True)
class Importance:
    """A row of importance.csv."""

    feature: str
    metric: str
    #: By how much the metric gets worse.
    loss: float
    low: float = np.nan
    high: float = np.nan


@attrs.frozen
class _HeldOut:
    """Some of one fold's held-out rows, and the stages that answer them."""

    stages: Sequence[Stage]
    features: Features
    truth: Any
    groups: list[str]

    def answers(self, values: Array) -> Any:
        rows = attrs.evolve(self.features, values=values, rows=Rows(frames=len(values)))
        output: Any = reduce(lambda table, stage: stage(table), self.stages, rows)
        return first_quantity(output) if isinstance(output, Estimates) else output


def importances(
    folds: Sequence[tuple[Pipeline, Sequence[Case]]], groups: Mapping[str, str], cache: Cache
) -> list[Importance]:
    """From each fold's model and held-out cases. The feature that matters most comes first.

    A feature takes the values of other held-out rows, from any fold. The models' test for unknown
    rows is left out, since shuffling makes rows unlike any that were learned from.
    """
    per_case = max(1, _MAX_ROWS // sum(len(cases) for _, cases in folds))
    parts = [p for model, cases in folds if (p := _held_out(model, cases, groups, per_case, cache))]
    if len({part.features.names for part in parts}) != 1:
        raise InputError("the folds do not share their features.")
    values = np.concatenate([part.features.values for part in parts])
    random, count = np.random.default_rng(SEED), len(values)
    donors = np.array([random.permutation(count) for _ in range(_SHUFFLES)]).T.reshape(-1)
    ends = _SHUFFLES * np.cumsum([len(part.groups) for part in parts])[:-1]
    again = np.repeat(np.arange(count), _SHUFFLES)
    truth = stack([part.truth for part in parts]).select(again)
    owners = np.array([group for part in parts for group in part.groups])[again]

    def sample(shuffled: int | None) -> Sample:
        table = values[again]
        if shuffled is not None:
            table[:, shuffled] = values[donors, shuffled]
        answers = [p.answers(rows) for p, rows in zip(parts, np.split(table, ends), strict=True)]
        return Sample.of(answers, [truth], groups=owners)

    plain = sample(None)
    metric, scorer, sign = first_metric(folds[0][0].evaluate, plain)
    scale = sign / (_SHUFFLES if getattr(scorer, "is_count", False) else 1)

    def scores(samples: Sequence[Sample], rows: Array) -> Array:
        return np.array([scale * tolerant(scorer, each.select(rows).pair()) for each in samples])

    def losses(shuffled: Sequence[Sample], rows: Array) -> list[float]:
        return list(scores([plain], rows) - scores(shuffled, rows))

    names, every = parts[0].features.names, np.arange(len(again))
    found = np.array([losses([sample(column)], every)[0] for column in range(len(names))])
    order = np.argsort(-found, kind="stable").tolist()
    leading = [sample(column) for column in order[:WITH_INTERVAL]]
    bounds = dict(zip(order, bootstrap(lambda rows: losses(leading, rows), owners), strict=False))
    return [
        Importance(
            feature=names[column],
            metric=metric,
            loss=float(found[column]),
            **dict(zip(("low", "high"), map(float, bounds.get(column, ())), strict=False)),
        )
        for column in order
    ]


def _held_out(
    model: Pipeline, cases: Sequence[Case], groups: Mapping[str, str], per_case: int, cache: Cache
) -> _HeldOut | None:
    tables, truths, owners = [], [], []
    for case in cases:
        plan = Plan.make(model, case, cache)
        slot, stages = _from_features(plan)
        blocks = plan.blocks.of([slot])
        for block in blocks:
            outputs = Outputs(plan, block)
            features = outputs.computed(slot).value
            if (truth := truth_as(plan.wiring.types[plan.scored], outputs, slot)) is None:
                break
            known = np.flatnonzero(answered(truth) & features.usable())
            chosen = np.random.default_rng(SEED).permutation(known)[: -(-per_case // len(blocks))]
            tables.append(features.select(chosen))
            truths.append(truth.select(chosen))
            owners += [groups[case.id]] * len(chosen)
    if not owners:
        return None
    features = attrs.evolve(Features.join(tables, "frame"), signature=None)
    return _HeldOut(stages, features, stack(truths), owners)


def _from_features(plan: Plan) -> tuple[str, list[Stage]]:
    """The slot of the features as they were extracted, and the stages from there to the answers."""
    slot, stages, types = plan.scored, list[Stage](), plan.wiring.types
    while slot in plan.steps:
        source = next(iter(plan.wiring.inputs[slot].values()))
        if types[source] not in (Features, Labels, Estimates):
            break
        stages.insert(0, plan.steps[slot].stage)
        slot = source
    if types[slot] is not Features or not stages:
        raise InputError("its answers do not come from features.")
    return slot, stages
