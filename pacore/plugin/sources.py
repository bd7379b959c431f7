"""The code that a plugin is made of: its key for the cache, and running a file as it is now."""

import ast
import importlib.util
import os
import sys
import sysconfig
import uuid
from collections.abc import Collection
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from pacore.base.state import files_digest

#: Code in these folders is installed, and is not followed.
_PACKAGES = ("site-packages", "dist-packages")
_LIBRARIES = (Path(sysconfig.get_path("stdlib")).resolve(), Path(__file__).resolve().parents[1])


#: For each package: its key, and how its files looked when that was made.
_keys: dict[ModuleType, tuple[str, object]] = {}


def source_digest(module_name: str) -> str:
    """A key for the code and data of the package that a module belongs to."""
    package = sys.modules[module_name.partition(".")[0]]
    if key := vars(package).get("__pacore_version__"):
        return str(key)
    if package not in _keys:
        files = _files(package)
        # Code that has no file, as in a notebook, could have changed since any earlier run.
        _keys[package] = files_digest(files) if files else uuid.uuid4().hex, _stamps(files)
    return _keys[package][0]


def look_again() -> None:
    """Give a new key to each package that has been edited since this process first used it.

    Its code may have been reloaded or not, so the key is one that no other process shares.
    """
    for package, (_, then) in list(_keys.items()):
        if not _is_installed(package.__spec__) and (now := _stamps(_files(package))) != then:
            _keys[package] = uuid.uuid4().hex, now


def _files(package: ModuleType) -> list[Path]:
    files: list[Path] = []
    for top in getattr(package, "__path__", ()):
        for folder, inner, names in os.walk(top):
            inner[:] = sorted(set(inner) - {"__pycache__"})
            files += filter(Path.is_file, (Path(folder, name) for name in sorted(names)))
    single = Path(getattr(package, "__file__", None) or "")
    return files or (_with_imports(single) if single.is_file() else [])


def _stamps(files: list[Path]) -> object:
    return [(stat.st_mtime_ns, stat.st_size) for stat in map(Path.stat, files)]


def version(path: Path) -> str:
    """Changes with a file, and with any of the user's own code that it imports."""
    return files_digest(_with_imports(path))[:12]


def _with_imports(path: Path) -> list[Path]:
    imported = _imported(path)
    return [path, *(file for name in sorted(imported) for file in imported[name])]


def run(path: Path, kept: Collection[str]) -> tuple[ModuleType, str]:
    """A file's module and version. Its own imports are made afresh, but for those `kept`."""
    # As a script can, it may import the modules beside it, now or later.
    if (folder := str(path.parent)) not in sys.path:
        sys.path.append(folder)
    sys.path.insert(0, folder)
    try:
        module = _run_afresh(path, kept, first := version(path))
        # It may have added folders to `sys.path`, and only now can its imports be found.
        final = version(path)
        return module if final == first else _run_afresh(path, kept, final), final
    finally:
        sys.path.remove(folder)


def _run_afresh(path: Path, kept: Collection[str], key: str) -> ModuleType:
    stale = {name: files for name, files in _imported(path).items() if name not in kept}
    # Inner modules go first, since a folder without an `__init__.py` looks up its parent.
    for name in sorted((n for n in [*sys.modules] if n.partition(".")[0] in stale), reverse=True):
        if not _is_installed(getattr(sys.modules[name], "__spec__", None)):
            del sys.modules[name]
    # Bytecode misses an edit that keeps a file's size and second, so none is used.
    for file in (file for files in stale.values() for file in files):
        with suppress(OSError):
            Path(importlib.util.cache_from_source(file)).unlink()
    importlib.invalidate_caches()
    module = sys.modules[f"_pacore_file_{key}"] = ModuleType(f"_pacore_file_{key}")
    vars(module).update(__file__=str(path), __pacore_version__=key)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


def _imported(path: Path) -> dict[str, list[Path]]:
    """The files of each module or package of the user's that a file imports, directly or not."""
    found: dict[str, list[Path]] = {"__main__": []}
    waiting = [path]
    while waiting:
        for name in _import_names(waiting.pop().read_bytes()) - found.keys():
            found[name] = _own_files(name, path.parent)
            waiting += found[name]
    return {name: files for name, files in found.items() if files}


def _own_files(name: str, folder: Path) -> list[Path]:
    spec = PathFinder.find_spec(name, [str(folder)])
    if spec and spec.origin and not spec.submodule_search_locations:
        return [Path(spec.origin)]  # A neighbour belongs to the file, wherever the two lie.
    if not (spec and spec.origin):
        with suppress(ValueError):  # A loaded module that does not say where it came from.
            spec = importlib.util.find_spec(name) or spec
    if spec is None or _is_installed(spec):
        return []
    folders = spec.submodule_search_locations or ()
    files = sorted(file for each in folders for file in Path(each).rglob("*.py"))
    return files or [*filter(Path.is_file, [Path(spec.origin or "")])]


def _is_installed(spec: ModuleSpec | None) -> bool:
    places = (
        [spec.origin] if spec and spec.has_location else spec and spec.submodule_search_locations
    )
    parents = {each for place in places or () for each in Path(place or "").resolve().parents}
    return not places or any(p in _LIBRARIES or p.name in _PACKAGES for p in parents)


@lru_cache(maxsize=4096)
def _import_names(source: bytes) -> frozenset[str]:
    """The top-level names that some code imports, also within its functions."""
    names = []
    with suppress(SyntaxError, ValueError):  # If it is ever run, it says so itself.
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import():
                    names += [each.name for each in node.names]
                case ast.ImportFrom(level=0, module=str(name)):
                    names.append(name)
                case ast.Call(args=[ast.Constant(str(name)), *_]):
                    names += [name] * ast.unparse(node.func).endswith("import_module")
    return frozenset(filter(None, (name.partition(".")[0] for name in names)))
