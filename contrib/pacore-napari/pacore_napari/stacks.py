"""Pictures that are read or computed a frame at a time, from a scan or from a step."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from typing import Any, Self, TypeAlias

import attrs
import numpy as np
from cachetools import LRUCache

import pacore
from pacore import Array, ChannelData, Estimates, Frames, Grid, Image, Labels, Mask

Picture: TypeAlias = Image | Mask | Labels | Estimates
ALL = slice(None)
#: A model that is tried on a larger frame gets every few pixels of it.
_TRIED_VALUES = 16_000_000
_KEPT_BYTES = 400_000_000


@attrs.frozen(kw_only=True, eq=False)
class Stack:
    name: str
    #: Part of it, which tells its kind and its names.
    like: Picture
    frames: Frames
    #: Its pixels. Where their size is unknown, they are counted from 0.
    grid: Grid
    in_mm: bool
    #: Wavelengths; of estimates, quantities.
    bands: int
    wavelengths_nm: Array | None = None
    #: `(frame, band, z, x)` gives `[band, z, x]`. The bands are one, or all for none.
    values: Callable[[int, int | None, slice, slice], Array]
    #: Whether a pixel costs as much as its whole frame.
    is_computed: bool = True

    @cached_property
    def layout(self) -> Array:
        """`[moment, slice]`: the frame there, or -1."""
        moments, slices = self.frames.moments, self.frames.slices
        layout = np.full((moments.max() + 1, slices.max() + 1), -1)
        layout[moments, slices] = np.arange(self.frames.count)
        return layout

    @cached_property
    def slices_mm(self) -> Array:
        if self.frames.y_mm is None:
            return np.zeros(1)
        return np.asarray(self.frames.y_mm[self.layout[0]])

    def frame_at(self, moment: int, place: int) -> int:
        moments, slices = self.layout.shape
        return int(self.layout[min(moment, moments - 1), min(place, slices - 1)])

    @classmethod
    def of(cls, name: str, like: Picture, get: Callable[[int], Picture], frames: Frames) -> Self:
        """From a function that gives any whole frame. `like` is one."""
        bands, *shape = _planes(like).shape
        grid = like.grid or counted(*shape)

        def values(frame: int, band: int | None, z: slice, x: slice) -> Array:
            planes = _planes(found := get(frame))[_one(band)]
            if found.grid and found.grid.key != grid.key:  # A step may choose each frame's field.
                rows, columns = found.grid.nearest(grid)
                blank = np.nan if planes.dtype.kind in "fc" else 0
                padded = np.pad(planes, ((0, 0), (0, 1), (0, 1)), constant_values=blank)
                planes = padded[:, rows[:, None], columns]
            return planes[:, z, x]

        return cls(
            name=name,
            like=like,
            frames=frames,
            grid=grid,
            in_mm=like.grid is not None,
            bands=bands,
            wavelengths_nm=getattr(like, "wavelengths_nm", None),
            values=values,
        )


def is_picture(output: object) -> bool:
    if isinstance(output, Labels | Estimates):
        return output.rows.shape is not None
    return isinstance(output, Image | Mask)


def in_memory(name: str, output: Picture) -> Stack:
    return Stack.of(name, output.frame(0), output.frame, Frames.of(output))


def in_file(name: str, scan: pacore.LazyData) -> Stack | None:
    """An image or a saved map. None for what is neither."""
    header = scan.header
    if not isinstance(header, Image):
        return None
    if not isinstance(like := scan.take(frame=0, wavelength=0, z=0, x=0), Image):
        get = lru_cache(maxsize=2)(lambda frame: scan.take(frame=frame))
        return Stack.of(name, like, get, Frames.of(header)) if is_picture(like) else None

    def values(frame: int, band: int | None, z: slice, x: slice) -> Array:
        return _planes(scan.take(frame=frame, wavelength=_one(band), z=z, x=x))

    return Stack(
        name=name,
        like=header,
        frames=Frames.of(header),
        grid=header.grid or counted(*header.values.shape[2:]),
        in_mm=header.grid is not None,
        bands=header.sizes["wavelength"],
        wavelengths_nm=header.wavelengths_nm,
        values=values,
        is_computed=False,
    )


@attrs.frozen(eq=False)
class Trial:
    """A model that is tried on one frame of a scan at a time."""

    model: pacore.Model
    scan: pacore.LazyData
    companions: Mapping[str, Any] = attrs.field(factory=dict)
    _kept: Any = attrs.field(init=False, factory=lambda: LRUCache(_KEPT_BYTES, _size_bytes))
    _lock: threading.Lock = attrs.field(init=False, factory=threading.Lock)

    def stacks(self, frame: int, band: int) -> list[Stack]:
        """The last image that it makes, and its last map. That frame and band are made first."""
        header = self.scan.header
        frame = min(frame, header.sizes["frame"] - 1)
        outputs = self._outputs(frame, min(band, header.sizes["wavelength"] - 1))
        return [self._stack(name, output) for name, output in outputs.items()]

    @cached_property
    def _is_by_band(self) -> bool:
        """Whether one wavelength can be imaged without the others, which is quicker."""
        header, pipeline = self.scan.header, self.model.pipeline
        stages = [step.stage for step in pipeline.steps if step.when in (None, "channels")]
        chooses = pipeline.data.given.stated().keys() - {"sound_speed_m_s"}
        is_light = isinstance(header, ChannelData) and not header.is_pulse_echo and not chooses
        return is_light and all(stage.per_wavelength and not stage.surveys for stage in stages)

    def _stack(self, name: str, like: Picture) -> Stack:
        header, slices = self.scan.header, like.sizes["frame"]
        frames = Frames.of(header).take(np.arange(header.sizes["frame"]).repeat(slices))
        if slices > 1 and like.y_mm is not None:
            frames = attrs.evolve(frames, y_mm=np.resize(like.y_mm, frames.count))

        def of_band(band: int) -> Stack:
            def get(frame: int) -> Picture:
                return self._outputs(frame // slices, band)[name].frame(frame % slices)

            return Stack.of(name, like.frame(0), get, frames)

        stack = of_band(0)
        if isinstance(header, Image) and header.grid is None:  # It may have been thinned.
            step = thinning(header)
            grid = Grid(x_mm=stack.grid.x_mm * step, z_mm=stack.grid.z_mm * step)
            stack = attrs.evolve(stack, grid=grid)
        if not self._is_by_band:
            return stack
        count = header.sizes["wavelength"]

        def values(frame: int, band: int | None, z: slice, x: slice) -> Array:
            bands = range(count)[_one(band)]
            return np.concatenate([of_band(each).values(frame, 0, z, x) for each in bands])

        return attrs.evolve(stack, bands=count, wavelengths_nm=header.wavelengths_nm, values=values)

    def _outputs(self, frame: int, band: int) -> dict[str, Picture]:
        key = frame, band if self._is_by_band else None
        with self._lock:
            if (outputs := self._kept.get(key)) is None:
                outputs = self._kept[key] = self._compute(*key)
        return dict(outputs)

    def _compute(self, frame: int, band: int | None) -> dict[str, Picture]:
        data = tried_frame(self.scan, frame, band)
        if isinstance(data, ChannelData):  # So that no note says that the file is overridden.
            speed_m_s = self.model.pipeline.data.given.sound_speed_m_s or data.sound_speed_m_s
            data = attrs.evolve(data, sound_speed_m_s=speed_m_s)
        outputs = self.model(data, **tried_companions(self.scan, self.companions))
        if not (pictures := last_pictures(outputs)):
            raise pacore.InputError("None of these steps gives a picture. Choose another recipe.")
        return pictures


def last_pictures(outputs: Mapping[str, Any]) -> dict[str, Picture]:
    """The last image among the steps' outputs, and then the last map."""
    last = {isinstance(each, Image): name for name, each in outputs.items() if is_picture(each)}
    return {last[key]: outputs[last[key]] for key in (True, False) if key in last}


