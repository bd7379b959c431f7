"""The points at which plugins can watch a run and add to its results.

Mark a function with `@pacore.hookimpl`, in a module named in the entry-point group `pacore`. It
takes any of the arguments below. A hook that raises is reported, and the run goes on.
`offer_sections` and `offer_files` mark hooks that are called only where `[report]` names them.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import pluggy

from pacore.base.errors import explain, is_full_disk
from pacore.base.notes import note
from pacore.plugin import registry

if TYPE_CHECKING:
    from pacore import Case, Companion, Result, Section, Step
    from pacore.plugin.stages import Output

hookimpl = pluggy.HookimplMarker("pacore")
_hookspec = pluggy.HookspecMarker("pacore")
Function = TypeVar("Function", bound=Callable[..., Any])

#: The hook behind each of the lists in `[report]`.
OFFERS = {"sections": "pacore_report_sections", "files": "pacore_write_files"}


def offer_sections(name: str) -> Callable[[Function], Function]:
    """Mark a `pacore_report_sections` hook, which `[report] sections = [name]` asks for."""
    return partial(_offer, "sections", name)


def offer_files(name: str) -> Callable[[Function], Function]:
    """Mark a `pacore_write_files` hook, which `[report] files = [name]` asks for."""
    return partial(_offer, "files", name)


def _offer(key: str, name: str, function: Function) -> Function:
    vars(function)["offered_as"] = name
    return hookimpl(specname=OFFERS[key])(function)


class Specifications:
    """The hooks. Those of a case or a step are called in the process that does the work."""

    @_hookspec
    def pacore_recipes(self) -> Iterable[Path]:
        """TOML files to offer as recipes, each under its file's stem."""
        return ()

    @_hookspec
    def pacore_companions(self) -> Iterable["Companion"]:
        """What is special about the companion files that a plugin's stages take."""
        return ()

    @_hookspec
    def pacore_run_start(self, name: str) -> None:
        """A run or a benchmark has passed its checks and is about to start."""

    @_hookspec
    def pacore_progress(self, phase: str, done: int, total: int) -> None:
        """So many of a phase's tasks are finished."""

    @_hookspec
    def pacore_case_start(self, case: "Case") -> None:
        """A pipeline is about to be applied to a case."""

    @_hookspec
    def pacore_step_start(self, case: "Case", step: "Step") -> None:
        """A step is about to compute a block of frames. Work taken from the cache calls no hook."""

    @_hookspec
    def pacore_step_end(self, case: "Case", step: "Step", output: "Output", seconds: float) -> None:
        """A step has computed a block of frames."""

    @_hookspec
    def pacore_case_end(self, case: "Case", error: str | None) -> None:
        """A case is finished, or has failed with this message."""

    @_hookspec
    def pacore_write_files(self, result: "Result", folder: Path) -> None:
        """Write further results into `folder`. They appear in `--out` together with the rest."""

    @_hookspec
    def pacore_report_sections(self, result: "Result") -> Iterable["Section"]:
        """Further sections for the report."""
        return ()

    @_hookspec
    def pacore_run_end(self, result: "Result") -> None:
        """The results are in place."""


@lru_cache(maxsize=1)
def _manager(modules: tuple[registry.Entry, ...]) -> tuple[pluggy.PluginManager, list[str]]:
    manager = pluggy.PluginManager("pacore")
    manager.add_hookspecs(Specifications)
    problems = []
    for entry in modules:
        try:
            manager.register(entry.load(), entry.qualified_name)
            manager.check_pending()
        except Exception as error:
            if manager.has_plugin(entry.qualified_name):
                manager.unregister(name=entry.qualified_name)
            problems.append(f"The hooks of {entry.qualified_name} are left out: {explain(error)}")
    return manager, problems


def _current() -> tuple[pluggy.PluginManager, list[str]]:
    return _manager(tuple(registry.entries("hooks")))


@contextmanager
def watching(observer: object) -> Iterator[None]:
    """Call the `hookimpl` methods of `observer` for the runs inside."""
    manager, _ = _current()
    manager.register(observer)
    try:
        yield
    finally:
        manager.unregister(observer)


def offered(key: str) -> dict[str, str]:
    """The names that `[report] sections` or `files` may list, each with its summary."""
    found = getattr(_current()[0].hook, OFFERS[key]).get_hookimpls()
    summaries = {_name(hook): inspect.getdoc(hook.function) or "" for hook in found}
    return {name: text.partition("\n")[0] for name, text in sorted(summaries.items()) if name}


def _name(hook: pluggy.HookImpl) -> str:
    return getattr(hook.function, "offered_as", "")


def call(name: str, asked: Sequence[str] | None = (), /, **arguments: Any) -> list[Any]:
    """Call the offers that are `asked` for, then every plain hook, and join what they return."""
    answers: list[Any] = []
    manager, problems = _current()
    for problem in problems:
        note(problem)
    # One at a time, because pluggy's own loop stops at the first that raises.
    found = getattr(manager.hook, name).get_hookimpls()
    wanted = dict.fromkeys([*(asked or ()), ""])
    for hook in (hook for each in wanted for hook in found if _name(hook) == each):
        try:
            answer = hook.function(*(arguments[key] for key in hook.argnames))
            answers += list(answer) if inspect.isgenerator(answer) else answer or []
        except Exception as error:
            if is_full_disk(error):
                raise
            note(f"The hook {name} of {hook.plugin_name} failed: {explain(error)}")
    return answers
