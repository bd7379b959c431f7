import base64
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import pacore
from pacore.pipeline import documents
from tests.core import scenes

# Counts what a reader would miss in a copy of the report, on the screen and then on A4 paper.
PROBE = """<script>addEventListener("load", () => {
  const beyond = edge => [...document.querySelectorAll("img, table")]
    .filter(each => each.getBoundingClientRect().right > edge + 1).length;
  const found = {
    pictures: [...document.images].filter(each => each.naturalWidth > 100 && each.alt).length,
    requests: performance.getEntriesByType("resource").length,
    overflows: document.documentElement.scrollWidth > innerWidth};
  for (const rule of document.styleSheets[0].cssRules) if (rule.media) rule.media.mediaText = "all";
  document.documentElement.style.width = "190mm";
  found.cut_off_in_print = beyond(document.documentElement.offsetWidth);
  document.title = JSON.stringify(found)})</script>"""


def in_browser(page, folder):
    browser = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if browser is None:
        pytest.skip("no Chromium is installed")
    copy = folder / "probed.html"
    copy.write_text(
        page.replace("default-src 'none'", "default-src 'none'; script-src 'unsafe-inline'")
        + PROBE,
        "utf-8",
    )
    flags = "--headless --disable-gpu --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-quic --disable-component-update --window-size=1200,900 --dump-dom"
    flags += " --enable-logging=stderr"
    flags += " --no-sandbox" if hasattr(os, "geteuid") and os.geteuid() == 0 else ""
    command = [browser, *flags.split(), f"--user-data-dir={folder / 'profile'}", copy.as_uri()]
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120)
    errors = [line for line in shown.stderr.splitlines() if "CONSOLE" in line]
    return json.loads(re.search("<title>(.*?)</title>", shown.stdout)[1]) | {"errors": errors}


BUILT_IN = sorted(
    name for name, path in documents.recipes().items() if "demo" in documents.load(path)
)


@pytest.mark.demos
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
        "cut_off_in_print": 0,
        "errors": [],
    }


def test_the_browser_check_finds_a_missing_picture_and_a_table_wider_than_the_paper(toys):
    scenes.study(1)
    pacore.run("toy.toml", set={"report.cases": 0})
    page = Path("results/report.html").read_text(encoding="utf-8")
    found = in_browser(page + '<img src="absent.png"><table style="min-width: 900px">', Path.cwd())
    assert found["errors"] and found["cut_off_in_print"] == 1


def test_a_scan_of_several_frames_shows_one_with_a_target_and_all_answers(toys):
    scenes.study(2)
    pacore.run("toy.toml", out="trained", set={"report.cases": 0})
    np.save("film.npy", [scenes.cube(label) for label in ("dark", "red", "blue")])
    axes = {"data.axes": ["frame", "wavelength", "z", "x"]}
    result = pacore.apply("trained/model.npz", "film.npy", set=axes | {"report.cases": 1})
    assert result.methods[0].by_frame == {"film": ["none", "red", "blue"]}
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "nearest, frame 2 of 3" in page and "Answers by frame" in page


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


def test_a_case_is_shown_with_its_answers_probability_or_its_share_of_a_map(toys):
    scenes.study(3)
    pacore.run("toy.toml", set={"nearest.use": "lda", "report.cases": 1})
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "class: red · its share: 1 · true class: red · the model was trained on" in page

    Path("rows.csv").write_text("label,size\na,1\na,4\na,2\nb,3\nb,7\nb,5")
    pacore.run({"step": [{"use": "lda"}]}, "rows.csv", set={"report.cases": 1})
    row = scenes.table("results/cases.csv")[0]
    chance = float(row[f"probability_{row['predicted']}"])
    assert f"probability: {chance:.3g} ·" in Path("results/report.html").read_text(encoding="utf-8")


def test_an_answer_without_a_picture_is_shown_with_its_scan_and_only_the_steps_that_ran(toys):
    Path("whole.py").write_text(
        "import attrs, pacore\n@attrs.frozen\nclass Whole(pacore.Classifier):\n"
        "    def __call__(self, image: pacore.Image, mask: pacore.Mask) -> pacore.Labels:\n"
        "        return pacore.Labels(values=[1], classes=['red'])\n"
    )
    np.save("mask.npy", scenes.cube("red")[0] > 0.5)
    scenes.study(1, mask=lambda _: "mask.npy")
    steps = "[[step]]\nuse = 'scale'\nwhen = 'white'\n[[step]]\nuse = 'whole'"
    Path("toy.toml").write_text(scenes.DATA + steps)
    assert not pacore.run("toy.toml", plugins=["whole.py"], set={"report.cases": 1}).notes
    page = Path("results/report.html").read_text(encoding="utf-8")
    assert "<figcaption>data" in page and "<td>whole</td>" in page
    assert "<td>scale</td>" not in page and "was trained" not in page
