"""Named parts of a scan, as people mark them: outlines, or a label image."""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import attrs
import numpy as np

from pacore.base import checks
from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.frames import Frames, in_order_met
from pacore.data.grid import Grid
from pacore.data.shown import Shown, counted, listed

_ALL = slice(None)
#: A rectangle holds the pixel centres that lie on its edge. The margin is rounded off elsewhere.
_MARGIN_MM, _DECIMALS = np.array([-1e-9, 1e-9]), 8


@attrs.frozen(kw_only=True)
class Rectangle:
    """A region that holds one class."""

    label: str
    x0_mm: float
    x1_mm: float
    z0_mm: float
    z1_mm: float


def _rings(given: Iterable[Any]) -> tuple[Array, ...]:
    rings = tuple(checks.floats(ring) for ring in given)
    whole = (r.shape[1:] == (2,) and len(r) > 2 and np.isfinite(r).all() for r in rings)
    if not (rings and all(whole)):
        raise InputError("An outline needs three or more corners, each a finite x and z.")
    return rings


@attrs.frozen(kw_only=True, eq=False)
class Outline:
    """A polygon. Those with the same label make one region."""

    label: str
    #: `[corner, (x, z)]` for its edge, and for each hole.
    rings: tuple[Array, ...] = attrs.field(converter=_rings)
    #: Otherwise the corners count pixels, with the centre of the first at (0, 0).
    in_mm: bool = True
    #: The one slice that it lies in, counted from 0; in a scan with no slices, the one frame.
    plane: int | None = None
    #: In place of that: it lies in the slice at this position.
    y_mm: float | None = None

    @classmethod
    def of(cls, box: Rectangle) -> Self:
        x_mm, z_mm = np.sort([(box.x0_mm, box.x1_mm), (box.z0_mm, box.z1_mm)]) + _MARGIN_MM
        corners = [(x_mm[x], z_mm[z]) for x, z in ((0, 0), (1, 0), (1, 1), (0, 1))]
        return cls(label=box.label, rings=[corners])

    @property
    def _ends(self) -> Array:
        return np.sort(np.concatenate(self.rings), axis=0)[[0, -1]]

    @property
    def bounds(self) -> Rectangle:
        (x0, z0), (x1, z1) = self._ends.round(_DECIMALS).tolist()
        return Rectangle(label=self.label, x0_mm=x0, x1_mm=x1, z0_mm=z0, z1_mm=z1)

    def fill(self, picture: Array, value: int, x: Array, z: Array) -> None:
        """Set the pixels inside, given where their columns and rows lie."""
        ends_x, ends_z = self._ends.T
        columns, rows = slice(*np.searchsorted(x, ends_x)), slice(*np.searchsorted(z, ends_z))
        x, z = x[columns], z[rows]
        # A pixel is inside where an odd number of edges cross its row to the left of it.
        crossings = np.zeros((len(z), len(x) + 1), np.uint8)
        for ring in self.rings:
            (x0, z0), (x1, z1) = ring.T, np.roll(ring, 1, axis=0).T
            edge, row = np.nonzero((z0[:, None] <= z) != (z1[:, None] <= z))
            places = x0[edge] + (z[row] - z0[edge]) * (x1 - x0)[edge] / (z1 - z0)[edge]
            np.add.at(crossings, (row, np.searchsorted(x, places)), 1)
        picture[rows, columns][crossings.cumsum(axis=1, dtype=np.uint8)[:, :-1] % 2 == 1] = value


@attrs.frozen(kw_only=True, eq=False)
class Canvas:
    """The pixels of one frame of an image, or of a strip of it, on which regions are laid."""

    #: The rows and columns of the whole image, and those of them that are wanted.
    whole: tuple[int, int]
    z: slice = _ALL
    x: slice = _ALL
    #: Of the wanted pixels.
    grid: Grid | None = None
    #: The scan's usual pixels, on which people mark it. Their marks then fit its other grids too.
    usual: Grid | None = None
    #: The scan's frames, and which of its planes this frame shows: slices, or else frames.
    frames: Frames = attrs.field(factory=lambda: Frames(count=1))
    planes: tuple[int, ...] = (0,)

    @property
    def indices(self) -> tuple[Array, Array]:
        return np.arange(self.whole[0])[self.z], np.arange(self.whole[1])[self.x]


