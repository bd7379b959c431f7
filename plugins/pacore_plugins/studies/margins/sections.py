"""The sections of a run's report: tissue maps, the library, and the check without labels."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from pacore import Example, InputError, Result, Section, plots
from pacore_plugins.classifiers.sam import AngleClassifier
from pacore_plugins.common.spectra.marked import learn_library
from pacore_plugins.estimators.kmeans_abundance import KmeansAbundance
from pacore_plugins.studies.margins import figures, maps
from pacore_plugins.studies.margins.maps import View
from pacore_plugins.studies.margins.specimens import (
    Field,
    Specimen,
    last_step,
    mapped_fields,
    specimens,
    tumour_classes,
)

_MOST_ROWS = 200


def sections(result: Result) -> Iterator[Section]:
    by_angle, clustering = last_step(result, "sam", "osca"), last_step(result, "kmeans-abundance")
    stage = clustering.stage if clustering else None
    own = stage if isinstance(stage, KmeansAbundance) else None
    fields = mapped_fields(result)
    shown = fields and result.report.cases and fields[0].is_cube
    found = list(specimens(result, fields[0].step)) if shown else []
    views = [View.of(specimen) for specimen in plots.spread(found, result.report.cases)]
    if views:
        yield _tissue_maps(found, views, tumour_classes(result, fields[0].classes))
    if by_angle and isinstance(by_angle.stage, AngleClassifier):
        yield from _with_library(result, by_angle.stage, views, own)
        return
    yield from _spectra(views)
    if clustering and own and result.report.cases:
        method = result.methods[0]
        case = next(case for case in method.cases if case.id in method.predicted)
        field = Field(result=result, case=case, step=clustering.name)
        yield _clusters(View.of(Specimen(name=case.id, fields=[field])), own, "the training cubes")


def _with_library(
    result: Result, stage: AngleClassifier, views: Sequence[View], own: KmeansAbundance | None
) -> Iterator[Section]:
    library = stage.in_use
    tumours = tumour_classes(result, library.tissues)
    numbers = [library.tissues.index(name) + 1 for name in tumours]
    view = max(views, key=lambda each: each.specimen.pixels(*numbers), default=None)
    yield _library(stage, view, tumours)
    if view is None:
        return
    if own is not None:
        named = own if own.known else attrs.evolve(own, known=library)
        yield _clusters(view, named, "the training cubes")
        return
    try:
        fitted = KmeansAbundance(max_rows=8000).fit(
            [Example(inputs={"features": f}) for f in view.spectra]
        )
    except InputError:  # Too few different pixels to cluster.
        return
    yield _clusters(view, attrs.evolve(fitted, known=library), view.specimen.name)


def _tissue_maps(found: Sequence[Specimen], views: Sequence[View], tumours: list[str]) -> Section:
    classes = views[0].answers[0].classes
    in_mm2 = all(np.isfinite(specimen.census[1]) for specimen in found)
    rows: list[list[object]] = []
    for specimen in found[:_MOST_ROWS]:
        counts, pixel_mm2 = specimen.census
        sizes = [specimen.pixels(number) for number in range(1, len(classes) + 1)]
        tumour = sum(sizes[classes.index(name)] for name in tumours)
        shares = [f"{tumour / counts.sum():.1%}"] if tumours else []
        sizes_shown = [size * pixel_mm2 if in_mm2 else size for size in sizes]
        none = f"{counts[0] / counts.sum():.1%}"
        rows.append([specimen.name, len(specimen.fields), *sizes_shown, *shares, none])
    unit = "mm²" if in_mm2 else "px"
    outline = (
        f"The black outline is that of {', '.join(tumours)}."
        if tumours
        else "To outline a tumour, name its class with positive in [evaluate]."
    )
    return Section(
        title="Tissue maps",
        text=f"Each pixel has a class, or none where the method gives no answer. {outline} "
        "The folder maps holds each map as a label TIFF, and areas.csv every area.",
        figures=[maps.tissue_map(view, tumours) for view in views],
        header=[
            *("specimen", "fields"),
            *(f"{name} ({unit})" for name in classes),
            *(["tumour's share"] if tumours else []),
            "none",
        ],
        rows=rows,
        first=True,
    )


def _spectra(views: Sequence[View]) -> Iterator[Section]:
    pairs = (pair for view in views for pair in zip(view.spectra, view.answers, strict=True))
    if library := learn_library(Example(inputs={"features": f}, truth=t) for f, t in pairs):
        yield Section(
            title="Spectra of the classes",
            text="They are taken from the maps that are pictured above.",
            figures=[figures.endmembers(library, "Mean spectra")],
            first=True,
        )


def _library(stage: AngleClassifier, view: View | None, tumours: list[str]) -> Section:
    library, fill = stage.in_use, getattr(stage, "fill", None)
    drawn = [figures.endmembers(library)]
    if fill is not None:
        drawn.append(figures.fill_factors(library, fill))
    if view is not None:
        drawn.append(maps.coverage(view, library))
        if library.endmembers[0].cutoff_rad is not None:
            drawn.append(maps.cutoff_series(view, library, tumours or library.tissues))
    return Section(
        title="Library",
        text="An endmember is the mean spectrum of a tissue's marked pixels, and claims no pixel "
        "beyond its cut-off. They are saved in library.csv: copy it, edit it, and give it to "
        "another run as this step's library.",
        figures=drawn,
        header=["endmember", "tissue", "marked pixels", "cut-off (rad)"],
        rows=[
            [each.name, each.tissue, each.pixels, each.cutoff_rad] for each in library.endmembers
        ],
        first=view is not None,
    )


def _clusters(view: View, stage: KmeansAbundance, where: str) -> Section:
    assert stage.coverage is not None and stage.variance is not None
    header = ["cluster", "share of pixels", "share of variance"]
    rows: list[list[object]] = [
        [name, f"{pixels:.1%}", f"{variance:.1%}"]
        for name, pixels, variance in zip(
            stage.names(), stage.coverage, stage.variance, strict=True
        )
    ]
    text = f"k-means on the pixels of {where}, which knows nothing of the marked regions."
    if matches := stage.matches():
        header += ["nearest endmember", "angle (rad)", "largest residual"]
        for row, match in zip(rows, matches, strict=True):
            largest = np.nanmax(np.abs(match.residual), initial=0)
            row += [match.endmember.name, match.angle_rad, f"{largest:.1%}"]
        text += (
            " Each centre is named after the endmember of least angle. The residual is (endmember "
            "− centre) / centre, so unlike the angle it also counts a difference in brightness."
        )
    return Section(
        title="Clusters, without labels",
        text=text,
        figures=[maps.abundance(view, stage), figures.centres(stage)],
        header=header,
        rows=rows,
        first=True,
    )
