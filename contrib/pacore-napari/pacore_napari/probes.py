"""The spectrum and the time course of a pixel or a region."""

import math

import attrs
import numpy as np

from pacore import Array, Estimates, Outline, plots
from pacore_napari import tracing
from pacore_napari.planes import Planes, Position
from pacore_napari.stacks import Stack
from pacore_napari.work import Progress

#: A region is read by every few pixels beyond this, and a long scan by every few frames.
_MOST_PIXELS = 20_000
_MOST_FRAMES = {True: 50, False: 1000}


@attrs.frozen
class Curve:
    along: Array
    values: Array
    x_label: str
    y_label: str


@attrs.frozen
class Probe:
    """A point `(z, x)` or an outline, on the pixels of one stack."""

    stack: Stack
    z: slice
    x: slice
    inside: Array

    @classmethod
    def of(cls, stack: Stack, where: tuple[float, float] | Outline) -> "Probe | None":
        grid = stack.grid
        if isinstance(where, Outline):
            z, x = tracing.box_of(where, grid)
            step = math.ceil(math.sqrt((z.stop - z.start) * (x.stop - x.start) / _MOST_PIXELS)) or 1
            z, x = slice(z.start, z.stop, step), slice(x.start, x.stop, step)
            inside = tracing.inside(where, grid, z, x)
            return cls(stack, z, x, inside) if inside.any() else None
        axes = zip((grid.z_mm, grid.x_mm), where, np.nan_to_num(grid.pixel_mm, nan=1), strict=True)
        parts = []
        for centres, place, size in axes:
            nearest = int(np.abs(centres - place).argmin())
            if abs(centres[nearest] - place) > size:
                return None
            parts.append(slice(nearest, nearest + 1))
        return cls(stack, parts[0], parts[1], np.ones((1, 1), bool))

    def mean(self, frame: int, band: int | None) -> Array:
        """`[band]`, over the pixels that have a value."""
        values = self.stack.values(frame, band, self.z, self.x)[:, self.inside]
        values = np.abs(values) if np.iscomplexobj(values) else values.astype(float)
        return np.asarray(np.ma.masked_invalid(values).mean(axis=1).filled(np.nan))


def reading(planes: Planes, where: tuple[float, float] | Outline, at: Position) -> str:
    """The place and the value there, in words."""
    stack, frame = planes.stack, planes.stack.frame_at(at[0], at[2])
    if isinstance(where, Outline):
        place = f"The mean of {where.label}"
    else:
        place = f"At x = {where[1]:.4g}, z = {where[0]:.4g} {'mm' if stack.in_mm else 'pixels'}"
    probe = Probe.of(stack, where)
    value = np.nan if probe is None or frame < 0 else probe.mean(frame, _band(planes, at))[0]
    text = format(value, ".5g" if abs(value) > 10 else ".3g").replace("nan", "none")
    return f"{place}: {_quantity(planes)} {text}"


def _band(planes: Planes, at: Position) -> int:
    is_map = isinstance(planes.stack.like, Estimates)
    return planes.quantity if is_map else min(at[1], planes.stack.bands - 1)


def _quantity(planes: Planes) -> str:
    return str(getattr(planes.stack.like, "kind", planes.name)).replace("raw", "value")


def spectrum(planes: Planes, where: tuple[float, float] | Outline, at: Position) -> Curve | None:
    stack = planes.stack
    frame = stack.frame_at(at[0], at[2])
    if stack.bands < 2 or frame < 0 or (probe := Probe.of(stack, where)) is None:
        return None
    if stack.wavelengths_nm is None:
        return Curve(np.arange(stack.bands), probe.mean(frame, None), "band", _quantity(planes))
    order = np.argsort(stack.wavelengths_nm)
    values = probe.mean(frame, None)[order]
    return Curve(stack.wavelengths_nm[order], values, "wavelength (nm)", _quantity(planes))


def course(
    planes: Planes, where: tuple[float, float] | Outline, at: Position, progress: Progress
) -> Curve | None:
    stack = planes.stack
    frames = [stack.frame_at(moment, at[2]) for moment in range(len(stack.layout))]
    if len(frames) < 2 or (probe := Probe.of(stack, where)) is None:
        return None
    frames = plots.spread([each for each in frames if each >= 0], _MOST_FRAMES[stack.is_computed])
    band, values = _band(planes, at), []
    for number, frame in enumerate(frames):
        progress(number, len(frames))
        values.append(probe.mean(frame, band)[0])
    name, times_s = _quantity(planes), stack.frames.times_s
    if times_s is None:
        return Curve(stack.frames.moments[frames], np.array(values), "frame", name)
    return Curve(times_s[frames], np.array(values), "time (s)", name)
