"""Draws the rows that docs/performance.md has in bold: `python -m tests.speed.chart`."""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
ROW = r"^\| \*\*(.+?)\*\*.*\|.*\| ([^|:,']+)[^|]*\| ([\d.]+)× \|$"

rows = re.findall(ROW, (DOCS / "performance.md").read_text("utf-8"), re.M)[::-1]
figure = Figure(figsize=(8, 3.4), layout="constrained")
panel = figure.subplots()
names, ratios = [f"{work}, against {peer}" for work, peer, _ in rows], [float(r[2]) for r in rows]
bars = panel.barh(names, [ratio - 1 for ratio in ratios], left=1, color="#0072b2")
panel.bar_label(bars, [f"{ratio:g}×" for ratio in ratios], padding=3)
panel.set(xscale="log", xlim=(1, 700), xlabel="times as fast, on two cores")
panel.xaxis.set_major_formatter("{x:g}")
panel.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "images" / "performance.png", dpi=100)
