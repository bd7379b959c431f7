"""A run's library, label images and areas, as files for other programs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pacore import Array, Example, Grid, Result, plots, write_table
from pacore_plugins.classifiers.sam import AngleClassifier
from pacore_plugins.common.spectra.library_file import write_library
from pacore_plugins.common.spectra.marked import learn_library
from pacore_plugins.studies.margins.specimens import last_step, mapped_fields, specimens


def library(result: Result, folder: Path) -> None:
    step = None if result.is_benchmark else last_step(result, "sam", "osca")
    if step and isinstance(step.stage, AngleClassifier) and step.stage.known is not None:
        write_library(folder / "library.csv", step.stage.in_use)


def spectra(result: Result, folder: Path) -> None:
    examples = (
        Example(inputs={"features": field.spectra(outputs)}, truth=outputs[field.step])
        for field in mapped_fields(result)
        if not field.case.columns.get("reference_for")
        for outputs in result.every_block(result.methods[0], field.case)
    )
    if found := learn_library(examples):
        write_library(folder / "spectra.csv", found)


def maps(result: Result, folder: Path) -> None:
    if not (fields := mapped_fields(result)):
        return
    classes = fields[0].classes
    folder /= "maps"
    folder.mkdir(exist_ok=True)
    values, colours = _stored_values(classes), plots.class_colours(classes)
    legend = zip(values[1:].tolist(), classes, colours.values(), strict=True)
    write_table(folder / "classes.csv", ["value", "class", "colour"], legend)
    for field in fields:
        write_map(folder / f"{field.case.id}.tif", *field.labels(), classes)
    for specimen in specimens(result, fields[0].step):
        if len(specimen.fields) > 1:
            picture, grid = specimen.labels()
            (folder / "stitched").mkdir(exist_ok=True)
            path = folder / "stitched" / f"{specimen.fields[0].case.id}.tif"
            write_map(path, picture.clip(0)[None], grid, classes)


def areas(result: Result, folder: Path) -> None:
    if not (fields := mapped_fields(result)):
        return
    classes = fields[0].classes
    rows = []
    for specimen in specimens(result, fields[0].step):
        for number, name in enumerate(["none", *classes]):
            pixels = specimen.pixels(number)
            rows.append([specimen.name, name, pixels, float(f"{pixels * specimen.census[1]:.7g}")])
    write_table(folder / "areas.csv", ["specimen", "class", "pixels", "area_mm2"], rows)


def _stored_values(classes: Sequence[str]) -> Array:
    """The value for none and for each class. Classes from a label image keep their numbers."""
    numbers = [int(name) if name.isdecimal() and int(name) < 2**16 else 0 for name in classes]
    if 0 in numbers or len(set(numbers)) < len(numbers):
        numbers = list(range(1, len(classes) + 1))
    return np.array([0, *numbers], np.min_scalar_type(max(numbers)))


def write_map(path: Path, labels: Array, grid: Grid | None, classes: Sequence[str]) -> None:
    """`labels[frame, z, x]` as an ImageJ TIFF, with the report's colours and the pixels' size."""
    import tifffile
    from matplotlib.colors import to_rgba_array

    values = _stored_values(classes)
    palette = None
    if values.dtype == np.uint8:
        palette = np.zeros((3, 256), np.uint16)
        colours = to_rgba_array(list(plots.class_colours(classes).values()))
        palette[:, values[1:]] = (colours[:, :3].T * 65_535).round()
    metadata, per_um = {"axes": "TYX"}, None
    if grid is not None and np.isfinite(grid.pixel_mm).all():
        metadata["unit"], per_um = "um", (1e-3 / grid.pixel_mm[1], 1e-3 / grid.pixel_mm[0])
    tifffile.imwrite(
        path,
        values[labels],
        imagej=True,
        colormap=palette,
        resolution=per_um,
        metadata=metadata,
        compression="zlib",
    )
