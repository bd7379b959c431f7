"""Any of scikit-learn's own classifiers."""

from collections.abc import Iterable
from functools import cache, cached_property
from importlib.metadata import version
from inspect import signature
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, Example, InputError, between, fitted, note, require_fitted, suggest
from pacore_plugins.common.learning.layout import damaged
from pacore_plugins.common.learning.scikit_trained import (
    ScikitTrained,
    scaled,
    steady_training,
)


@attrs.frozen(kw_only=True)
class Sklearn(ScikitTrained):
    """Any of scikit-learn's own classifiers, by name.

    The model file holds the training rows in place of a pickled estimator, which is trained on
    them again, with the same seed, when it is first used. A classifier that wraps others takes
    their names: `parameters = { estimator = "SVC", estimator__C = 10 }`.

    Pedregosa et al., Journal of Machine Learning Research 12, 2011.
    """

    #: The name of its class in scikit-learn, such as `KNeighborsClassifier`.
    estimator: str = "RandomForestClassifier"
    #: Its parameters, as scikit-learn names them.
    parameters: dict[str, Any] = attrs.field(factory=dict, hash=False)
    #: Scale the features to unit spread first. After the step `standardize`, it changes nothing.
    standardize: bool = False
    #: Every `random_state` that `parameters` leaves out.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    #: `[row, feature]`
    rows: Array | None = fitted()
    #: `[row]`: an index into `classes`.
    truth: Array | None = fitted()
    trained_with: str = fitted(default="")

    def __attrs_post_init__(self) -> None:
        self._untrained()
        super().__attrs_post_init__()

    def fit(self, examples: Iterable[Example]) -> Self:
        trained = super().fit(examples)
        _ = trained._model  # A mistake in the parameters belongs to training.
        return trained

    def train(self, values: Array, truth: Array, classes: tuple[str, ...]) -> dict[str, Any]:
        return {"rows": values, "truth": truth, "trained_with": version("scikit-learn")}

    def state_shapes(self, features: int, classes: int) -> dict[str, tuple[int | None, ...]]:
        truth = require_fitted(self.truth)
        if truth.dtype.kind == "f" or set(np.unique(truth)) != set(range(classes)):
            raise damaged("labels")
        return {"truth": (None,), "rows": (truth.size, features)}

    def _untrained(self) -> Any:
        given = {key: _with_estimators(key, value) for key, value in self.parameters.items()}
        model = _create(self.estimator, given)
        known = model.get_params()
        for key in given.keys() - known.keys():
            raise InputError(f"{self.estimator} has no parameter {key!r}. {suggest(key, known)}")
        if any(key.endswith("n_jobs") for key in given):
            raise InputError("Remove n_jobs from parameters, and use --workers for more cores.")
        seeds = {key: self.seed for key in known if key.endswith("random_state")}
        # It only lays the scores out, and each class needs one of its own.
        by_class = {key: "ovr" for key in known if key.endswith("decision_function_shape")}
        return model.set_params(**seeds | given | by_class)

    @cached_property
    def _model(self) -> Any:
        if self.trained_with != (installed := version("scikit-learn")):
            note(
                f"The model was made with scikit-learn {self.trained_with} and is trained again "
                f"with {installed}, so its answers may differ a little."
            )
        model = self._untrained()
        # Names, not numbers, so that `class_weight` can be a table of classes.
        names = np.array(self.classes)[require_fitted(self.truth)]
        try:
            with steady_training(f"{self.estimator} stopped before it had converged."):
                return model.fit(self.rows, names)
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"{self.estimator} cannot be trained ({error}). Change its parameters, or "
                "choose another estimator."
            ) from error

    @property
    def block_rows(self) -> int:
        return 16_384  # Each of scikit-learn's calls has a fixed cost.

    def answer(self, values: Array) -> tuple[Array, Array]:
        values = scaled(values, self.scaling)
        # Not always the highest score: some classifiers move their threshold.
        named = self._model.predict(values)[:, None] == np.array(self.classes)
        return named.argmax(axis=1) + 1, self.scores(values)

    def scores(self, values: Array) -> Array:
        model = self._model
        if hasattr(model, "predict_proba"):
            scores = model.predict_proba(values)
        elif hasattr(model, "decision_function"):
            scores = model.decision_function(values)
            scores = np.stack([-scores, scores], axis=1) if scores.ndim == 1 else scores
        else:
            scores = model.predict(values)[:, None] == model.classes_
        in_our_order: Array = scores[:, np.searchsorted(model.classes_, self.classes)]
        return in_our_order


@cache
def _classifiers() -> dict[str, Any]:
    from sklearn.utils import all_estimators

    return dict(all_estimators(type_filter="classifier"))


def _create(name: Any, given: dict[str, Any]) -> Any:
    """A name is only ever looked up in scikit-learn's own list, never imported."""
    classifiers = _classifiers()
    if not isinstance(name, str) or name not in classifiers:
        advice = suggest(str(name), classifiers)
        raise InputError(f"scikit-learn has no classifier {name!r}. {advice}")
    accepted = signature(classifiers[name]).parameters
    for key, parameter in accepted.items():
        if parameter.default is parameter.empty and key not in given:
            raise InputError(f"{name} needs {key!r} in parameters. Add it.")
    return classifiers[name](**{key: given[key] for key in given.keys() & accepted.keys()})


def _with_estimators(key: str, value: Any) -> Any:
    """A parameter's value, with a new classifier in place of each name of one."""
    if key in ("estimator", "final_estimator"):
        return _create(value, {})
    if key == "estimators":
        names = value if isinstance(value, list | tuple) else [value]
        return [(name, _create(name, {})) for name in names]
    return value
