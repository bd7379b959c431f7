"""Lets a stage choose a setting of its own, on training rows that it holds out in turn."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, TypeAlias, TypeVar

import attrs
import numpy as np

from pacore import Array, TrainingSet, between, collecting_notes

Setting = TypeVar("Setting")
Learned: TypeAlias = Literal["learned"]

_FOLDS = 5
#: More rows of a class hardly change the choice, and every candidate is trained on them.
_ROWS_PER_CLASS = 500
#: A more flexible model must lower the loss, which runs from 0 to about 1, by more than this.
_WORTHWHILE = 1e-3


def learned_or_between(least: float, most: float) -> Callable[[Any, Any, Any], None]:
    check = between(least, most)
    return lambda owner, field, value: check(owner, field, None if value == "learned" else value)


def choose(
    candidates: Sequence[Setting],
    training: TrainingSet,
    losses: Callable[[Setting, TrainingSet, TrainingSet], Array],
) -> Setting:
    """The candidate with the least held-out loss, in which every class counts alike.

    They are listed from the most cautious on, and that one wins a tie. `losses` trains one on its
    first set of rows, and gives a loss for each row of the second.
    """
    training = _thinned(training)
    strata = _strata(training)
    folds = inner_folds(strata, training.groups)
    if not (held := folds >= 0).any():
        return candidates[len(candidates) // 2]
    found = np.zeros((len(candidates), len(folds)))
    with collecting_notes():  # They are about models that are thrown away.
        for fold in np.unique(folds[held]):
            known, new = rows_of(training, folds != fold), rows_of(training, folds == fold)
            found[:, folds == fold] = [losses(each, known, new) for each in candidates]
    means = np.average(found, axis=1, weights=held / np.bincount(strata)[strata])
    return candidates[int(np.argmax(means <= means.min() + _WORTHWHILE))]


def inner_folds(classes: Array, groups: Array) -> Array:
    """`[row]`: the fold that holds it out, or -1 for a class's only row.

    Groups go whole. A class that would then go all at once is cut into stretches instead, since
    rows that follow each other are neighbouring pixels and nearly copies.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    holds = np.zeros((classes.max() + 1, groups.max() + 1), bool)
    holds[classes, groups] = True
    folds: Array = (np.argsort(np.lexsort(holds)) % _FOLDS)[groups]
    for each in np.unique(classes):
        own = np.flatnonzero(classes == each)
        if np.ptp(folds[own]) == 0:
            folds[own] = np.arange(len(own)) * _FOLDS // len(own) if len(own) > 1 else -1
    return folds


def rows_of(training: TrainingSet, chosen: Array) -> TrainingSet:
    parts = {name: getattr(training, name)[chosen] for name in ("values", "truth", "groups")}
    return attrs.evolve(training, **parts)


def _strata(training: TrainingSet) -> Array:
    return training.truth if training.classes else np.zeros(len(training.truth), int)


def _thinned(training: TrainingSet) -> TrainingSet:
    strata, random = _strata(training), np.random.default_rng(0)
    members = (np.flatnonzero(strata == each) for each in np.unique(strata))
    kept = [random.permutation(each)[:_ROWS_PER_CLASS] for each in members]
    return rows_of(training, np.sort(np.concatenate(kept)))
