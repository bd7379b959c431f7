import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import pacore
from pacore.pipeline import documents
from tests.core import scenes

# Counts what a reader would miss, in a copy of the report.
PROBE = """<script>addEventListener("load", () => document.title = JSON.stringify({
  pictures: [...document.images].filter(each => each.naturalWidth > 100 && each.alt).length,
  requests: performance.getEntriesByType("resource").length,
  overflows: document.documentElement.scrollWidth > innerWidth}))</script>"""


def in_browser(page, folder):
    browser = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if browser is None:
        pytest.skip("no Chromium is installed")
    copy = folder / "probed.html"
    copy.write_text(
        page.replace("default-src 'none'", "script-src 'unsafe-inline'") + PROBE, "utf-8"
    )
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-quic --disable-component-update --window-size=1200,900 --dump-dom"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *flags.split(), f"--user-data-dir={folder / 'profile'}", copy.as_uri()]
    dom = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, timeout=120
    ).stdout
    return json.loads(re.search("<title>(.*?)</title>", dom)[1])


BUILT_IN = sorted(
    name for name, path in documents.recipes().items() if "demo" in documents.load(path)
)


@pytest.mark.parametrize("recipe", BUILT_IN)
def test_every_demo_gives_a_whole_report_that_works_offline(recipe, workdir):
    result = pacore.demo(recipe)
    assert not result.failures
    assert not [text for text in result.notes if "failed" in text or "left out" in text]
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "simulated data" in page
    assert not re.search(r'(src|href)="(?!data:)|<script|url\(', page)
    pictures = re.findall(r'base64,([^"]+)"', page)
    assert pictures
    assert all(base64.b64decode(each).startswith(b"\x89PNG") for each in pictures)
    assert in_browser(page, workdir) == {
        "pictures": len(pictures),
        "requests": 0,
        "overflows": False,
    }


def test_users_text_stays_text(toys):
    names = {"red": "<b>$\\frac$", "blue": "=1+1"}
    scenes.study(2, label=lambda row: names[row["label"]], remark=lambda _: "@home")
    result = pacore.run("toy.toml", set={"evaluate.positive": "=1+1", "report.cases": 1})
    assert not result.notes
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert "&lt;b&gt;" in page
    row = scenes.table("results/cases.csv")[1]
    assert (row["label"], row["predicted"], row["remark"]) == ("'=1+1", "'=1+1", "'@home")
