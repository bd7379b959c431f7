"""Small studies on disk, for the toy plugins."""

import csv
import json
import time
from pathlib import Path

import h5py
import numpy as np

TOYS = Path(__file__).with_name("toys.py")
SPECTRA = {"red": (0.9, 0.1, 0.3), "blue": (0.1, 0.9, 0.3)}
DATA = """
[data]
manifest = "cases.csv"
axes = ["wavelength", "z", "x"]
wavelengths_nm = [700, 710, 720]
pixel_mm = 1
"""
STEPS = """
[[step]]
use = "above"
[[step]]
use = "values"
[[step]]
use = "nearest"
"""
EVALUATE = """
[evaluate]
metrics = ["accuracy", "sensitivity"]
positive = "red"
"""


def cube(label, seed=0, size=(6, 8)):
    """A 2 × 3 patch of one spectrum, at rows 1 to 2 and columns 4 to 6, on a dark ground."""
    values = np.random.default_rng(seed).uniform(0, 0.02, (3, *size))
    values[:, 1:3, 4:7] += np.reshape(SPECTRA.get(label, 0), (-1, 1, 1))
    return values


def write_manifest(rows, path="cases.csv"):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)


def study(patients=4, **columns):
    """A red and a blue scan for each patient, and `toy.toml`. Columns are functions of a row."""
    rows = []
    for patient in range(patients):
        for label in SPECTRA:
            row = {"file": f"{label}{patient}.npy", "label": label, "patient": f"P{patient}"}
            np.save(row["file"], cube(label, len(rows)))
            rows.append(row | {name: make(row) for name, make in columns.items()})
    write_manifest(rows)
    Path("toy.toml").write_text(DATA + EVALUATE + STEPS)
    return rows


def table(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def stored(case, name, out="results"):
    with h5py.File(Path(out) / "cases" / f"{case}.h5") as file:
        return file[name][()]


def record(out="results"):
    return json.loads((Path(out) / "run.json").read_text(encoding="utf-8"))


def calls(word):
    """The logged calls that start with `word`, since the log was last cleared."""
    log = Path("calls.log")
    lines = log.read_text().splitlines() if log.exists() else []
    return [line.split()[1:] for line in lines if line.split()[0] == word]


def clear_calls():
    Path("calls.log").unlink(missing_ok=True)


def published(out="results"):
    """The bytes of each result."""
    paths = (path for path in Path(out).rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in paths if not {"cache", ".pacore"} & set(p.parts)}


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
