"""A classifier of pacore's, dressed for scikit-learn's own tools."""

from collections.abc import Callable
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from pacore.base.arguments import Function
from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.base.parameters import build
from pacore.data.names import class_key
from pacore.data.tables import Features, Labels
from pacore.plugin import registry
from pacore.plugin.training import Example


def _if_it_gives(field: str) -> Callable[[Function], Function]:
    """scikit-learn asks whether a method exists. That is only known once there is an answer."""

    def gives(wrapper: Any) -> bool:
        return not hasattr(wrapper, "stage_") or getattr(wrapper._sample, field) is not None

    return cast(Callable[[Function], Function], available_if(gives))


class SklearnClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The classifier called `use`, for `cross_val_score`, `GridSearchCV` and their like.

    The keywords are its parameters. Give `wavelengths_nm` where the columns are a spectrum.
    """

    def __init__(self, use: str, *, wavelengths_nm: Any = None, **parameters: Any) -> None:
        self.use, self.wavelengths_nm, self._parameters = use, wavelengths_nm, parameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {"use": self.use, "wavelengths_nm": self.wavelengths_nm, **self._parameters}

    def set_params(self, **changes: Any) -> Self:
        SklearnClassifier.__init__(self, **self.get_params() | changes)
        return self

    def fit(self, rows: Any, y: Any, groups: Any = None) -> Self:
        """`groups`, such as patients, stay together where the classifier chooses a setting."""
        stage = build(registry.find(self.use, "classifier").load(), self._parameters)
        values, y = validate_data(self, rows, y, dtype=(np.float64, np.float32))
        check_classification_targets(y)
        check_consistent_length(y, groups)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len({*map(class_key, self._names)}) < len(self._names):
            raise InputError(f"Some of the classes {self._names} differ only in case or spacing.")
        groups = np.zeros(len(y), int) if groups is None else np.asarray(groups)
        examples = [
            Example(
                inputs={"features": self._features(values[groups == group])},
                truth=Labels(values=numbers[groups == group] + 1, classes=self._names),
                group=str(group),
            )
            for group in np.unique(groups)
        ]
        self.stage_ = stage.fit(examples)
        self._sample = self.stage_(self._features(values[:20]))
        return self

    def predict(self, rows: Any) -> Array:
        """A row that pacore would leave unanswered gets the class with the highest score."""
        labels = self._labels(rows)
        numbers = labels.values.astype(int) - 1
        if (unanswered := numbers < 0).any():
            if labels.scores is None:
                raise InputError(f"{self.use} gave {unanswered.sum()} rows no class or score.")
            numbers[unanswered] = self._scores(labels)[unanswered].argmax(axis=1)
        return np.asarray(self.classes_[numbers])

    @_if_it_gives("probabilities")
    def predict_proba(self, rows: Any) -> Array:
        shares = np.maximum(self._scores(self._labels(rows)), 0) + np.finfo(float).tiny
        return np.asarray(shares / shares.sum(axis=1, keepdims=True))

    @_if_it_gives("scores")
    def decision_function(self, rows: Any) -> Array:
        scores = self._scores(self._labels(rows))
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    @property
    def _names(self) -> tuple[str, ...]:
        return tuple(map(str, self.classes_))

    def _features(self, values: Array) -> Features:
        names = getattr(self, "feature_names_in_", range(1, values.shape[1] + 1))
        return Features(values=values, names=[*map(str, names)], wavelengths_nm=self.wavelengths_nm)

    def _labels(self, rows: Any) -> Labels:
        check_is_fitted(self)
        values = validate_data(self, rows, reset=False, dtype=(np.float64, np.float32))
        labels: Labels = self.stage_(self._features(values))
        return labels.renumbered(self._names)

    @staticmethod
    def _scores(labels: Labels) -> Array:
        assert labels.scores is not None
        lowest = float(np.finfo(np.float32).min)
        return np.asarray(np.nan_to_num(labels.scores.astype(float), nan=lowest, neginf=lowest))
