"""`pacore plugins` and `pacore check`."""

import json
import shutil
import textwrap
from collections.abc import Sequence

from pacore.authoring.description import Description, Recipe, describe, describe_recipe
from pacore.base.errors import InputError, suggest
from pacore.base.notes import collecting_notes
from pacore.base.state import plain
from pacore.pipeline.documents import parse_data_keys, recipes
from pacore.plugin import hooks, registry
from pacore.plugin.stages import KINDS
from pacore.reading.text import read_text


def show_plugins(name: str | None, *, as_json: bool) -> None:
    """List everything, or describe the plugin and the recipe that have this name."""
    # What is wrong with a module of hooks comes to light when they are asked for their recipes.
    with collecting_notes() as problems:
        files = recipes()
    if name is None:
        plugins = [describe(entry) for entry in registry.entries()]
        listed = [describe_recipe(files[each]) for each in sorted(files)]
        if as_json:
            offers = {key: hooks.offered(key) for key in hooks.OFFERS}
            _print_json({"plugins": plugins, "recipes": listed, **offers, "problems": problems})
        else:
            _print_list(plugins, listed, problems)
        return

    names = {entry.name for entry in registry.entries()}
    if name.rpartition(":")[2] in names:
        entry = registry.find(name)
        entry.load()
        _print_plugin(describe(entry), as_json=as_json)
        if name in files and not as_json:
            print(f"\nA recipe has this name too. `pacore init {name}` copies it.")
    elif name in files:
        _print_recipe(describe_recipe(files[name]), as_json=as_json)
    else:
        raise InputError(f"unknown plugin or recipe {name!r}. {suggest(name, {*names, *files})}")


def show_checks(name: str, changes: Sequence[str]) -> int:
    """Run every check on a plugin, and return the exit status."""
    from pacore.testing import CheckError, UnusableError, checks

    found, failed = checks(name, **parse_data_keys(changes)), 0
    for check in found:
        try:
            check()
            print(f"ok      {check.name}")
        except CheckError as error:
            failed += 1
            print(f"FAILED  {check.name}")
            _print_wrapped("", str(error), 8)
            if isinstance(error, UnusableError):
                print(f"{name} cannot be checked further until that is mended.")
                return 1
    print(f"{name} passes {len(found) - failed} of {len(found)} checks.")
    if registry.find(name).kind == "reader" and "cut-off-file" not in map(str, found):
        print("No file was read. For that, give it a method samples(folder) that writes some.")
    return 1 if failed else 0


def _print_list(plugins: list[Description], listed: list[Recipe], problems: list[str]) -> None:
    width = max((len(each.name) for each in plugins + listed), default=0) + 2
    owners = max((len(each.distribution) for each in plugins), default=0) + 2
    for kind in KINDS:
        print(f"{kind}s")
        for plugin in (each for each in plugins if each.kind == kind):
            text = f"PROBLEM: {plugin.problem}" if plugin.problem else plugin.summary
            _print_wrapped(f"  {plugin.name:{width}}{plugin.distribution:{owners}}", text)
        print()
    print("recipes")
    for recipe in listed:
        text = f"PROBLEM: {recipe.problem}" if recipe.problem else recipe.summary
        _print_wrapped(f"  {recipe.name:{width}}{recipe.command:{owners}}", text)
    for key in hooks.OFFERS:
        print(f"\n[report] {key}")
        for name, summary in hooks.offered(key).items():
            _print_wrapped(f"  {name:{width}}", summary)
    for problem in problems:
        print(f"\nPROBLEM: {problem}")
    print("\n`pacore plugins NAME` describes one.")


def _print_plugin(plugin: Description, *, as_json: bool) -> None:
    if as_json:
        _print_json(plugin)
        return
    title = f"{plugin.name}: {plugin.kind} of {plugin.distribution} {plugin.version}\n{plugin.call}"
    problem = f"PROBLEM: {plugin.problem}" if plugin.problem else ""
    parts = (title.strip(), problem, plugin.summary, plugin.details, " ".join(plugin.traits))
    print("\n\n".join(filter(None, parts)))
    print("\nParameters" if plugin.parameters else "\nIt has no parameters.")
    for each in plugin.parameters:
        unit = f", in {each.unit}" if each.unit else ""
        print(f"  {each.name} = {each.default_text}  ({each.type}{unit})")
        if each.help:
            _print_wrapped("", each.help, 6)


def _print_recipe(recipe: Recipe, *, as_json: bool) -> None:
    text = read_text(recipe.file)
    if as_json:
        _print_json(plain(recipe) | {"kind": "recipe", "text": text})
        return
    name = recipe.name
    print(f"{name}: recipe. Use `pacore {recipe.command} {name}`, or `pacore init {name}` to edit.")
    print(f"\n{text}", end="")


def _print_wrapped(start: str, text: str, indent: int = 0) -> None:
    # Piped output keeps a line for each entry, so that it can be searched.
    columns = shutil.get_terminal_size(fallback=(1000, 0)).columns
    lines = textwrap.wrap(text, max(30, columns - len(start) - indent - 1), break_on_hyphens=False)
    print(start + " " * indent + ("\n" + " " * (len(start) + indent)).join(lines))


def _print_json(value: object) -> None:
    print(json.dumps(plain(value), indent=2))
