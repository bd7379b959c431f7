"""The data types as plain arrays with named axes, for xarray and for case files."""

from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.data.axes import Data
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.rows import Rows
from pacore.data.tables import Estimates, Features, Labels

UNITS = {"wavelength": "nm", "z": "mm", "x": "mm", "time": "s", "times_s": "s", "y_mm": "mm"}


def axes_of(data: Data, field: str = "values") -> tuple[str, ...]:
    """The axes of an array once labels and estimates are laid out as maps."""
    if not isinstance(data, Labels | Estimates):
        return data.axes
    inner = {"scores": ("class",), "inside": ()}.get(field, data.axes[1:])
    return "frame", *inner, *(("z", "x") if data.rows.shape else ())


def columns_of(table: Labels | Estimates) -> dict[str, tuple[Array, float]]:
    """Each of its arrays by row, with the value that stands for no answer."""
    found: dict[str, tuple[Array, float]] = {}
    for name in ("values", "scores", "low", "high"):
        if (values := getattr(table, name, None)) is not None:
            found[name] = values.astype(np.result_type(values, np.float32), copy=False), np.nan
    if isinstance(table, Labels):
        found["values"] = table.values.astype(np.min_scalar_type(len(table.classes))), 0
    return found


def as_map(rows: Rows, values: Array, fill: float) -> Array:
    """`values[row, ...]` with frames first and any pixels last."""
    laid_out = rows.scatter(values, fill)
    return laid_out if values.ndim == 1 else np.moveaxis(laid_out, -1, 1)


def places(rows: Rows) -> tuple[Array, ...]:
    """Each row's frame, with its z and x if it is a pixel."""
    flat = np.arange(len(rows)) if rows.pixels is None else rows.pixels
    return np.unravel_index(flat, (rows.frames, *(rows.shape or ())))


def coordinates(data: Any) -> dict[str, Any]:
    """What is known of the positions or names along each axis."""
    grid, wavelengths_nm = getattr(data, "grid", None), getattr(data, "wavelengths_nm", None)
    known = {"z": grid.z_mm, "x": grid.x_mm} if grid else {}
    if wavelengths_nm is not None:
        known["wavelength"] = wavelengths_nm
    if isinstance(data, ChannelData) and np.ndim(data.start_time_s) == 0:
        known["time"] = data.start_time_s + np.arange(data.sizes["time"]) / data.sampling_rate_hz
    if isinstance(data, Features | Estimates):
        known[data.axes[1]] = list(data.names)
    return known | {"class": list(data.classes)} if isinstance(data, Labels) else known


def scalars(data: Data) -> dict[str, Any]:
    """The fields that are one number, one text or a list of names. NetCDF has no booleans."""
    stated = attrs.asdict(data, recurse=False)
    if isinstance(data, Estimates) and data.units:
        stated["quantity_units"] = tuple(data.units.get(name, "") for name in data.names)
    return {
        name: int(value) if isinstance(value, bool) else value
        for name, value in stated.items()
        if np.isscalar(value) or isinstance(value, tuple)
    }


def to_xarray(data: Data) -> Any:
    import xarray

    axes, known, values = axes_of(data), coordinates(data), data.values
    along: dict[str, Any] = {axis: (axis, known[axis]) for axis in axes if axis in known}
    when = Frames.of(data).coordinates
    if isinstance(data, Features):
        frame, *pixel = places(data.rows)
        along["frame"] = "row", frame
        along |= {name: ("row", each[frame]) for name, each in when.items()}
        for axis, index in zip("zx", pixel, strict=False):
            along[axis] = "row", known[axis][index] if axis in known else index
        if "wavelength" in known:
            along["wavelength"] = "feature", known["wavelength"]
    else:
        along |= {name: ("frame", each) for name, each in when.items()}
    if isinstance(data, Labels | Estimates):
        columns = columns_of(data)
        values = as_map(data.rows, *columns["values"])
        ends = [name for name in ("low", "high") if name in columns]
        along |= {name: (axes, as_map(data.rows, *columns[name])) for name in ends}
    array = xarray.DataArray(values, along, axes, type(data).__name__.lower(), scalars(data))
    if isinstance(data, ChannelData):
        if np.ndim(data.start_time_s):
            array.coords["start_time_s"] = "wavelength", data.start_times_s, {"units": "s"}
        for name, column in zip("xyz", data.element_positions_mm.T, strict=True):
            array.coords[f"element_{name}"] = "element", column, {"units": "mm"}
    for name in UNITS.keys() & {*known, *when} & along.keys():
        array.coords[name].attrs["units"] = UNITS[name]
    return array


def to_pandas(data: Data) -> Any:
    import pandas

    known = coordinates(data)
    if isinstance(data, Features | Labels | Estimates):
        index = dict(zip(("frame", "z", "x"), places(data.rows), strict=False))
        columns = _named_columns(data)
    else:
        across = "element" if isinstance(data, ChannelData) else "wavelength"
        sizes = {axis: size for axis, size in data.sizes.items() if axis != across}
        flat = np.indices(tuple(sizes.values())).reshape(len(sizes), -1)
        index, columns = dict(zip(sizes, flat, strict=True)), [("mask", data.values.reshape(-1))]
        if across in data.axes:
            values = np.moveaxis(data.values, data.axes.index(across), 0)
            headings = known.get(across, range(len(values)))
            columns = [
                (name, each.reshape(-1)) for name, each in zip(headings, values, strict=True)
            ]
    placed = {axis: known[axis][at] if axis in known else at for axis, at in index.items()}
    # Numbered at first, since a scan may take a wavelength twice.
    numbered = {number: values for number, (_, values) in enumerate(columns)}
    table = pandas.DataFrame(numbered, pandas.MultiIndex.from_frame(pandas.DataFrame(placed)))
    return table.set_axis([name for name, _ in columns], axis="columns")


def _named_columns(table: Features | Labels | Estimates) -> list[tuple[Any, Any]]:
    import pandas

    if isinstance(table, Labels):
        labels = pandas.Categorical.from_codes(table.values.astype(int) - 1, table.classes)
        scores = () if table.scores is None else table.scores.T
        named = zip(table.classes, scores, strict=False)
        return [("label", labels), *((f"score {name}", each) for name, each in named)]
    return [
        (f"{name}{suffix}", values[:, place])
        for field, suffix in (("values", ""), ("low", " low"), ("high", " high"))
        if (values := getattr(table, field, None)) is not None
        for place, name in enumerate(table.names)
    ]
