"""The steps that a run saved for one case."""

import math
from pathlib import Path
from typing import Any

import attrs
import numpy as np

import pacore
from pacore import Array, Estimates, Features, Grid, InputError, Labels, Mask, Metadata, Rows, Scan
from pacore_plugins.readers import choice, hdf5, storage
from pacore_plugins.readers.matlab import Matlab

_NEWEST_VERSION = 2
_KEYS = attrs.fields_dict(Metadata).keys() - {"reader", "variable", "axes", "grid"}


@attrs.frozen(kw_only=True)
class CaseFile(pacore.Reader):
    """A file in the folder `cases` of pacore's own results. `variable` names the step.

    `pacore.read` returns the type that the step gave. A pipeline takes a mask or a map as an image,
    with a band for each quantity.
    """

    suffixes = (".h5",)

    def accepts(self, path: Path) -> bool:
        if not super().accepts(path):
            return False
        with hdf5.opened(path) as file:
            return "format_version" in file.attrs and 0 < len(file) == len(_steps(file))

    def __call__(self, path: Path, given: Metadata) -> Scan:
        if "/" in (given.variable or ""):  # One dataset, as a bare array.
            return Matlab()(path, given)
        with hdf5.opened(path) as file:
            version = _plain(file.attrs.get("format_version"))
            if version not in range(1, _NEWEST_VERSION + 1):
                raise InputError(
                    f"has format version {version}, and this pacore reads up to "
                    f"{_NEWEST_VERSION}. Upgrade pacore."
                )
            step = choice.named(_steps(file), given.variable, "step")
            group = hdf5.member(file, step)
            stated = {key: _plain(value) for key, value in group.attrs.items()}
            arrays = {
                name: hdf5.stored(path, file, f"{step}/{name}")
                for name in group
                if hdf5.number_type(hdf5.member(group, name)) is not None
            }
        return _Step(step, stated, arrays).scan()


def _steps(file: Any) -> list[str]:
    return [name for name in file if hdf5.member(file, f"{name}/values") is not None]


def _plain(value: Any) -> Any:
    return tuple(value.tolist()) if np.ndim(value) else np.asarray(value).tolist()


@attrs.frozen
class _Step:
    name: str
    stated: dict[str, Any]
    arrays: dict[str, storage.Stored]

    def scan(self) -> Scan:
        values, stated = self.arrays["values"], self.stated
        keys = {key: stated[key] for key in stated.keys() & _KEYS}
        keys |= {key: self._read(key) for key in self.arrays.keys() & _KEYS}
        keys |= {"axial_rf": bool(keys["axial_rf"])} if "axial_rf" in keys else {}
        if "sampling_rate_hz" in stated:
            axes: Any = pacore.ChannelData.axes
            return Scan(values=values, metadata=Metadata(variable=self.name, axes=axes, **keys))
        if "where" in self.arrays:
            whole = self._features()
            return attrs.evolve(Scan.of(whole), typed=lambda frames: whole.take(frame=frames))
        if len(values.shape) < 3:  # A row for each frame, which makes an image of one pixel.
            values = self._read("values")[..., None, None]
        axes = pacore.Image.axes if len(values.shape) == 4 else Mask.axes
        is_table = bool(stated.keys() & {"classes", "names"})
        return Scan(
            values=values,
            metadata=Metadata(variable=self.name, axes=axes, grid=self._grid(), **keys),
            class_names=dict(enumerate(stated.get("classes", ()), 1)),
            typed=None if "kind" in stated else self._table if is_table else self._mask,
        )

    def _read(self, name: str, frames: slice = slice(None)) -> Array:
        stored = self.arrays[name]
        index = (frames, *[slice(None)] * (len(stored.shape) - 1))
        storage.require_room(storage.shape_of(stored.shape, index), stored.dtype)
        return np.asarray(stored[index])

    def _known(self, *names: str, frames: slice = slice(None)) -> dict[str, Any]:
        return {name: self._read(name, frames) for name in names if name in self.arrays}

    def _grid(self) -> Grid | None:
        return Grid(**axes) if (axes := self._known("x_mm", "z_mm")) else None

    def _mask(self, frames: slice) -> Mask:
        return Mask(grid=self._grid(), **self._known("values", "times_s", "y_mm", frames=frames))

    def _table(self, frames: slice) -> Labels | Estimates:
        when = self._known("times_s", "y_mm", frames=frames)
        columns = self._known("values", "scores", "low", "high", frames=frames)
        values = columns["values"]
        if values.ndim < 3:
            rows = Rows(frames=len(values), **when)
        else:
            # Format 1 does not tell a pixel outside the mask from one that went unanswered.
            answered = values > 0 if values.ndim == 3 else np.isfinite(values).any(axis=1)
            inside = self._known("inside", frames=frames).get("inside", answered).astype(bool)
            pixels = None if inside.all() else np.flatnonzero(inside)
            shape: Any = inside.shape[1:]
            rows = Rows(frames=len(inside), shape=shape, pixels=pixels, grid=self._grid(), **when)
            for name, each in columns.items():
                columns[name] = (each if each.ndim == 3 else np.moveaxis(each, 1, -1))[inside]
        if "classes" in self.stated:
            return Labels(rows=rows, classes=self.stated["classes"], **columns)
        stated = self.stated
        units = zip(stated["names"], stated.get("quantity_units", ()), strict=False)
        return Estimates(
            rows=rows,
            is_fraction=bool(stated.get("is_fraction")),
            units={name: unit for name, unit in units if unit},
            **{key: stated[key] for key in stated.keys() & {"names", "colour_map", "brightness"}},
            **columns,
        )

    def _features(self) -> Features:
        where, stated = self._read("where"), self.stated
        # Format 1 states no sizes, so they reach as far as the last row.
        frames, *shape = (where.max(axis=0, initial=0) + 1).tolist()
        frames, shape = stated.get("frames", frames), stated.get("pixels", tuple(shape))
        rows = Rows(frames=frames, **self._known("times_s", "y_mm"))
        if shape:
            pixels: Any = np.ravel_multi_index(tuple(where.T), (frames, *shape))
            pixels = None if len(pixels) == math.prod((frames, *shape)) else pixels
            rows = attrs.evolve(rows, shape=shape, pixels=pixels, grid=self._grid())
        known = self._known("values", "wavelengths_nm")
        return Features(rows=rows, names=stated["names"], kind=stated.get("kind"), **known)
