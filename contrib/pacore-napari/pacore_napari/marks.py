"""A file's marks as napari's pixels and shapes, and back. What is not edited is saved as it was."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np
from scipy import ndimage

import pacore
from pacore import Array, ChannelData, Frames, Grid, Image, InputError, Outline, Regions
from pacore_napari import tracing
from pacore_napari.stacks import Stack, counted

_ELLIPSE_CORNERS = 72


@attrs.frozen(kw_only=True, eq=False)
class Marks:
    """The outlines of `truth` or `regions`, as they were opened.

    They lie in planes: the slices of a volume, the frames of a time series whose marks differ from
    frame to frame, or else one plane that stands for all frames.
    """

    on: Stack
    planes: int
    #: In the stack's unit. Each has its `plane`, or none if it lies in all.
    outlines: Sequence[Outline] = ()
    #: Those that lie beyond the volume's slices.
    unseen: Sequence[Outline] = ()

    @classmethod
    def none(cls, on: Stack) -> Self:
        return cls(on=on, planes=len(on.slices_mm))

    @classmethod
    def of(cls, regions: Regions, on: Stack, scan: ChannelData | Image | None = None) -> Self:
        """Refuses marks that could not be saved again as they are."""
        own = on.frames.planes
        if regions.has_planes and scan and Frames.of(scan).planes.max() > own.max():
            raise InputError(
                f"{regions.name}: its marks lie in slices or frames that these results have "
                "joined. Open the scan itself to see and edit them."
            )
        found, unseen = [], []
        laid = zip(_in_unit(regions, on, scan), regions.in_frames(on.frames), strict=True)
        for outlines, frames in laid:
            if not frames.any():
                unseen += outlines
                continue
            plane = None if frames.all() else int(own[frames.argmax()])
            if plane is not None and not np.array_equal(frames, own == plane):
                raise InputError(
                    f"{regions.name}: its marks differ both from slice to slice and in time, "
                    "which the viewer cannot show. A run uses them as they are."
                )
            found += [attrs.evolve(each, plane=plane, y_mm=None) for each in outlines]
        differ = any(each.plane is not None for each in found)
        planes = int(own.max()) + 1 if differ else len(on.slices_mm)
        return cls(on=on, planes=planes, outlines=found, unseen=unseen)

    @property
    def are_by_frame(self) -> bool:
        return self.planes > len(self.on.slices_mm)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of their layer: the last few of `[frame, wavelength, y, z, x]`."""
        before = (self.planes, 1, 1) if self.are_by_frame else (self.planes,) * (self.planes > 1)
        return *before, *self.on.grid.shape

    def painting(self, classes: Sequence[str]) -> Array:
        """`[plane, z, x]`: 0 for unmarked, k for the k-th class."""
        grid, painted = self.on.grid, np.zeros((self.planes, *self.on.grid.shape), np.uint8)
        for outline in self.outlines:
            for plane in painted[_planes(outline)]:
                outline.fill(plane, classes.index(outline.label) + 1, grid.x_mm, grid.z_mm)
        return painted

    def repainted(self, painted: Array, classes: Sequence[str]) -> Regions:
        """With `painted[plane, z, x]`. An outline is traced anew only if a stroke came near it."""
        grid, near = self.on.grid, self.painting(classes) != painted
        for plane in np.flatnonzero(near.any(axis=(1, 2))):
            near[plane] = ndimage.binary_dilation(near[plane])

        def is_spared(outline: Outline) -> bool:
            z, x = tracing.box_of(outline, grid)
            return not (near[_planes(outline), z, x] & tracing.inside(outline, grid, z, x)).any()

        def kept(outline: Outline) -> list[Outline]:
            if is_spared(outline):
                return [outline]
            return [attrs.evolve(outline, rings=rings) for rings in tracing.beyond(outline, grid)]

        spared = attrs.evolve(
            self, outlines=[part for each in self.outlines for part in kept(each)]
        )
        rest = zip(painted, spared.painting(classes), strict=True)
        traced = [
            self._outline(label, rings, plane)
            for plane, (now, covered) in enumerate(rest)
            for label, rings in tracing.traced(now * (now != covered), classes, grid)
        ]
        return self._to_save([*spared.outlines, *self._folded(traced)])

    def shapes(self) -> Iterator[tuple[str, Array]]:
        """A name and a polygon for each outline in each of its planes, in the layer's pixels."""
        for outline in self.outlines:
            corners = self._polygon(outline)
            for plane in range(self.planes)[_planes(outline)]:
                before = np.tile((plane, 0, 0)[: len(self.shape) - 2], (len(corners), 1))
                yield outline.label, np.hstack([before, corners])

    def drawn(self, name: str, kind: str, corners: Array) -> Outline:
        """One of napari's shapes, whose corners count the layer's pixels."""
        if len(corners) < 3:
            raise InputError(f"The region {name!r} is a line, which holds no pixels. Delete it.")
        if np.ptp(corners[:, :-2].round(), axis=0).any():
            raise InputError(
                f"The region {name!r} was drawn across the slices or frames. Delete it, and draw "
                "it with z and x in view."
            )
        plane = round(float(corners[0, 0])) if self.planes > 1 else 0
        if opened := self._by_polygon.get(corners[:, -2:].astype(np.float32).tobytes()):
            return self._outline(name, opened.rings, plane)
        corners = corners[:, -2:].astype(float)
        if kind == "ellipse":  # Its corners are those of the box around it.
            turns = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
            radii = (corners[[1, 3]] - corners[0]) / 2
            corners = corners.mean(axis=0) + np.column_stack([np.cos(turns), np.sin(turns)]) @ radii
        return self._outline(name, [tracing.on_grid(corners, self.on.grid)], plane)

    def redrawn(self, shapes: Iterable[tuple[str, str, Array]]) -> Regions:
        """With these shapes, each a name, a kind and its corners."""
        return self._to_save(self._folded([self.drawn(*shape) for shape in shapes]))

    @cached_property
    def _by_polygon(self) -> dict[bytes, Outline]:
        return {self._polygon(each).tobytes(): each for each in self.outlines}

    def _polygon(self, outline: Outline) -> Array:
        """napari's have no holes, so a cut leads to each hole and back."""
        edge, *holes = outline.rings
        closed = [np.vstack([ring, ring[:1], edge[:1]]) for ring in outline.rings]
        path = np.vstack(closed) if holes else edge
        return tracing.in_pixels(path, self.on.grid).astype(np.float32)

    def _outline(self, label: str, rings: Sequence[Array], plane: int) -> Outline:
        return Outline(label=label, rings=rings, in_mm=self.on.in_mm, plane=plane)

    def _folded(self, outlines: Sequence[Outline]) -> list[Outline]:
        """One that is the same in every plane is saved once."""
        alike: dict[object, dict[int | None, Outline]] = defaultdict(dict)
        for each in outlines:
            alike[each.label, *(ring.tobytes() for ring in each.rings)][each.plane] = each
        return [
            each
            for found in alike.values()
            for each in (
                [attrs.evolve(found[0], plane=None)]
                if found.keys() == set(range(self.planes))
                else found.values()
            )
        ]

    def _to_save(self, outlines: Iterable[Outline]) -> Regions:
        """A slice goes by its position, which holds in whichever order a file stores them."""
        placed = (
            each
            if each.plane is None or self.are_by_frame
            else attrs.evolve(each, plane=None, y_mm=float(self.on.slices_mm[each.plane]))
            for each in outlines
        )
        return Regions(outlines=[*placed, *self.unseen])


