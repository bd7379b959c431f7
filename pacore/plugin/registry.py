"""Finds plugins by entry point, and imports each only when it is used."""

import ast
import re
import sys
import uuid
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import entrypoints

from pacore.base.arguments import checked
from pacore.base.errors import InputError, explain, located, suggest
from pacore.base.parameters import build
from pacore.base.state import files_digest
from pacore.plugin.stages import KINDS, Plugin

HOOK_GROUP = "pacore"


@attrs.frozen(kw_only=True)
class Entry:
    """A plugin or a module of hooks that is declared, but perhaps not imported yet."""

    name: str
    #: One of `KINDS`, or "hooks".
    kind: str
    distribution: str
    version: str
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
        if self.kind in KINDS and _kind_of(loaded) != self.kind:
            raise InputError(
                f"The plugin {self.name!r} of {self.distribution} must be an attrs class "
                f"that derives from pacore.{KINDS[self.kind].__name__}."
            )
        return loaded


_from_files: dict[Path, list[Entry]] = {}
#: The modules that the last of those files imported from its own folder.
_neighbours: list[str] = []


@cache
def _installed() -> list[Entry]:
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
                    load=partial(_import, target),
                )
                for name, target in config[group].items()
            ]
    return sorted(found, key=lambda entry: (entry.name, entry.distribution))


def _import(target: str) -> Any:
    return entrypoints.EntryPoint.from_string(target, "").load()


def entries(*kinds: str) -> list[Entry]:
    """Everything of these kinds (all plugins by default), without importing any of it."""
    everything = _installed() + [entry for found in _from_files.values() for entry in found]
    return [entry for entry in everything if entry.kind in (kinds or KINDS)]


def find(name: str, *kinds: str) -> Entry:
    """The plugin called `name` or `distribution:name`, which must be of one of these kinds."""
    owner, _, bare = name.rpartition(":")
    matches = [
        entry
        for entry in entries()
        if entry.name == bare and owner.replace("_", "-") in ("", entry.distribution)
    ]
    if not matches:
        raise InputError(
            f"unknown plugin {name!r}. {suggest(bare, {e.name for e in entries(*kinds)})}"
        )
    if len(matches) > 1:
        choices = " or ".join(repr(entry.qualified_name) for entry in matches)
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
    try:
        source = path.read_bytes()
        version = files_digest(sorted(_with_neighbours(path, set())))[:12]
        if path in _from_files and _from_files[path][0].version == version:
            return
        module = _run(source, path, f"_pacore_file_{version}")
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{path}: cannot be imported ({explain(error)}). Mend the file."
        ) from error
    owner = path.stem.replace("_", "-")

    def entry(name: str, kind: str, value: Any) -> Entry:
        return Entry(name=name, kind=kind, distribution=owner, version=version, load=lambda: value)

    _from_files[path] = [entry(path.stem, "hooks", module)] + [
        entry(re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower(), kind, value)
        for name, value in vars(module).items()
        if (kind := _kind_of(value)) and value.__module__ == module.__name__ and name[0] != "_"
    ]


def plugin_files() -> list[Path]:
    """The files that `add_plugin_file` has run."""
    return list(_from_files)


def _run(source: bytes, path: Path, name: str) -> ModuleType:
    # Compiled from the text, since cached bytecode can miss an edit made within a second.
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    # As a script can, it may import the modules beside it: its own, and as they are now.
    for stale in _neighbours:
        sys.modules.pop(stale, None)
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)
    sys.path.insert(0, folder)
    before = set(sys.modules)
    try:
        exec(compile(source, path, "exec"), vars(module))
    finally:
        sys.path.remove(folder)
        files = {
            each: getattr(sys.modules[each], "__file__", None)
            for each in sys.modules.keys() - before
        }
        _neighbours[:] = [
            each for each, file in files.items() if file and Path(file).parent == path.parent
        ]
    return module


@cache
def source_digest(module_name: str) -> str:
    """A key for the code and data of the package that a module belongs to."""
    package = sys.modules[module_name.partition(".")[0]]
    files = [
        path for folder in getattr(package, "__path__", ()) for path in Path(folder).rglob("*")
    ]
    files = [path for path in files if path.is_file() and "__pycache__" not in path.parts]
    if not files and Path(single := getattr(package, "__file__", None) or "").is_file():
        files = list(_with_neighbours(Path(single), set()))
    # Code that has no file, as in a notebook, could have changed since any earlier run.
    return files_digest(sorted(files)) if files else uuid.uuid4().hex


def _with_neighbours(module: Path, found: set[Path]) -> set[Path]:
    """A module's file, and the code in its own folder that it imports."""
    found.add(module)
    for node in ast.walk(ast.parse(module.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for each in node.names:
                stem = module.parent / (getattr(node, "module", None) or each.name).split(".")[0]
                if (path := stem.with_suffix(".py")).is_file() and path not in found:
                    _with_neighbours(path, found)
                elif module.parent.name not in ("site-packages", "dist-packages"):
                    found.update(stem.rglob("*.py"))
    return found


def _kind_of(cls: Any) -> str | None:
    if not (isinstance(cls, type) and issubclass(cls, Plugin) and attrs.has(cls)):
        return None
    return next((kind for kind, base in KINDS.items() if issubclass(cls, base)), None)
