"""pyproject.toml lists the libraries that the product imports, and no others."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[1]
#: These come with numba, and with the extra `cluster`.
INDIRECT = {"llvmlite", "cloudpickle", "dask", "distributed"}


def imported():
    names = set()
    for path in [*(ROOT / "pacore").rglob("*.py"), *(ROOT / "plugins").rglob("*.py")]:
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {each.name for each in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    tops = {name.partition(".")[0] for name in names}
    return tops - sys.stdlib_module_names - {"pacore", "pacore_plugins"} - INDIRECT


def test_the_dependencies_are_what_is_imported_and_each_has_a_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    listed = [Requirement(each) for each in project["dependencies"]]
    owners = packages_distributions()
    needed = {canonicalize_name(owners.get(name, [name])[0]) for name in imported()}
    assert {canonicalize_name(each.name) for each in listed} == needed
    assert all(">=" in str(each.specifier) for each in listed)
