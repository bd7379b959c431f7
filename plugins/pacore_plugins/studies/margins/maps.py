"""Pictures of a specimen, with its fields of view stitched."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from pacore import Array, Estimates, Features, Grid, Image, Labels, Rows, plots
from pacore_plugins.common.spectra.cutoffs import FILL_ANGLES_RAD
from pacore_plugins.common.spectra.library import Library
from pacore_plugins.studies.margins import figures
from pacore_plugins.studies.margins.specimens import Specimen

#: More pixels or values than these add nothing to a picture of this size.
_MOST_PIXELS = 500_000
_MOST_VALUES = 12_000_000
_PAGE_IN = 10.6


@attrs.frozen(kw_only=True, eq=False)
class View:
    """A specimen's first frame, thinned to what a picture can show."""

    specimen: Specimen
    #: For each field: its spectra, the step's output and its marked regions.
    spectra: Sequence[Features]
    answers: Sequence[Any]
    marks: Sequence[Labels | None]

    @classmethod
    def of(cls, specimen: Specimen) -> Self:
        spectra, answers, marks = [], [], []
        for field in specimen.fields:
            outputs = field.outputs()
            features = field.spectra(outputs).frame(0)
            most = min(_MOST_PIXELS, _MOST_VALUES / len(features.names)) / len(specimen.fields)
            every = math.ceil(math.sqrt(math.prod(features.rows.shape or ()) / most))
            kept, rows = _thinned(features.rows, every)
            spectra.append(attrs.evolve(features.select(kept), rows=rows))
            answers.append(attrs.evolve(outputs[field.step].frame(0).select(kept), rows=rows))
            truth = field.result.truth(outputs, features.rows) if field.case.truth else None
            marks.append(truth and attrs.evolve(truth, values=truth.values[kept], rows=rows))
        return cls(specimen=specimen, spectra=spectra, answers=answers, marks=marks)

    def picture(self, tables: Sequence[Array], fill: float) -> tuple[Array, Grid | None]:
        """`[z, x, ...]` from each field's `[row, ...]`."""
        pairs = zip(self.spectra, tables, strict=True)
        pictures = [each.rows.scatter(table, fill)[0] for each, table in pairs]
        return self.specimen.stitch(pictures, [each.rows.grid for each in self.spectra], fill)

    def pseudo_colour(self) -> tuple[Array, Grid | None]:
        """The fields share one scale, so that no seam shows."""
        cube, grid = self.picture([each.values.astype(np.float32) for each in self.spectra], np.nan)
        wavelengths_nm = self.spectra[0].wavelengths_nm
        image = Image(values=np.moveaxis(cube, -1, 0)[None], wavelengths_nm=wavelengths_nm)
        return plots.pseudo_colour(image), grid

    def figure(
        self, title: str, columns: int, rows: int = 1, beside_in: float = 0
    ) -> tuple[Figure, list[Axes]]:
        """Panels in the specimen's shape, which fill the page's width."""
        depth, width = self.picture([each.values[:, 0] != 0 for each in self.spectra], 0)[0].shape
        width_in = (_PAGE_IN - beside_in) / columns
        height_in = min(max((width_in - 0.6) * depth / width, 1.0), 3.4) + 0.85
        return plots.figure(title, columns, rows, (_PAGE_IN / columns, height_in))


def _thinned(rows: Rows, every: int) -> tuple[Array, Rows]:
    """The rows at every few pixels, and where they then lie."""
    index = rows.scatter(np.arange(len(rows)), -1)[0, ::every, ::every]
    grid = rows.grid and Grid(x_mm=rows.grid.x_mm[::every], z_mm=rows.grid.z_mm[::every])
    pixels = np.flatnonzero(index >= 0)
    return index.flat[pixels], Rows(frames=1, shape=index.shape, pixels=pixels, grid=grid)


def _show_classes(panel: Axes, picture: Array, grid: Grid | None, classes: Sequence[str]) -> None:
    colours = to_rgba_array([plots.NONE_COLOUR, *plots.class_colours(classes).values(), "none"])
    plots.show(panel, colours.astype(np.float32)[picture], grid, interpolation="nearest")


def _numbers(view: View, maps: Iterable[Labels]) -> tuple[Array, Grid | None]:
    return view.picture([each.values.astype(np.int32) for each in maps], -1)