def thinning(header: ChannelData | Image) -> int:
    """A model is tried on every so many rows and columns."""
    if isinstance(header, ChannelData):
        return 1
    return math.ceil(math.sqrt(header.values[0].size / _TRIED_VALUES))


def tried_frame(scan: pacore.LazyData, frame: int, band: int | None = None) -> Any:
    if isinstance(scan.header, ChannelData):
        return scan.take(frame=frame, wavelength=_one(band))
    every = slice(None, None, thinning(scan.header))
    return scan.take(frame=frame, z=every, x=every)


def tried_companions(scan: pacore.LazyData, companions: Mapping[str, Any]) -> Mapping[str, Any]:
    """Such as a white reference. They do not fit a thinned frame, nor one frame of channels."""
    return companions if isinstance(scan.header, Image) and thinning(scan.header) == 1 else {}


def _one(band: int | None) -> slice:
    return ALL if band is None else slice(band, band + 1)


def counted(rows: int, columns: int) -> Grid:
    """The grid of pixels whose size is unknown."""
    return Grid(x_mm=np.arange(columns), z_mm=np.arange(rows))


def _planes(frame: Picture) -> Array:
    """`[band, z, x]`"""
    if isinstance(frame, Image):
        values, gain = np.asarray(frame.values[0]), frame.pulse_gain
        if frame.no_data is not None:
            values = np.where(values == frame.no_data, np.float32(np.nan), values)
        # The pulse energy is divided out, as in regions.csv.
        return values if gain is None else values * gain[0, :, None, None].astype(np.float32)
    if isinstance(frame, Mask):
        return frame.values.view(np.uint8)
    if isinstance(frame, Labels):
        return frame.rows.scatter(frame.values, 0)
    maps: Array = frame.rows.scatter(frame.values.astype(np.float32), np.nan)[0]
    return np.moveaxis(maps, -1, 0)


def _size_bytes(outputs: dict[str, Picture]) -> int:
    arrays = (getattr(each, key, None) for each in outputs.values() for key in ("values", "scores"))
    return min(_KEPT_BYTES, sum(each.nbytes for each in arrays if each is not None))
