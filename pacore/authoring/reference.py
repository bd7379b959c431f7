"""Writes docs/reference.md from the plugins themselves: `python -m pacore.authoring.reference`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pacore.authoring.description import Description, describe, describe_recipe
from pacore.plugin import registry
from pacore.plugin.stages import KINDS

_INTRODUCTION = """# Plugin reference

Every built-in recipe and plugin. `pacore plugins NAME` prints the same, also for plugins that you
install. This page is generated from the source by `make reference`."""


def page() -> str:
    """The reference of the built-in plugins, whatever else is installed."""
    plugins = [describe(entry) for entry in registry.entries() if entry.distribution == "pacore"]
    kinds = {kind: [each for each in plugins if each.kind == kind] for kind in KINDS}
    index = [
        (_heading(kind), ", ".join(f"[{each.name}](#{each.name})" for each in found))
        for kind, found in kinds.items()
    ]
    parts = [_INTRODUCTION, _table(("Kind", "Plugins"), index), "## Recipes", _recipes()]
    for kind, found in kinds.items():
        parts += [f"## {_heading(kind)}", *(part for each in found for part in _entry(each))]
    return "\n\n".join(filter(None, parts)) + "\n"


def _heading(kind: str) -> str:
    return f"{kind.replace('-', ' ').capitalize()}s"


def _recipes() -> str:
    (own,) = (e for e in registry.entries("hooks") if e.qualified_name == "pacore:recipes")
    found = map(describe_recipe, sorted(own.load().pacore_recipes(), key=lambda path: path.stem))
    rows = [(f"`pacore {each.command} {each.name}`", each.summary) for each in found]
    return _table(("Command", "What it does"), rows)


def _entry(plugin: Description) -> Iterator[str]:
    yield f"### {plugin.name}"
    yield plugin.summary
    yield " ".join([f"`{plugin.call}`"] * bool(plugin.call) + list(plugin.traits))
    yield plugin.details
    rows = [
        (f"`{each.name}`", each.type, each.unit, f"`{each.default_text}`", each.help)
        for each in plugin.parameters
    ]
    yield _table(("Parameter", "Type", "Unit", "Default", "Meaning"), rows) if rows else ""


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


if __name__ == "__main__":
    Path("docs/reference.md").write_text(page(), encoding="utf-8", newline="\n")
