"""The checks of `pacore check`, for a plugin's own tests.

@pytest.mark.parametrize("check", checks("my-method"), ids=str)
def test_contract(check):
    check()
"""

from collections.abc import Callable, Iterable
from typing import Any

import attrs

from pacore.authoring.checks import metrics, sources, stages
from pacore.authoring.checks.common import CheckError, UnusableError, failing_with
from pacore.base.errors import InputError
from pacore.base.notes import collecting_notes
from pacore.plugin import registry
from pacore.plugin.stages import Dataset, Metric, Plugin, Reader, Stage

__all__ = ["Check", "CheckError", "UnusableError", "checks"]


@attrs.frozen
class Check:
    """One part of the contract. Calling it raises a `CheckError` that says what to change."""

    name: str
    _run: Callable[[], None] = attrs.field(repr=False)

    def __call__(self) -> None:
        with collecting_notes(), failing_with("Mend that, and check again."):
            self._run()

    def __str__(self) -> str:
        return self.name


def checks(plugin: str | Plugin, /, **parameters: Any) -> list[Check]:
    """The checks that apply to a plugin, or to the one with this name and these parameters.

    Nothing is computed until a check is called.
    """
    if isinstance(plugin, str):
        plugin = registry.create(plugin, **parameters)
    elif parameters:
        raise InputError("Parameters go with a plugin's name. Leave them out, or give the name.")
    return [Check(name, run) for name, run in _checks_for(plugin)]


def _checks_for(plugin: object) -> Iterable[tuple[str, Callable[[], None]]]:
    match plugin:
        case Stage():
            return stages.checks_for(plugin)
        case Metric():
            return metrics.checks_for(plugin)
        case Reader():
            return sources.checks_for_reader(plugin)
        case Dataset():
            return sources.checks_for_dataset(plugin)
    raise InputError(f"{plugin!r} is no plugin. Give its name, or an instance such as MyMethod().")
