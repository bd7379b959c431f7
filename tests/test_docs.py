"""The manual's examples run in order and print what it says, and its links lead somewhere.

What an example prints stands under its `$ pacore` line, or in an `output` block after its Python.
Lines may be left out, spacing does not count, and `...` stands for any text. As in a notebook, the
value of a Python block's last line counts as printed.
"""

import ast
import io
import json
import re
import shlex
import tomllib
from contextlib import redirect_stdout
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOTEBOOK = ROOT / "docs" / "first-steps.ipynb"


def require_printed(shown, printed):
    rest = " ".join(printed.split())
    for line in filter(None, (" ".join(line.split()) for line in shown.splitlines())):
        pattern = ".*?".join(map(re.escape, line.split("...")))
        found = re.search(rf"(?<!\S){pattern}(?!\S)", rest)
        assert found, f"The manual shows\n{line}\nand the example prints\n{printed}"
        rest = rest[found.end() :]


def run_python(code, page, names):
    """What the code prints, and the value of its last line."""
    tree, value = ast.parse(code), None
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(tree, page.name, "exec"), names)
        if last is not None:
            value = eval(compile(ast.Expression(last.value), page.name, "eval"), names)
    return printed.getvalue(), value


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_print_what_is_shown(page, cli):
    names = {}
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
    for (language, code), (following, shown) in zip(blocks, [*blocks[1:], ("", "")], strict=False):
        file = re.match(r"# (\S+\.(toml|py|csv))\n", code)
        if file:
            Path(file[1]).write_text(code, encoding="utf-8")
        if language == "toml":
            tomllib.loads(code)
        elif language == "python" and not file:
            printed, value = run_python(code, page, names)
            if following == "output":
                require_printed(shown, printed if value is None else f"{printed}{value!r}")
            else:
                assert not printed, f"Show in an `output` block that this prints:\n{printed}"
        elif language == "console":
            commands = re.findall(
                r"^\$ pacore (.*)\n((?:(?!\$ ).*\n)*)", code.replace("\\\n", " "), re.M
            )
            for line, under in commands:
                finished = cli(*shlex.split(line, comments=True))
                is_refused = bool(re.search("^(Error|FAILED|Failed)", under, re.M))
                assert (finished.code != 0) == is_refused, f"pacore {line}\n{finished.err}"
                # Twice, since a terminal mixes the two streams.
                require_printed(under, f"{finished.out}\n{finished.err}\n" * 2)


@pytest.mark.parametrize("shown", ["accuracy 0.9", "accuracy 0.95", "n 4\naccuracy 0.93"])
def test_a_stale_figure_is_caught(shown):
    require_printed("accuracy 0.9...\nn 4", "accuracy   0.93\nauc 1\nn 4")
    with pytest.raises(AssertionError):
        require_printed(shown, "accuracy   0.93\nauc 1\nn 4")


def words(text):
    return [float(word) if re.fullmatch(r"[\d.]+", word) else word for word in text.split()]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_notebook_gives_its_stored_outputs(workdir):
    """To renew them: jupyter execute --inplace docs/first-steps.ipynb"""
    names, cells = {}, json.loads(NOTEBOOK.read_text("utf-8"))["cells"]
    for cell in (each for each in cells if each["cell_type"] == "code"):
        _, value = run_python("".join(cell["source"]), NOTEBOOK, names)
        stored = cell["outputs"][-1]["data"]
        if "image/png" in stored:
            assert value._repr_png_()
        else:
            shown = words("".join(stored["text/plain"]))
            assert words(repr(value)) == pytest.approx(shown, abs=0.03)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", [*PAGES, NOTEBOOK], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"