def tissue_map(view: View, tumours: Sequence[str]) -> Figure:
    """The pseudo-colour image with its marked regions, beside the integrated map."""
    figure, (left, right) = view.figure(view.specimen.name, 2, beside_in=1.5)
    classes = view.answers[0].classes
    colours, (numbers, grid) = plots.class_colours(classes), _numbers(view, view.answers)
    plots.show(left, *view.pseudo_colour())
    _show_classes(right, numbers, grid, classes)
    marks = [
        truth.renumbered(classes).values if truth else np.zeros(len(spectra.values), np.uint8)
        for truth, spectra in zip(view.marks, view.spectra, strict=True)
    ]
    marked, _ = view.picture(marks, 0)
    for number, colour in enumerate(colours.values(), 1):
        plots.outline(left, marked == number, grid, color=colour, lw=1.1)
    tumour = np.isin(numbers, [classes.index(name) + 1 for name in tumours])
    for panel in (left, right):
        plots.outline(panel, tumour, grid, color="black", lw=0.8)

    left.set_title("pseudo-colour" + (", with marked regions" if marked.any() else ""), size=10)
    right.set_title("tissue map", size=10)
    shown = {**colours, "none": plots.NONE_COLOUR}
    handles: list[Any] = [Patch(color=colour, label=name) for name, colour in shown.items()]
    handles += [Line2D([], [], color="black", lw=0.8, label="tumour's outline")] * bool(tumours)
    plots.legend_beside(right, handles=handles, fontsize=9)
    return figure


def coverage(view: View, library: Library) -> Figure:
    """How much of the specimen lies within each angle of each endmember."""
    figure, (panel,) = plots.figure(
        f"Coverage of {view.specimen.name} by each endmember alone", size_in=figures.SIZE_IN
    )
    angles_rad = np.concatenate(
        [library.angles_rad(each.values, each.wavelengths_nm) for each in view.spectra]
    )
    within = [np.searchsorted(np.sort(column), FILL_ANGLES_RAD) for column in angles_rad.T]
    figures.curves_with_cutoffs(panel, library, np.array(within) / max(1, len(angles_rad)))
    panel.set_ylabel("share of the specimen")
    return figure


def cutoff_series(view: View, library: Library, tissues: Sequence[str]) -> Figure:
    """The map as the cut-offs of some tissues shrink and grow."""
    what = (
        "every cut-off"
        if tuple(tissues) == library.tissues
        else f"the {', '.join(tissues)} cut-off"
    )
    factors = (0.125, 0.25, 0.5, 1, 1.5, 2)
    figure, panels = view.figure(f"{view.specimen.name}, with {what} scaled", 3, 2)
    chosen = [library.tissues[number - 1] in tissues for number in library.numbers]
    for factor, panel in zip(factors, panels, strict=True):
        cutoffs_rad = [
            min(each.cutoff_rad * factor, math.pi)
            if scaled and each.cutoff_rad
            else each.cutoff_rad
            for each, scaled in zip(library.endmembers, chosen, strict=True)
        ]
        numbers, grid = _numbers(
            view, map(library.with_cutoffs(cutoffs_rad).classify, view.spectra)
        )
        _show_classes(panel, numbers, grid, library.tissues)
        angle = f" = {cutoffs_rad[chosen.index(True)]:.3f} rad" if sum(chosen) == 1 else ""
        panel.set_title(f"× {factor:g}{angle}", size=10)
        panel.label_outer()
    return figure


def abundance(view: View, estimate: Callable[[Features], Estimates]) -> Figure:
    """The first three clusters as one colour image, and a map for each of the first five."""
    found = [estimate(each) for each in view.spectra]
    maps, grid = view.picture([each.values for each in found], np.nan)
    names = found[0].names[:5]
    title = f"Abundance in {view.specimen.name}: closeness to each k-means centre"
    figure, panels = view.figure(title, 3, 2, beside_in=0.6)
    plots.show(panels[0], (np.nan_to_num(maps[..., :3]) @ np.eye(3)[: len(names)]).clip(0, 1), grid)
    panels[0].set_title("clusters 1, 2, 3 as red, green, blue", size=10)
    for index, name in enumerate(names):
        drawn = plots.show(panels[index + 1], maps[..., index], grid, vmin=0, vmax=1)
        panels[index + 1].set_title(name, size=10)
    plots.colour_bar(panels[len(names)], drawn, "closeness")
    for panel in panels:
        panel.label_outer()
    for panel in panels[len(names) + 1 :]:
        panel.set_axis_off()
    return figure