def _planes(outline: Outline) -> slice:
    return slice(None) if outline.plane is None else slice(outline.plane, outline.plane + 1)


def _in_unit(regions: Regions, on: Stack, scan: ChannelData | Image | None) -> list[list[Outline]]:
    """In the stack's unit: each outline alone, or those of each plane of a label image."""
    grid = _drawn_on(regions, on, scan)
    if regions.picture is not None:
        return [
            [
                Outline(label=label, rings=rings, in_mm=on.in_mm)
                for label, rings in tracing.traced(plane, regions.classes, grid)
            ]
            for plane in regions.picture.reshape(-1, *grid.shape)
        ]
    if not on.in_mm and any(outline.in_mm for outline in regions.outlines):
        raise InputError(f"{regions.name}: its regions are in mm, so give the key pixel_mm.")

    def placed(outline: Outline) -> Outline:
        rings = [tracing.on_grid(ring[:, ::-1], grid) for ring in outline.rings]
        return attrs.evolve(outline, rings=rings, in_mm=on.in_mm)

    return [[each if each.in_mm else placed(each)] for each in regions.outlines]


def _drawn_on(regions: Regions, on: Stack, scan: ChannelData | Image | None) -> Grid:
    """The grid whose pixels these marks count, as a run takes it."""
    shape = regions.shape if regions.picture is None else regions.picture.shape[-2:]
    grid = on.grid
    if shape != grid.shape:
        if isinstance(scan, Image):
            own = scan.grid or counted(*scan.values.shape[2:])
            grid = own if own.labels == grid.labels else grid
        elif scan and shape:  # Channel data are otherwise only ever seen as this image.
            grid = pacore.default_grid(scan)
    if shape not in (None, grid.shape):
        raise InputError(
            f"{regions.name}: was drawn on {shape} pixels, and the scan has {grid.shape}."
        )
    return grid