@attrs.frozen(kw_only=True, eq=False)
class Regions(Shown):
    """What a `truth`, `mask` or `regions` file holds. Outlines may overlap."""

    outlines: tuple[Outline, ...] = attrs.field(default=(), converter=tuple[Outline, ...])
    #: In place of outlines, `[z, x]` or `[plane, z, x]`: 0 for unmarked, k for the k-th class.
    picture: Array | None = attrs.field(default=None, converter=checks.optional_array)
    #: The names of the regions. By default they are the outlines' labels.
    classes: tuple[str, ...] = attrs.field(
        converter=checks.texts,
        default=attrs.Factory(lambda self: {o.label: 0 for o in self.outlines}, takes_self=True),
    )
    #: The rows and columns that outlines in pixels were drawn on, if their file says.
    shape: tuple[int, int] | None = None
    #: Where they come from, for messages.
    name: str = "the regions"
    #: Whether the planes come in the scan's own order, and not by rising `y_mm`.
    in_scan_order: bool = False

    @classmethod
    def of_stack(cls, stack: Array, frames: Frames, classes: Iterable[str]) -> Self:
        """From `[frame, z, x]`. One volume goes by its positions, and else frame goes by frame."""
        if frames.moments.any():
            return cls(picture=stack, classes=classes, in_scan_order=True)
        picture = stack[0] if frames.count == 1 else stack[np.argsort(frames.slices)]
        return cls(picture=picture, classes=classes)

    def _facts(self) -> dict[str, str | None]:
        drawn = counted({"outline": len(self.outlines)})
        held = drawn if self.picture is None else f"a label image of shape {self.picture.shape}"
        return {"Names": listed(self.classes), "Holds": held}

    @property
    def has_planes(self) -> bool:
        """Whether they differ from slice to slice, or from frame to frame."""
        placed = any(each.plane is not None or each.y_mm is not None for each in self.outlines)
        return placed or (self.picture is not None and self.picture.ndim == 3)

    @property
    def rectangles(self) -> tuple[Rectangle, ...]:
        """The bounds of each outline that is in millimetres."""
        return tuple(each.bounds for each in self.outlines if each.in_mm)

    def counted(self, frames: Frames) -> tuple[Frames, Array]:
        """A scan's frames as these marks count them, and the plane that each of them shows."""
        if self.in_scan_order and self.picture is not None and len(self.picture) == frames.count:
            frames = Frames(count=frames.count)
        return frames, in_order_met(frames.planes) if self.in_scan_order else frames.planes

    def in_frames(self, frames: Frames) -> Array:
        """`[outline, frame]`: where in a scan each outline lies, or each plane of a label image."""
        frames, planes = self.counted(frames)
        return self._in_planes(frames, planes)

    def labels(self, canvas: Canvas) -> Array:
        """`[z, x]`: 0 for unmarked, k for the k-th class. A later outline covers an earlier."""
        if self.picture is None:
            return self._filled(self._on(canvas), canvas)
        picture = self.picture
        if picture.ndim == 3:
            self._require_planes(canvas.frames)
            picture = picture[list(canvas.planes)].max(axis=0)
        usual = self._other_grid(picture.shape, canvas)
        if usual is None or canvas.grid is None:
            return picture[canvas.z, canvas.x]
        padded = np.pad(picture, (0, 1))  # Index -1, for what lies outside.
        return np.asarray(padded[np.ix_(*usual.nearest(canvas.grid))])

    def masks(self, canvas: Canvas) -> Iterator[tuple[str, Array]]:
        """Each region's name with its pixels, `[z, x]`."""
        labels = None if self.picture is None else self.labels(canvas)
        outlines = self._on(canvas) if labels is None else []
        for number, name in enumerate(self.classes, 1):
            own = [each for each in outlines if each.label == name]
            yield name, (self._filled(own, canvas) if labels is None else labels) == number

    def may_share_pixels(self, other: "Regions") -> bool:
        """False only where the two are known to lie apart."""
        if self.picture is not None and other.picture is not None:
            alike = self.picture.shape == other.picture.shape
            return not alike or bool(np.logical_and(self.picture, other.picture).any())
        outlines = (*self.outlines, *other.outlines)
        if not (self.outlines and other.outlines) or len({o.in_mm for o in outlines}) > 1:
            return True
        # Points between all the corners' coordinates, so that outlines which only touch are apart.
        corners = np.concatenate([ring for each in outlines for ring in each.rings])
        x, z = (_between(corners[:, axis]) for axis in (0, 1))
        pictures = np.zeros((2, len(z), len(x)), bool)
        for picture, regions in zip(pictures, (self, other), strict=True):
            for outline in regions.outlines:
                outline.fill(picture, True, x, z)
        return bool(pictures.all(axis=0).any())

    def _require_planes(self, frames: Frames) -> None:
        count = int(frames.planes.max()) + 1
        if self.picture is not None and self.picture.ndim == 3 and len(self.picture) != count:
            raise InputError(
                f"{self.name}: the label image has {len(self.picture)} planes, but the scan has "
                f"{count}. Save one plane for all, or one for each slice or frame."
            )
        if (last := max((each.plane or 0 for each in self.outlines), default=0)) >= count > 1:
            raise InputError(
                f"{self.name}: a region lies in plane {last + 1}, but the scan has {count} slices "
                "or frames. Draw the regions on this scan."
            )

    def _in_planes(self, frames: Frames, planes: Array) -> Array:
        """`[outline, plane]`: whether it lies there."""
        self._require_planes(frames)
        if self.picture is not None:
            if self.picture.ndim == 2:
                return np.ones((1, len(planes)), bool)
            return np.equal.outer(range(len(self.picture)), planes)
        tied = np.array([each.plane for each in self.outlines], float)[:, None]
        # To the program that it was drawn in, the bands of a single frame were a stack too.
        lies: Array = np.isnan(tied) | (frames.count == 1) | (tied == planes)
        y_mm = np.array([each.y_mm for each in self.outlines], float)
        if frames.y_mm is not None and (placed := ~np.isnan(y_mm)).any():
            spacing_mm = np.ptp(frames.y_mm) / last if (last := frames.slices.max()) else np.inf
            apart_mm = np.abs(y_mm[placed, None] - frames.y_mm)
            is_near = apart_mm.min(axis=1, keepdims=True) <= spacing_mm / 2
            its_slice = frames.slices[apart_mm.argmin(axis=1), None]
            # All planes of a scan with one slice lie in it.
            lies[placed] = is_near & (its_slice == planes * frames.slices.any())
        return lies

    def _on(self, canvas: Canvas) -> list[Outline]:
        lies = self._in_planes(canvas.frames, np.array(canvas.planes, int))
        return [self.outlines[index] for index in np.flatnonzero(lies.any(axis=1))]

    def _filled(self, outlines: Iterable[Outline], canvas: Canvas) -> Array:
        rows, columns = canvas.indices
        picture = np.zeros((len(rows), len(columns)), np.min_scalar_type(len(self.classes)))
        numbers = {name: number for number, name in enumerate(self.classes, 1)}
        for outline in outlines:
            outline.fill(picture, numbers[outline.label], *self._places(outline, canvas))
        return picture

    def _places(self, outline: Outline, canvas: Canvas) -> tuple[Array, Array]:
        """Where the canvas's columns and rows lie, in the outline's unit."""
        grid, usual = canvas.grid, canvas.usual
        if outline.in_mm:
            if grid is None:
                raise InputError(f"{self.name}: its regions are in mm, so set pixel_mm in [data].")
            return grid.x_mm, grid.z_mm
        usual = self._other_grid(self.shape or (usual.shape if usual else canvas.whole), canvas)
        if usual is None or grid is None:
            return canvas.indices[::-1]
        dz_mm, dx_mm = np.nan_to_num(usual.pixel_mm, nan=1)
        return (grid.x_mm - usual.x_mm[0]) / dx_mm, (grid.z_mm - usual.z_mm[0]) / dz_mm

    def _other_grid(self, shape: tuple[int, ...], canvas: Canvas) -> Grid | None:
        """The grid that marks of this shape were made on, unless it is the canvas's own."""
        if shape == canvas.whole:
            return None
        if canvas.grid is None or canvas.usual is None or shape != canvas.usual.shape:
            raise InputError(
                f"{self.name}: the label image has the shape {shape} (z, x), but the image has "
                f"{canvas.whole}. Save the labels on the image's own pixels."
            )
        return canvas.usual


def _between(coordinates: Array, most: int = 2000) -> Array:
    distinct = np.unique(coordinates.round(_DECIMALS))
    distinct = distinct[:: 1 + len(distinct) // most]
    return np.asarray((distinct[1:] + distinct[:-1]) / 2)
