"""The manual's examples run, in order, and its links lead somewhere."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli):
    names = {}
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        file = re.match(r"# (\S+\.(toml|py|csv))\n", code)
        if file:
            Path(file[1]).write_text(code, encoding="utf-8")
        if language == "toml":
            tomllib.loads(code)
        elif language == "python" and not file:
            exec(compile(code, page.name, "exec"), names)
        elif language == "console":
            for line in re.findall(r"^\$ pacore (.*)", code.replace("\\\n", " "), re.M):
                finished = cli(*shlex.split(line, comments=True))
                assert finished.code == 0, f"pacore {line}\n{finished.err}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
