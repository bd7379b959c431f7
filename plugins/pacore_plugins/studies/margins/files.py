"""A run's library, label images and areas, as files for other programs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from pacore import Array, Grid, Result, plots, write_table
from pacore_plugins.classifiers.sam import AngleClassifier
from pacore_plugins.common.spectra.library import Library
from pacore_plugins.common.spectra.library_file import write_library
from pacore_plugins.studies.margins.specimens import Field, specimens


def _angles(result: Result) -> tuple[str, Library] | None:
    """The name and the library of a run's last step that maps by spectral angles."""
    for step in () if result.is_benchmark else reversed(result.methods[0].pipeline.steps):
        if isinstance(step.stage, AngleClassifier) and step.stage.known is not None:
            return step.name, step.stage.in_use
    return None


def _mapped(result: Result) -> tuple[list[Field], Sequence[str]]:
    """The cases that have a map, and its classes."""
    if (found := _angles(result)) is None:
        return [], ()
    method, step = result.methods[0], found[0]
    done = [
        Field(result=result, case=c, step=step) for c in method.cases if c.id in method.predicted
    ]
    return done if done and done[0].outputs()[step].rows.shape else [], found[1].tissues


def library(result: Result, folder: Path) -> None:
    if found := _angles(result):
        write_library(folder / "library.csv", found[1])


def maps(result: Result, folder: Path) -> None:
    fields, classes = _mapped(result)
    if not fields:
        return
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
    fields, classes = _mapped(result)
    if not fields:
        return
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
