"""What there is to say about a plugin or a recipe, read from its own source."""

import ast
import inspect
import json
import textwrap
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import attrs

from pacore.base.annotations import annotations, in_words
from pacore.base.errors import InputError, explain
from pacore.base.parameters import parameters
from pacore.base.state import plain
from pacore.pipeline import documents
from pacore.pipeline.wiring import signature, type_names
from pacore.plugin import registry
from pacore.plugin.stages import Metric, Reader, Stage
from pacore.reading.text import read_text

# An ending comes before any shorter one that it ends with.
_UNITS = {
    "m_s": "m/s", "per_cm": "1/cm", "per_mm": "1/mm", "cm": "cm", "mm": "mm", "um": "µm",
    "nm": "nm", "m": "m", "hz": "Hz", "mhz": "MHz", "db": "dB", "deg": "°", "rad": "rad",
    "mj": "mJ", "ms": "ms", "us": "µs", "s": "s",
}  # fmt: skip


@attrs.frozen(kw_only=True)
class Parameter:
    name: str
    #: What to write in TOML, in words.
    type: str
    unit: str
    required: bool
    default: Any
    help: str
    #: The range of a number, where `between` checks it.
    ends: tuple[float, float] | None = None

    @property
    def default_text(self) -> str:
        """As TOML would have it."""
        if self.default is None:
            return "required" if self.required else "none"
        return json.dumps(self.default, ensure_ascii=False, separators=(", ", " = "))


@attrs.frozen(kw_only=True)
class Description:
    name: str
    kind: str
    distribution: str
    version: str
    summary: str = ""
    #: The rest of the docstring, which ends with the reference.
    details: str = ""
    #: The type of each input, by name.
    inputs: dict[str, str] = attrs.field(factory=dict)
    output: str = ""
    #: Short facts, such as whether it learns.
    traits: tuple[str, ...] = ()
    parameters: tuple[Parameter, ...] = ()
    #: Why it cannot be used, or cannot be used by its bare name.
    problem: str | None = None

    @property
    def call(self) -> str:
        """Its inputs and output in one line."""
        inputs = ", ".join(f"{name}: {types}" for name, types in self.inputs.items())
        return f"({inputs}) -> {self.output}" if inputs else ""


@attrs.frozen(kw_only=True)
class Recipe:
    name: str
    #: `run` for a pipeline and `bench` for a benchmark.
    command: str = "run"
    summary: str = ""
    file: Path
    problem: str | None = None


def describe(plugin: str | registry.Entry) -> Description:
    """What `pacore plugins NAME` shows. One that cannot be imported is described by its problem."""
    entry = plugin if isinstance(plugin, registry.Entry) else registry.find(str(plugin))
    known = Description(
        name=entry.name, kind=entry.kind, distribution=entry.distribution, version=entry.version
    )
    try:
        cls = entry.load()
        summary, _, details = inspect.cleandoc(cls.__doc__ or "").partition("\n\n")
        known = attrs.evolve(known, summary=" ".join(summary.split()), details=details)
        known = attrs.evolve(known, parameters=_parameters(cls), traits=_traits(cls), **_call(cls))
        registry.find(entry.name)
    except Exception as error:
        return attrs.evolve(known, problem=explain(error))
    return known


def describe_recipe(path: Path) -> Recipe:
    try:
        command = "bench" if "method" in documents.load(path) else "run"
        first_line = read_text(path).partition("\n")[0]
    except (InputError, OSError) as error:
        return Recipe(name=path.stem, file=path, problem=explain(error))
    summary = first_line[1:].strip() if first_line.startswith("#") else ""
    return Recipe(name=path.stem, command=command, summary=summary, file=path)


def _call(cls: type) -> dict[str, Any]:
    if not issubclass(cls, Stage | Metric):
        return {}
    declared = signature(cls)
    inputs = {
        name: type_names(types) + (" or none" if name in declared.optional else "")
        for name, types in declared.inputs.items()
    }
    output = "number" if issubclass(cls, Metric) else type_names(declared.returns)
    return {"inputs": inputs, "output": output}


def _traits(cls: type) -> tuple[str, ...]:
    if issubclass(cls, Stage) and cls.fit is not Stage.fit:
        return ("Learns from training cases.",)
    if issubclass(cls, Reader) and cls.suffixes:
        return (f"Reads {', '.join(cls.suffixes)}.",)
    if issubclass(cls, Metric) and hasattr(cls, "higher_is_better"):
        return (f"{'Higher' if cls.higher_is_better else 'Lower'} is better.",)
    return ()


def _parameters(cls: type) -> tuple[Parameter, ...]:
    # A subclass that only changes a default keeps its base's help.
    helps = {name: text for base in cls.__mro__[::-1] for name, text in _helps(base).items()}
    return tuple(
        Parameter(
            name=name,
            type=in_words(annotations(cls)[name], toml=True),
            unit=next((unit for end, unit in _UNITS.items() if name.endswith(f"_{end}")), ""),
            required=field.default is attrs.NOTHING,
            default=plain(_default(field.default)),
            help=helps.get(name, ""),
            ends=getattr(field.validator, "ends", None),
        )
        for name, field in parameters(cls).items()
    )


def _default(default: Any) -> Any:
    if hasattr(default, "factory"):
        return None if default.takes_self else default.factory()
    return None if default is attrs.NOTHING else default


@cache
def _helps(cls: type) -> dict[str, str]:
    """The `#:` comment above each field that the class itself declares."""
    found = {}
    with suppress(OSError, TypeError, SyntaxError):  # A class from a notebook has no source.
        lines = textwrap.dedent(inspect.getsource(cls)).splitlines() if attrs.has(cls) else []
        for node in ast.walk(ast.parse("\n".join(lines))):
            if isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
                above = (line.strip() for line in reversed(lines[: node.lineno - 1]))
                if comment := list(takewhile(lambda line: line.startswith("#:"), above)):
                    found[node.target.id] = " ".join(line[2:].strip() for line in comment[::-1])
    return found
