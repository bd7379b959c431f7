"""Finds plugins by entry point, and imports each only when it is used."""

import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import attrs
import entrypoints

from pacore.base.annotations import own_annotations
from pacore.base.arguments import checked
from pacore.base.errors import InputError, explain, frames_outside_core, located, place_of, suggest
from pacore.base.parameters import build
from pacore.plugin import sources
from pacore.plugin.stages import KINDS

HOOK_GROUP = "pacore"


@attrs.frozen(kw_only=True, eq=False)
class Entry:
    """A plugin or a module of hooks that is declared, but perhaps not imported yet."""

    name: str
    #: One of `KINDS`, or "hooks".
    kind: str
    distribution: str
    version: str
    #: The top-level module that an installed one lies in.
    package: str = ""
    _load: Callable[[], Any]

    @property
    def qualified_name(self) -> str:
        return f"{self.distribution}:{self.name}"

    def load(self) -> Any:
        """Import it. Whatever goes wrong is reported with the distribution to blame."""
        try:
            loaded = self._load()
        except (Exception, SystemExit) as error:
            raise InputError(
                f"The plugin {self.name!r} of {self.distribution} cannot be imported "
                f"({explain(error)}). Repair or uninstall {self.distribution}."
            ) from error
        if self.kind in KINDS and not (_kind_of(loaded) == self.kind and _is_decorated(loaded)):
            raise InputError(
                f"The plugin {self.name!r} of {self.distribution} must be a class that derives "
                f"from pacore.{KINDS[self.kind].__name__}, with @attrs.frozen(kw_only=True) on the "
                "line above it."
            )
        return loaded


_from_files: dict[Path, list[Entry]] = {}


@cache
def _installed() -> dict[str, list[Entry]]:
    """By kind, each in the order of their names."""
    kinds = {cls.group: kind for kind, cls in KINDS.items()} | {HOOK_GROUP: "hooks"}
    found = []
    for config, distribution in entrypoints.iter_files_distros():
        owner = distribution.name.replace("_", "-") if distribution else "unknown"
        for group in kinds.keys() & config.keys():
            found += [
                Entry(
                    name=name,
                    kind=kinds[group],
                    distribution=owner,
                    version=distribution.version if distribution else "",
                    package=re.split(r"\W", target)[0],
                    load=partial(_import, target),
                )
                for name, target in config[group].items()
            ]
    found.sort(key=lambda entry: (entry.name, entry.distribution))
    return {kind: [entry for entry in found if entry.kind == kind] for kind in kinds.values()}


def _import(target: str) -> Any:
    return entrypoints.EntryPoint.from_string(target, "").load()


def entries(*kinds: str) -> list[Entry]:
    """Everything of these kinds (all plugins by default), without importing any of it."""
    kinds = kinds or tuple(KINDS)
    installed = [entry for kind in kinds for entry in _installed()[kind]]
    given = [entry for found in _from_files.values() for entry in found if entry.kind in kinds]
    if not given:
        return installed
    # A file that is also installed, as its author's package may be, counts once.
    replaced = {_spelling(entry.qualified_name) for entry in given}
    return [each for each in installed if _spelling(each.qualified_name) not in replaced] + given


def _spelling(name: str) -> str:
    """A class's name cannot show every hyphen: `Cnn1d` is also `cnn-1d`."""
    return name.replace("-", "")


def find(name: str, *kinds: str) -> Entry:
    """The plugin called `name` or `distribution:name`, which must be of one of these kinds."""
    owner, _, bare = name.rpartition(":")
    owners = [entry for entry in entries() if owner.replace("_", "-") in ("", entry.distribution)]
    matches = [entry for entry in owners if entry.name == bare] or [
        entry for entry in owners if _spelling(entry.name) == _spelling(bare)
    ]
    if not matches:
        raise InputError(
            f"unknown plugin {name!r}. {suggest(bare, {e.name for e in entries(*kinds)})}"
        )
    if len(matches) > 1:
        choices = " or ".join(sorted(repr(entry.qualified_name) for entry in matches))
        raise InputError(f"Several plugins are called {name!r}. Choose {choices}.")
    if kinds and matches[0].kind not in kinds:
        raise InputError(
            f"{name!r} is a {matches[0].kind}, but this place takes a {' or '.join(kinds)}."
        )
    return matches[0]


@checked
def create(name: str, /, **parameters: Any) -> Any:
    """The plugin called `name`, with these parameters."""
    cls = find(name).load()
    with located(name):
        return build(cls, parameters)


def add_plugin_file(path: str | Path) -> None:
    """Run a Python file, and offer its plugins and hooks: the class `MyMethod` as `my-method`."""
    path = Path(path).resolve()
    if not path.is_file():
        raise InputError(f"{path}: there is no such file. Give --plugin a Python file.")
    try:
        if path in _from_files and _from_files[path][0].version == sources.version(path):
            return
        # What is installed as a plugin stays imported, so that its classes stay the same.
        kept = {entry.package for found in _installed().values() for entry in found}
        module, version = sources.run(path, kept)
    except (Exception, SystemExit) as error:
        place = place_of(frames_outside_core(error))
        raise InputError(
            f"{path}: cannot be imported ({explain(error)}). Mend the file{place}."
        ) from error
    owner = path.stem.replace("_", "-")

    def entry(name: str, kind: str, value: Any) -> Entry:
        return Entry(name=name, kind=kind, distribution=owner, version=version, load=lambda: value)

    _from_files[path] = [entry(path.stem, "hooks", module)] + [
        entry(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower(), kind, value)
        for name, value in vars(module).items()
        if (kind := _kind_of(value)) and value.__module__ == module.__name__ and name[0] != "_"
        if attrs.has(value) or not value.__subclasses__()  # A plain base class is no plugin.
    ]


def plugin_files() -> list[Path]:
    """The files that `add_plugin_file` has run."""
    return list(_from_files)


def _kind_of(cls: Any) -> str | None:
    bases = cls.__mro__ if isinstance(cls, type) else ()
    return next((kind for kind, base in KINDS.items() if base in bases), None)


def _is_decorated(cls: type) -> bool:
    """A class that only inherits the decorator may change methods, but would lose its fields."""
    return attrs.has(cls) and ("__attrs_attrs__" in vars(cls) or not own_annotations(cls))
