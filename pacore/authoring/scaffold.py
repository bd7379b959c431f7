"""Files to start from: the copy of a recipe, and a package for a new plugin."""

import keyword
import os
import re
import sys
from collections.abc import Iterator, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pacore.base.errors import InputError, suggest
from pacore.base.parameters import resolve
from pacore.pipeline import documents
from pacore.plugin import registry
from pacore.plugin.stages import KINDS

_TEMPLATES = Path(__file__).with_name("templates")


def copy_recipe(recipe: str, out: Path | None) -> Path:
    """Copy a recipe, with the files that it refers to, to the TOML file or the folder `out`."""
    known = documents.recipes()
    if recipe not in known:
        raise InputError(f"unknown recipe {recipe!r}. {suggest(recipe, known)}")
    source, out = known[recipe].resolve(), out or Path()
    target = out if out.suffix.lower() == ".toml" and not out.is_dir() else out / source.name
    files = {}
    for path in _referred_to(source, set()):
        if not path.is_relative_to(source.parent):
            raise InputError(f"{recipe} uses {path}, outside its folder. Copy both by hand.")
        copy, content = target.parent / path.relative_to(source.parent), path.read_bytes()
        # Another recipe may have brought the same file.
        if not (copy.is_file() and copy.read_bytes() == content):
            files[copy] = content
    _write_new({target: source.read_bytes()} | files)
    return target


def _referred_to(toml: Path, found: set[Path]) -> set[Path]:
    """The files that a TOML file names by relative paths, and those that they name."""
    for text in _texts(documents.load(toml)):
        path = resolve(text)
        # Unlike Path.is_file, this takes a paragraph of text for a missing file.
        is_file = os.path.isfile(path)  # noqa: PTH113
        if is_file and not Path(text).is_absolute() and path.resolve() not in found:
            found.add(path.resolve())
            if path.suffix == ".toml":
                _referred_to(path, found)
    return found


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)


def shapes(kind: str) -> list[str]:
    """The further starting points for a kind of plugin."""
    return sorted(path.suffix[1:] for path in _TEMPLATES.glob(f"{kind}.*/"))


def write_package(kind: str, name: str, out: Path | None, shape: str | None = None) -> Path:
    """Write an installable package with a working plugin, its test and a benchmark."""
    import jinja2

    singular = re.sub(r"[_ ]", "-", kind.lower()).removesuffix("s")
    if singular not in KINDS:
        raise InputError(f"unknown kind {kind!r}. {suggest(singular, KINDS)}")
    kind, module = singular, f"pacore_{name.replace('-', '_')}"
    if shape not in (None, *shapes(kind)):
        known = [f"{each} --shape {one}" for each in KINDS for one in shapes(each)]
        raise InputError(f"a {kind} has no shape {shape!r}. There are: {', '.join(known)}.")
    own = f"{kind}.{shape}" if shape else kind
    _require_free(name, module)
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
    )
    code = "".join(path.read_text("utf-8") for path in (_TEMPLATES / own).glob("*.py.jinja"))
    imported = set(re.findall(r"^(?:from|import) (\w+)", code, re.MULTILINE))
    facts = {
        "name": name,
        "kind": kind,
        "group": KINDS[kind].group,
        "module": module,
        "cls": _class_name(name, code),
        "libraries": sorted(imported - sys.stdlib_module_names - {"pacore", "pytest"}),
        "has_scans": "scans.jinja" in code,
    }
    folder, files = out or Path(name), {}
    for template in templates.list_templates():
        owner, _, file = template.removesuffix(".jinja").partition("/")
        if owner in ("common", own):
            file = file.replace("MODULE", module).replace("NAME", name)
            files[folder / file] = templates.get_template(template).render(facts).encode()
    _write_new(files)
    return folder


def _require_free(name: str, module: str) -> None:
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name):
        raise InputError(
            f"{name!r} cannot be a plugin's name. Use lower-case letters, digits and hyphens, and "
            "start with a letter, as in my-method."
        )
    owners = [entry.distribution for entry in registry.entries() if entry.name == name]
    owners += ["a recipe"] * (name in documents.recipes())
    owners += ["a TOML table"] * (name in (*documents.TABLES, "method"))
    owners += [f"the module {module}"] * (find_spec(module) is not None)
    if owners:
        raise InputError(f"The name {name!r} is taken by {owners[0]}. Choose another.")


def _class_name(name: str, code: str) -> str:
    """`my-method` is `MyMethod`, unless that would hide something that its files import."""
    cls = "".join(word.capitalize() for word in name.split("-"))
    taken = keyword.iskeyword(cls) or re.search(rf"import .*\b{cls}\b", code)
    return f"{cls}Plugin" if taken else cls


def _write_new(files: Mapping[Path, bytes]) -> None:
    """Write all of the files, or none if one is in the way."""
    for path in files:
        if path.exists():
            raise InputError(f"{path}: already exists. Move it, or choose another --out.")
    for path, content in files.items():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(content)
        except OSError as error:
            raise InputError(
                f"{path}: cannot be written ({error.strerror}). Choose another --out."
            ) from None
