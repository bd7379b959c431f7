"""A volume seen from three sides."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from pacore import Image, Result, Section, Stream, plots
from pacore_plugins.preprocessors.project import Project

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VIEWS = {"z": "from the probe", "y": "from the front", "x": "from the side"}
_RANGE_DB = (15, 30)


def sections(result: Result) -> Iterator[Section]:
    if result.is_benchmark:
        return
    (method,) = result.methods
    done = [case for case in method.cases if case.id in method.predicted]
    for case in plots.spread(done, result.report.cases):
        images = [s for s in result.streams(method, case).values() if s.type is Image and s.is_used]
        if volumes := [each for each in images if each.frames.slices.any()]:
            yield Section(
                title=f"{case.id}: projections",
                text="The brightest voxel along each direction, in the scan's first volume.",
                figures=[_from_three_sides(volumes[-1], result.report.range_db)],
            )


def _from_three_sides(stream: Stream, range_db: float | None) -> "Figure":
    views: dict[str, Image] = {}
    for volume in _first_volume(stream):
        for along in _VIEWS if volume.grid else "y":
            project = Project(along=along)  # type: ignore[arg-type]
            view = project(volume)
            views[along] = project.merge(views[along], view, 0) if along in views else view
    wavelengths_nm = views["y"].wavelengths_nm
    band = int(np.nan_to_num(views["y"].values[0]).max(axis=(1, 2)).argmax())
    title = stream.name + ("" if wavelengths_nm is None else f" at {wavelengths_nm[band]:g} nm")
    figure, panels = plots.figure(f"{title}, from three sides", len(views), size_in=(3.9, 3.8))
    is_amplitude = views["y"].kind in ("envelope", "pressure")
    # A maximum lifts the background, so the range stops where that begins.
    background_db = np.median([np.nanmedian(plots.decibels(v.values)) for v in views.values()])
    look: dict[str, Any] = {
        "range_db": range_db or float(np.clip(-background_db.round(), *_RANGE_DB)),
        "colours": "inferno" if is_amplitude else "gray",
    }
    # They share the volume's maximum, so the last one's colour bar serves them all.
    for panel, (along, view) in zip(panels, views.items(), strict=True):
        plots.show_image(panel, view, band, backdrop=panel is not panels[-1], **look)
        panel.set_title(_VIEWS[along], fontsize=10)
    for panel in panels:
        panel.images[0].set_clim(panels[-1].images[0].get_clim())
    return figure


def _first_volume(stream: Stream) -> Iterator[Image]:
    """A few of its slices at a time."""
    is_first = stream.frames.moments == 0
    for part in stream:
        if is_first[part.frames].any():
            yield part.output.take(frame=is_first[part.frames])
        if not is_first[part.frames.stop :].any():
            return
