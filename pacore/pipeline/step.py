"""One `[[step]]`: a plugin with its parameters and its place in the pipeline."""

import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from pacore.base.errors import InputError, located, suggest
from pacore.base.notes import note
from pacore.base.parameters import build, convert, fitted_fields, parameters
from pacore.base.state import digest, files_digest
from pacore.pipeline.documents import step_name
from pacore.pipeline.settings import Evaluate
from pacore.plugin import registry, sources
from pacore.plugin.familiar import Familiar
from pacore.plugin.stages import STAGE_KINDS, Plugin, Stage
from pacore.reading.files import require_stamp, stamp

#: The keys that a trained model's steps may change without learning again.
_SWITCHES = ("save", "answer_unknown")
_Inputs: TypeAlias = dict[str, str | tuple[str, ...]]
_OWN_KEYS: dict[str, Any] = {"name": str, "use": str, "inputs": _Inputs, "when": str}
_OWN_KEYS |= dict.fromkeys(_SWITCHES, bool)


@attrs.frozen(kw_only=True, eq=False)
class Step:
    name: str
    #: The plugin's name.
    use: str
    stage: Stage
    #: The step or file that feeds an input, or several whose features go side by side.
    inputs: _Inputs = attrs.field(factory=dict)
    save: bool = False
    #: The companion file without which the step is left out; `channels` stands for channel data.
    when: str | None = None
    #: The names of the features that it learned from.
    learned_on: tuple[str, ...] | None = None
    #: Also answer rows that are unlike those that the pipeline learned from.
    answer_unknown: bool = False
    #: What those rows were like, for a step that gives answers.
    familiar: Familiar | None = None

    @classmethod
    def parse(cls, table: Mapping[str, Any], evaluate: Evaluate) -> Self:
        own = {
            key: convert(key, table[key], kind) for key, kind in _OWN_KEYS.items() if key in table
        }
        rest = {key: value for key, value in table.items() if key not in own}
        if "use" not in own:
            raise InputError(
                "the key 'use' is missing. Name a plugin; `pacore plugins` lists them."
            )
        own["name"] = step_name(table)
        if own["name"] == "data" or not re.fullmatch(r"\w[\w\- ]*", own["name"]):
            raise InputError("name takes letters, digits, spaces, - and _, and cannot be 'data'.")
        plugin = registry.find(own["use"], *STAGE_KINDS).load()
        for key in rest.keys() - parameters(plugin):
            raise InputError(
                f"unknown key {key!r}. {suggest(key, [*parameters(plugin), *_OWN_KEYS])}"
            )
        return cls(stage=evaluate.plugin(plugin, rest), **own)

    def changed(self, table: Mapping[str, Any]) -> Self:
        """With other values for its switches or parameters, and with what it learned as it is."""
        cls, changes = type(self.stage), {k: table[k] for k in table.keys() - {"name", *_SWITCHES}}
        familiar = self.familiar
        state = {field.alias: getattr(self.stage, field.name) for field in fitted_fields(cls)}
        with located(f"step {self.name!r}"):
            stage = build(cls, self.parameters | changes, **state)
            if _files(getattr(stage, key) for key in changes):  # What they hold is read afresh.
                stage = build(cls, self.parameters | changes)
                familiar = None if self.stage.learns else familiar
                if stage.learns:
                    raise InputError("it would have to learn again with that file. Use pacore run.")
            elif changes and stage.learns:
                note(f"Step {self.name!r} is not fitted again, so it keeps what it learned.")
            save, answer_unknown = (
                convert(key, table.get(key, getattr(self, key)), bool) for key in _SWITCHES
            )
            if familiar is None and "answer_unknown" in table and not answer_unknown:
                raise InputError("it was trained with no test of unknown rows. Use pacore run.")
        return attrs.evolve(
            self, stage=stage, save=save, answer_unknown=answer_unknown, familiar=familiar
        )

    def sources(self, name: str) -> tuple[str, ...]:
        """The names under which an input is looked for."""
        stated = self.inputs.get(name) or name
        return (stated,) if isinstance(stated, str) else stated

    @property
    def parameters(self) -> dict[str, Any]:
        return {name: getattr(self.stage, name) for name in parameters(type(self.stage))}

    @cached_property
    def files(self) -> dict[Path, object]:
        """The files that its parameters name, each stamped as it was when `key` was made."""
        return {path: stamp(path) for path in _named_files(self.stage)}

    def require_unchanged(self) -> None:
        """What a step made from a changed file must not be stored under its `key`."""
        for path, then in self.files.items():
            require_stamp(path, then)

    @cached_property
    def key(self) -> str:
        """Changes with the plugin's code, version, parameters, files and fitted state."""
        self.require_unchanged()
        familiar = None if self.answer_unknown else self.familiar
        return digest(plugin_digest(self.stage), registry.find(self.use).version, familiar)

    @cached_property
    def timer(self) -> str:
        """The same for this step in every fold and every pipeline that shares it."""
        return digest(type(self.stage).__qualname__, self.parameters, self.when)[:16]


def plugin_digest(plugin: Plugin) -> str:
    cls = type(plugin)
    files = files_digest(_named_files(plugin))
    modules = [base.__module__ for base in cls.__mro__ if issubclass(base, Plugin)]
    code = sorted({sources.source_digest(module) for module in modules})
    return digest(cls.__module__, code, np.__version__, plugin, files)


def _named_files(plugin: Plugin) -> list[Path]:
    # Text too, since an author may well type a file's name as `str`.
    named = _files((getattr(plugin, name) for name in parameters(type(plugin))), (Path, str))
    return list(filter(os.path.isfile, named))


def _files(values: Iterable[Any], kinds: tuple[type[Any], ...] = (Path,)) -> list[Path]:
    items = (item for value in values for item in (value if isinstance(value, tuple) else [value]))
    return [Path(item) for item in items if isinstance(item, kinds)]
