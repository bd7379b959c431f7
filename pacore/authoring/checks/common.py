"""What the checks of all kinds share."""

import copy
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import attrs
import numpy as np

from pacore.base import state
from pacore.base.annotations import annotations, own_annotations
from pacore.base.arguments import ArgumentError
from pacore.base.checks import Array
from pacore.base.errors import InputError, explain, frames_outside_core, place_of
from pacore.base.parameters import build, parameters
from pacore.plugin.stages import Plugin
from pacore.plugin.training import Example

Kind = TypeVar("Kind", bound=Plugin)
#: Sample cases in several forms, the likeliest first.
Forms: TypeAlias = Iterable[list[Example]]


class CheckError(AssertionError):
    """A plugin breaks its contract. The message says what to change."""


class UnusableError(CheckError):
    """It cannot be called at all, so no later check can pass."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise CheckError(message)


@contextmanager
def failing_with(advice: str, error_type: type[CheckError] = CheckError) -> Iterator[None]:
    """Turn whatever a plugin raises into a failed check, with the place and this advice."""
    try:
        yield
    except CheckError:
        raise
    except Exception as error:
        place = place_of(frames_outside_core(error))
        if isinstance(error, attrs.exceptions.FrozenInstanceError):
            advice = "A plugin never changes. Have fit return a copy: attrs.evolve(self, mean=...)."
        raise error_type(f"{explain(error).rstrip('.')}{place}. {advice}") from error


@contextmanager
def may_refuse() -> Iterator[list[str]]:
    """A plugin may turn input down, but not by passing a wrong argument on. It yields why."""
    reasons: list[str] = []
    try:
        yield reasons
    except ArgumentError:
        raise
    except InputError as error:
        reasons.append(str(error))


@attrs.frozen(eq=False, slots=False)
class Trial(Generic[Kind]):
    """A plugin with the first form of sample cases that it accepts."""

    plugin: Kind
    #: A list for each job that the plugin may have, which its annotations cannot tell apart. It
    #: may refuse any form, but a crash shows that the job is not its own.
    jobs: Callable[[Kind], Sequence[Forms]]
    #: Uses the plugin on sample cases, as a run would.
    attempt: Callable[[Kind, list[Example]], Any]

    @cached_property
    def _accepted(self) -> tuple[list[Example], Any]:
        own, errors = getattr(self.plugin, "samples", None), []
        with failing_with("samples(self) must yield pacore.Example cases.", UnusableError):
            jobs = [[list(own())]] if callable(own) else self.jobs(self.plugin)
        for forms in jobs:
            try:
                return self._first_accepted(forms)
            except UnusableError as error:
                errors.append(error)
        if len(errors) == 1:
            raise errors[0]
        raise UnusableError(" Then: ".join(dict.fromkeys(map(str, errors)))) from errors[0]

    def _first_accepted(self, forms: Forms) -> tuple[list[Example], Any]:
        refusals: list[str] = []
        for examples in forms:
            given = ", ".join(map(repr, examples[0].inputs.values()))
            if getattr(self.plugin, "learns", False):
                given += f", with the truth {examples[0].truth!r}"
            advice = (
                f"It was given {given}. Mend that line, or raise pacore.InputError for input that "
                "it cannot use."
            )
            with failing_with(advice, UnusableError), may_refuse() as refusal:
                return examples, self.attempt(self.plugin, copy.deepcopy(examples))
            refusals += refusal
        raise UnusableError(
            f"It refuses every sample, the first because {refusals[0].rstrip('.')}. Give it the "
            "parameters that it needs, or a method samples(self) that yields pacore.Example cases."
        )

    @property
    def examples(self) -> list[Example]:
        """A fresh copy, so that one check cannot spoil another's."""
        return copy.deepcopy(self._accepted[0])

    @property
    def outcome(self) -> Any:
        return self._accepted[1]


def identical(first: Any, second: Any) -> bool:
    """Whether two values hold the same arrays, numbers and text. NaN equals NaN."""
    ours: dict[str, Array] = {}
    theirs: dict[str, Array] = {}
    return json.dumps(state.encode(first, ours)) == json.dumps(
        state.encode(second, theirs)
    ) and all(
        np.array_equal(array, theirs[name], equal_nan=array.dtype.kind in "fc")
        for name, array in ours.items()
    )


def agree(first: Array, second: Array) -> bool:
    """Equal but for rounding, which may also tip a few labels or pixels of a mask."""
    if first.shape != second.shape:
        return False
    if first.dtype.kind in "biu":
        return bool((first != second).sum() <= 0.01 * np.count_nonzero(first))
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    return np.allclose(first, second, rtol=1e-3, atol=1e-4 * scale, equal_nan=True)


def reloaded(plugin: Kind) -> Kind:
    """The plugin as a model file gives it back."""
    arrays: dict[str, Array] = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.npz")
        with path.open("wb") as file:
            state.write_archive(file, state.encode(plugin, arrays), arrays)
        loaded: Kind = state.decode(*state.read_archive(path), type(plugin))
    return loaded


def declared(plugin: Plugin) -> None:
    """It is a frozen class with a docstring."""
    cls = type(plugin)
    require(
        _is_frozen(plugin),
        "Its fields can be changed, which the cache would miss. Use @attrs.frozen(kw_only=True).",
    )
    # attrs also annotates the slot that it makes for a cached property.
    known = {*annotations(cls), *vars(cls).get("__slots__", ())}
    lost = [name for name in own_annotations(cls) if name not in known]
    require(
        not lost,
        f"Users cannot set {' and '.join(lost)}, because another field has no annotation. Annotate "
        "them all, as in `mean: Array | None = pacore.fitted()`.",
    )
    require(cls.__doc__, f"It has no help. Give {cls.__name__} a docstring: a summary, the source.")


def _is_frozen(plugin: Plugin) -> bool:
    try:
        setattr(copy.copy(plugin), "_probe", None)  # noqa: B010
    except AttributeError as error:
        return isinstance(error, attrs.exceptions.FrozenInstanceError)
    return False


def parameters_survive(plugin: Plugin) -> None:
    """Its parameters can be written in TOML and saved."""
    advice = "Annotate each parameter as what it holds: a number, text, a Path or a tuple of those."
    with failing_with(advice):
        reloaded(plugin)
        table = {name: getattr(plugin, name) for name in parameters(type(plugin))}
        again = build(type(plugin), table)
    require(
        state.plain(again) == state.plain(plugin) == state.plain(reloaded(plugin)),
        "Its parameters change on loading. A converter must leave its own result as it is.",
    )
