"""TOML documents: finding them, reading them, and laying changes over them."""

import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeAlias

import attrs

from pacore.base.errors import InputError, located, suggest
from pacore.base.parameters import FileText, build, convert, parameters, resolve
from pacore.data.channels import ChannelData
from pacore.data.geometry import array_shape
from pacore.plugin import hooks, registry
from pacore.plugin.stages import STAGE_KINDS
from pacore.reading.text import read_text

Document: TypeAlias = dict[str, Any]
#: The name of a recipe, a TOML file, or a dict of the same tables.
Method: TypeAlias = str | Path | Mapping[str, Any]

TABLES = ("data", "grid", "train", "evaluate", "report", "compare", "followup")
INPUT_KEYS = {"files", "manifest", "table", "use"}
_UNNAMED = Path("pipeline")


def recipes() -> dict[str, Path]:
    """The TOML file of each recipe."""
    return {path.stem: path for path in hooks.call("pacore_recipes")}


@attrs.frozen(kw_only=True)
class Suits:
    """`[suits]`: what a recipe is made for, so that pacore can recommend it."""

    arrays: tuple[Literal["linear", "convex", "ring", "arc", "matrix", "bowl"], ...] = ()
    #: Whether it takes pulse-echo scans. With `arrays`, it is then recommended for those alone.
    pulse_echo: bool = False


def recommendations(scan: object) -> list[str]:
    """A sentence for each recipe that is made for the array of this scan."""
    if not isinstance(scan, ChannelData):
        return []
    shape, found = array_shape(scan.element_positions_mm), []
    for name, path in recipes().items():
        with suppress(InputError):  # `pacore plugins` reports a broken recipe.
            suits = build(Suits, load(path).get("suits", {}))
            if shape in suits.arrays and suits.pulse_echo == scan.is_pulse_echo:
                found.append(f"The recipe {name} is made for this {shape} array: pacore run {name}")
    return found


def find(name: str | Path) -> Path:
    """The file that `name` points at, or else the recipe of that name."""
    path = resolve(name)
    if path.is_file():
        return path
    known = recipes()
    if str(name) not in known:
        raise InputError(f"{name}: there is no such file or recipe. {suggest(str(name), known)}")
    return known[str(name)]


def load(path: Path) -> Document:
    try:
        document: Document = _remember_folder(tomllib.loads(read_text(path)), path.parent)
    except tomllib.TOMLDecodeError as error:
        hint = "Text needs plain quotes, and a path with backslashes 'single' ones."
        raise InputError(f"{path}: is not valid TOML: {error}. {hint}") from None
    return _checked(document, path)


def obtain(given: Method) -> tuple[Path, Document]:
    """The document, with its path. A dict has a made-up one, for its name."""
    if isinstance(given, Mapping):
        return _UNNAMED, _checked(dict(given), _UNNAMED)
    path = find(given)
    return path, load(path)


def _checked(document: Document, path: Path) -> Document:
    for key in document.keys() & {*TABLES, "demo", "suits"}:
        with located(path):
            convert(f"[{key}]", document[key], dict[str, Any])
    with located(path), located("[suits]"):
        build(Suits, document.get("suits", {}))
    return document


def _remember_folder(value: Any, folder: Path) -> Any:
    if isinstance(value, dict):
        return {key: _remember_folder(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_remember_folder(item, folder) for item in value]
    if isinstance(value, str):
        value = FileText(value)
        value.folder = folder
    return value


def require_known(document: Mapping[str, Any], known: Iterable[str]) -> None:
    for key in document.keys() - set(known):
        raise InputError(f"unknown key {key!r}. {suggest(key, known)}")


def tables(document: Document, key: str) -> list[Document]:
    """The `[[key]]` tables, of which there must be at least one."""
    found = document.get(key)
    if not (found and isinstance(found, list) and all(isinstance(t, dict) for t in found)):
        raise InputError(f"has no [[{key}]] table. Add one for each {key}, in double brackets.")
    return found


def step_name(table: Mapping[str, Any]) -> str:
    return str(table.get("name") or str(table.get("use", "")).rpartition(":")[2])


def dataset_keys(data: Mapping[str, Any]) -> set[str]:
    """The keys of a `[data]` table that are parameters of its dataset."""
    if "use" not in data:
        return set()
    with located("[data]"):
        dataset = registry.find(convert("use", data["use"], str), "dataset").load()
    return data.keys() & parameters(dataset).keys()


def with_data(document: Document, data: Mapping[str, Any]) -> Document:
    """`data` laid over `[data]`. New inputs replace the old, with their dataset's parameters."""
    old = document.get("data", {})
    dropped = INPUT_KEYS | dataset_keys(old) if data.keys() & INPUT_KEYS else set()
    return document | {"data": {key: old[key] for key in old if key not in dropped} | dict(data)}


def with_changes(document: Document, changes: Mapping[str, Any]) -> Document:
    """A copy with each `step.parameter` or `table.key` set."""
    for address, value in flattened(changes).items():
        owner, *keys = address.split(".")
        steps = document.get("step", [])
        names = [step_name(step) for step in tables(document, "step")] if steps else []
        if not keys or owner not in (*names, *TABLES):
            raise InputError(
                f"cannot set {address!r}: expected step.parameter or table.key, and there is no "
                f"{owner!r}. {suggest(owner, [*names, *TABLES])}"
            )
        if owner in names:
            changed = [_step_with(s, keys, value) if step_name(s) == owner else s for s in steps]
            document = document | {"step": changed}
        elif owner == "data" and keys[0] in INPUT_KEYS:
            document = with_data(document, {keys[0]: value})
        else:
            document = _with(document, [owner, *keys], value)
    return document


def flattened(changes: Mapping[str, Any]) -> dict[str, Any]:
    """`a.b = 1` means the same as `"a.b" = 1`."""
    flat: dict[str, Any] = {}
    for key, value in changes.items():
        key = str(key)
        nested = "." not in key and isinstance(value, Mapping)
        flat |= (
            {f"{key}.{inner}": item for inner, item in value.items()} if nested else {key: value}
        )
    return flat


def _step_with(step: Document, keys: list[str], value: Any) -> Document:
    """Another plugin takes a step's place without the parameters that only the old one has."""
    if keys == ["use"] and "use" in step:
        with suppress(InputError):  # It is reported when the step is read.
            old, new = (
                parameters(registry.find(str(each), *STAGE_KINDS).load())
                for each in (step["use"], value)
            )
            step = {key: step[key] for key in step if key in new or key not in old}
    return _with(step, keys, value)


def _with(table: Any, keys: list[str], value: Any) -> Document:
    old: Document = table if isinstance(table, dict) else {}
    return old | {keys[0]: _with(old.get(keys[0]), keys[1:], value) if keys[1:] else value}


def parse_change(text: str) -> tuple[str, Any]:
    """`step.parameter=value` from the command line. A value that is not TOML is plain text."""
    address, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise InputError(f"--set {text}: expected step.parameter=value.")
    try:
        return address, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        if value.startswith("[") and value.endswith("]"):  # A shell has eaten the quotes.
            return address, [item.strip() for item in value[1:-1].split(",")]
        return address, value


def parse_data_keys(changes: Iterable[str]) -> dict[str, Any]:
    """Changes for a command that has only one table, so that `data.` may be left out."""
    return {key.rpartition(".")[2]: value for key, value in map(parse_change, changes)}
