"""The contract of a metric."""

import math
import numbers
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import attrs
import numpy as np

from pacore.authoring.checks import common, samples
from pacore.authoring.checks.common import Trial, UnusableError, failing_with, identical, require
from pacore.data.image import Image
from pacore.data.tables import Estimates, Labels
from pacore.pipeline.wiring import signature
from pacore.plugin.stages import Metric
from pacore.plugin.training import Example


def checks_for(metric: Metric) -> Iterator[tuple[str, Callable[[], None]]]:
    if getattr(metric, "positive", "") is None:  # As [evaluate] would set it.
        metric = attrs.evolve(metric, positive="target")  # type: ignore[misc]
    trial = Trial(metric, lambda each: [samples.for_metric(each)], _scores)
    yield "declared", partial(_declared, metric)
    yield "parameters-saved", partial(common.parameters_survive, metric)
    yield "types-and-shapes", partial(_is_number, trial)
    yield "inputs-unchanged", partial(_inputs_unchanged, trial)
    yield "same-twice", partial(_same_twice, trial)
    yield "better-wins", partial(_better_wins, trial)
    yield "unanswered-loses", partial(_unanswered_loses, trial)
    yield "empty-mask", partial(_no_rows, trial)


def _scores(metric: Metric, examples: list[Example]) -> list[Any]:
    return [metric(*example.inputs.values(), example.truth) for example in examples]


def _declared(metric: Metric) -> None:
    advice = "Annotate it, as in `__call__(self, predicted: Labels, truth: Labels) -> float`."
    with failing_with(advice, UnusableError):
        if len(signature(type(metric)).inputs) != 2:
            raise UnusableError(f"A metric takes two inputs. {advice}")
    if not isinstance(getattr(metric, "higher_is_better", None), bool):
        raise UnusableError("Nothing can be ranked by it. Add `higher_is_better = True` or False.")
    common.declared(metric)


def _is_number(trial: Trial[Metric]) -> None:
    score = trial.outcome[0]
    if not isinstance(score, numbers.Real):
        raise UnusableError(f"It returned {type(score).__name__}. Return one float.")
    require(not math.isnan(score), "A good prediction scores NaN. Keep NaN for what is undefined.")


def _inputs_unchanged(trial: Trial[Metric]) -> None:
    examples = trial.examples
    _scores(trial.plugin, examples)
    require(
        identical(examples, trial.examples),
        "It changed its input, which other metrics share. Work on a copy.",
    )


def _same_twice(trial: Trial[Metric]) -> None:
    require(
        identical(_scores(trial.plugin, trial.examples), trial.outcome),
        "A second call gave another score. Draw from np.random.default_rng(self.seed).",
    )


def _beats(metric: Metric, first: float, second: float) -> bool:
    return first > second if metric.higher_is_better else first < second


def _better_wins(trial: Trial[Metric]) -> None:
    good, poor = trial.outcome[0], trial.outcome[-1]
    require(
        not _beats(trial.plugin, poor, good),
        f"A poor prediction ({poor:.3g}) beats a good one ({good:.3g}). Check the formula, or set "
        f"higher_is_better = {not trial.plugin.higher_is_better}.",
    )


def _unanswered_loses(trial: Trial[Metric]) -> None:
    good = trial.examples[0]
    (predicted,) = good.inputs.values()
    if isinstance(predicted, Image):
        return
    blank = np.full_like(predicted.values, np.nan if isinstance(predicted, Estimates) else 0)
    extras = dict.fromkeys(attrs.fields_dict(type(predicted)).keys() & {"scores", "low", "high"})
    advice = "Count a row that is none or NaN as wrong."
    with failing_with(advice), common.may_refuse(), warnings.catch_warnings(action="ignore"):
        score = trial.plugin(attrs.evolve(predicted, values=blank, **extras), good.truth)
        require(
            math.isnan(score) or _beats(trial.plugin, trial.outcome[0], score),
            f"Answering nothing scores {score:.3g}, as well as a good prediction. {advice}",
        )


def _no_rows(trial: Trial[Metric]) -> None:
    good = trial.examples[0]
    (predicted,), truth = good.inputs.values(), good.truth
    assert truth is not None
    if isinstance(predicted, Labels | Estimates):
        predicted, truth = predicted.select(np.arange(0)), truth.select(np.arange(0))
    else:
        truth = attrs.evolve(truth, values=np.zeros_like(truth.values))
    advice = "Return NaN where there are no rows or no marked pixels to score."
    with failing_with(advice), warnings.catch_warnings(action="ignore"):
        score = trial.plugin(predicted, truth)
    require(
        math.isnan(score) or _beats(trial.plugin, trial.outcome[0], score),
        f"With nothing to judge it scores {score:.3g}, as well as a good prediction. {advice}",
    )
