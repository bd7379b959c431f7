"""Writes a dataset's cases to files, with a manifest: a model for arranging one's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.base.errors import InputError, writing
from pacore.data.case import Case, Marks, ScanLike
from pacore.data.regions import Outline, Rectangle, Regions
from pacore.data.scan import Metadata
from pacore.output.folder import ResultFolder
from pacore.pipeline.inputs import Inputs
from pacore.pipeline.spec import data_settings
from pacore.plugin import registry
from pacore.plugin.stages import Dataset
from pacore.reading.blocks import Block
from pacore.reading.manifest import with_distinct_ids
from pacore.reading.open_scan import OpenScan
from pacore.reading.table import write_table
from pacore.reading.truth import read_truth


def write_dataset(name: str, parameters: Mapping[str, Any], out: Path) -> Path:
    """Returns the manifest's path."""
    table = {"use": name, **parameters}
    inputs, given = Inputs.parse(table), data_settings({"data": table}, ()).given
    cases = with_distinct_ids(inputs.dataset())
    with ResultFolder.open(out) as folder:
        folder.require_room(["cases.csv"])
        with writing(out):
            rows = [_write_case(inputs.dataset, c, given, folder.staging) for c in cases]
            marks = {"simulated": "yes"} if inputs.simulated else {}
            if inputs.simulated and hasattr(inputs.dataset, "seed"):
                marks["seed"] = str(inputs.dataset.seed)  # Another seed's patients are others.
            rows = [row | marks for row in rows]
            header = list(dict.fromkeys(column for row in rows for column in row))
            cells = ([row.get(column, "") for column in header] for row in rows)
            write_table(folder.staging / "cases.csv", header, cells)
        folder.publish()
    return out / "cases.csv"


def _write_case(dataset: Dataset, case: Case, given: Metadata, folder: Path) -> dict[str, str]:
    def written(origin: ScanLike, keys: Metadata, suffix: str) -> str:
        source = OpenScan.open(origin, keys)
        data = source.read(Block(), source.selected_bands(keys))
        return dataset.write(data, folder / f"{case.id}{suffix}").name

    row = {"file": written(case.data, given.under(case.metadata), "")}
    for name, origin in case.companions.items():
        if isinstance(origin, Regions | tuple):
            row[name] = _write_marks(origin, folder / f"{case.id}-{name}")
        else:
            row[name] = written(origin, Metadata(), f"-{name}")
    if case.truth is not None:
        row["truth"] = _write_marks(case.truth, folder / f"{case.id}-truth")
    return row | case.row


def _write_marks(marks: Marks, stem: Path) -> str:
    """Rectangles as CSV, other outlines as GeoJSON, and a label image as ENVI, with its names."""
    truth = read_truth(marks)
    if truth.picture is None and (truth.has_planes or not all(map(_is_box, truth.outlines))):
        path = Path(f"{stem}.geojson")
        writers = (entry.load()() for entry in registry.entries("reader"))
        next(w for w in writers if hasattr(w, "write") and w.accepts(path)).write(path, truth)
        return path.name
    if truth.has_planes:
        raise InputError(f"{stem.name}: a stack of label images cannot be written. Give outlines.")
    if truth.picture is None:
        path = Path(f"{stem}.csv")
        write_table(path, list(attrs.fields_dict(Rectangle)), map(attrs.astuple, truth.rectangles))
        return path.name
    if len(truth.classes) > 255 or any(set(name) & set(",{}") for name in truth.classes):
        raise InputError(
            f"{stem.name}: a label image is written with at most 255 classes, whose names hold no "
            "comma or brace. Change the dataset's classes."
        )
    lines, samples = truth.picture.shape
    truth.picture.astype("u1").tofile(f"{stem}.dat")
    path = Path(f"{stem}.hdr")
    path.write_text(
        f"ENVI\nfile type = ENVI Classification\nsamples = {samples}\nlines = {lines}\nbands = 1\n"
        f"data type = 1\ninterleave = bsq\nclasses = {len(truth.classes) + 1}\n"
        f"class names = {{{', '.join(['unlabelled', *truth.classes])}}}\n",
        encoding="utf-8",
    )
    return path.name


def _is_box(outline: Outline) -> bool:
    edge, *holes = outline.rings
    is_upright = len(edge) == 4 and (edge == np.roll(edge, 1, axis=0)).any(axis=1).all()
    return bool(outline.in_mm and is_upright and not holes)
