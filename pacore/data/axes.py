"""Named axes, by which every data type is checked, cut and joined.

A field says which axes it runs along, and so it follows the values wherever they go.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeAlias

import attrs
import numpy as np

from pacore.base.arguments import check_methods
from pacore.base.checks import Array, optional_floats, require_shape
from pacore.base.errors import InputError, suggest
from pacore.base.state import digest
from pacore.data.frames import Frames
from pacore.data.shown import Shown, counted, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure
else:
    Figure = Any  # matplotlib takes long to import.

#: A part of an axis. A number keeps the axis, with a length of 1.
Part: TypeAlias = int | slice | Sequence[int] | Array


def along(*axes: str, neutral: Any = None) -> dict[str, Any]:
    """Metadata for a field whose first axes are these. It may also be none, or one number for all.

    `neutral` stands in for the field of a part that lacks it, when parts are joined.
    """
    return {"axes": axes, "neutral": neutral}


def _fields_along(cls: Any) -> dict[str, tuple[str, ...]]:
    return {f.name: f.metadata["axes"] for f in attrs.fields(cls) if "axes" in f.metadata}


#: The axes of each field of a class that has some.
fields_along: Callable[[Any], dict[str, tuple[str, ...]]] = cache(_fields_along)


def as_index(part: Part) -> slice | Array:
    if isinstance(part, int | np.integer):
        return slice(part, part + 1 or None)
    return part if isinstance(part, slice) else np.asarray(part)


@attrs.frozen(eq=False)
class Data(Shown):
    """What all data types share."""

    #: The names of the axes of `values`.
    axes: ClassVar[tuple[str, ...]]

    values: Array

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each axis that `take` can cut."""
        return dict(zip(self.axes, self.values.shape, strict=True))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def digest(self) -> str:
        """The SHA-256 that stands for a file's, of the values. A memory map is read in pieces."""
        return digest([digest(part) for frame in self.values for part in np.atleast_2d(frame)])

    def to_xarray(self) -> Any:
        """An `xarray.DataArray` with coordinates. Labels and estimates are laid out as maps."""
        from pacore.data.arrays import to_xarray

        return to_xarray(self)

    def to_pandas(self) -> Any:
        """A `pandas.DataFrame` with a row for each pixel, sample or row, indexed by its place."""
        from pacore.data.arrays import to_pandas

        return to_pandas(self)

    def plot(
        self,
        frame: int | None = None,
        *,
        quantity: str | None = None,
        over: "Data | None" = None,
        range_db: float = 40,
        colour_map: str | None = None,
        range: tuple[float, float] | None = None,
    ) -> Figure:
        """The report's figure of a frame: by default the first in which anything was found.

        `quantity` chooses among estimates, and `over` is an image for a map to lie over.
        `colour_map` and `range` set the colours and the ends of their scale.
        """
        from pacore.data.figures import plot
        from pacore.data.look import Look

        backdrop: Any = over
        look = Look(range_db=range_db, backdrop=backdrop, colours=colour_map, span=range)
        return plot(self, frame, quantity, look)

    def _picture(self) -> bytes | None:
        from pacore.data.figures import thumbnail

        return thumbnail(self)

    def _facts(self) -> dict[str, str | None]:
        grid = getattr(self, "grid", None)
        return {
            "Kind": getattr(self, "kind", None),
            "Size": counted(self.sizes),
            "Values": str(self.values.dtype),
            "Wavelengths": span("", getattr(self, "wavelengths_nm", None), "nm"),
            "Field": grid and grid.extent,
            "Times": span("frames at", getattr(self, "times_s", None), "s"),
            "Slices": span("y", getattr(self, "y_mm", None), "mm"),
        }

    def frame(self, index: int) -> Self:
        """That frame alone."""
        return self.take(frame=index)

    def take(self, **parts: Part) -> Self:
        """A part along any of the axes, as in `take(frame=0, wavelength=[0, 2])`."""
        for axis in parts.keys() - self.sizes.keys():
            raise InputError(f"There is no axis {axis!r} to take from. {suggest(axis, self.sizes)}")
        for axis, part in parts.items():
            size = self.sizes[axis]
            if isinstance(part, int | np.integer) and not -size <= part < size:
                raise InputError(f"{axis} is {part}, expected 0 to {size - 1}.")
        try:
            indices = {axis: as_index(part) for axis, part in parts.items()}
            return attrs.evolve(self, **self._taken(indices))
        except (IndexError, TypeError) as error:
            raise InputError(f"Cannot take {parts} of {self.sizes}: {error}.") from None

    def at(self, frames: Frames) -> Self:
        """The same values, at these frames' times and positions."""
        when: dict[str, Any] = {"times_s": frames.times_s, "y_mm": frames.y_mm}
        return attrs.evolve(self, **when)

    def sliced(self, y_mm: Array, values: Array) -> Self:
        """With `values` for each frame at each of these distances from its plane."""
        frames = Frames.of(self)
        each = np.repeat(np.arange(frames.count), len(y_mm))
        return self.around(values, frame=each).at(frames.sliced(y_mm))

    def around(self, values: Array, **parts: Part) -> Self:
        """Like `take`, where the part's values are at hand already."""
        indices = {axis: as_index(part) for axis, part in parts.items()}
        return attrs.evolve(self, **self._taken(indices, but="values"), values=values)

    def _taken(self, parts: dict[str, slice | Array], but: str = "") -> dict[str, Any]:
        """The fields that change."""
        taken = {}
        for name, axes in fields_along(type(self)).items():
            if name != but and np.ndim(values := getattr(self, name)):
                for place, axis in enumerate(axes):
                    if axis in parts:
                        taken[name] = values = values[(*[slice(None)] * place, parts[axis])]
        return taken

    @classmethod
    def join(cls, parts: Sequence[Self], axis: str) -> Self:
        """The parts end to end along `frame` or `wavelength`."""
        return parts[0] if len(parts) == 1 else attrs.evolve(parts[0], **cls._joined(parts, axis))

    @classmethod
    def _joined(cls, parts: Sequence[Self], axis: str) -> dict[str, Any]:
        joined: dict[str, Any] = {}
        for name, axes in fields_along(type(parts[0])).items():
            stated = [getattr(part, name) for part in parts]
            if axis not in axes or all(not np.ndim(each) and each == stated[0] for each in stated):
                continue
            neutral = attrs.fields_dict(type(parts[0]))[name].metadata["neutral"]
            stated = [neutral if each is None else each for each in stated]
            if any(each is None for each in stated):
                joined[name] = None
                continue
            filled = [
                each if np.ndim(each) else np.full([part.sizes[a] for a in axes], each)
                for each, part in zip(stated, parts, strict=True)
            ]
            joined[name] = np.concatenate(filled, axes.index(axis))
        return joined

    def _check_axes(self) -> None:
        """Refuse values that lack our axes, or a field that does not run along them."""
        values = self.values
        if values.ndim != len(self.axes) or values.dtype.kind not in "biufc":
            raise InputError(
                f"{type(self).__name__}.values must be numbers with the axes "
                f"[{', '.join(self.axes)}], got {values.dtype} of shape {values.shape}."
            )
        sizes = dict(zip(self.axes, values.shape, strict=True))
        for name, axes in fields_along(type(self)).items():
            if isinstance(stated := getattr(self, name), np.ndarray) and stated.ndim:
                shape = (*(sizes[axis] for axis in axes), *stated.shape[len(axes) :])
                require_shape(name, stated, shape, f"one for each {' and '.join(axes)}")


check_methods(Data, "plot")


@attrs.frozen(kw_only=True, eq=False)
class Framed(Data):
    """Data whose first axis counts frames."""

    #: Seconds after the scan's first frame.
    times_s: Array | None = attrs.field(
        default=None, converter=optional_floats, metadata=along("frame")
    )
    #: The position of each frame's plane. Frames at several positions make a volume.
    y_mm: Array | None = attrs.field(
        default=None, converter=optional_floats, metadata=along("frame")
    )
