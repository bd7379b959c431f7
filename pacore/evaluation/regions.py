"""Statistics of each saved step in each of a case's regions, gathered as its frames stream."""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.data.case import REGIONS
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.names import class_key
from pacore.data.tables import Estimates, Labels
from pacore.engine import marks
from pacore.engine.outputs import Outputs
from pacore.engine.plan import Plan
from pacore.pipeline.compare import Compare
from pacore.pipeline.settings import ReportSettings

#: The one region of a case that has none, where groups are compared.
WHOLE = "all"
#: Past so many values in a region, its median is that of an even sample.
_MAX_KEPT = 2_000_000


@attrs.frozen(kw_only=True, eq=False)
class Course:
    """One step's quantities in one region, frame by frame. A volume counts as one frame."""

    region: str
    step: str
    quantities: tuple[str, ...]
    #: Each quantity's name with its unit.
    headings: tuple[str, ...]
    #: The quantities that a report pictures, with their headings.
    featured: dict[str, str]
    #: Where the quantities are a spectrum: its wavelengths, and what it is a spectrum of.
    wavelengths_nm: Array | None
    signal: str
    #: `[frame]`: those in which the region has pixels, counted from 0.
    frames: Array
    times_s: Array | None
    pixels: Array
    #: `[frame, quantity]`, over the pixels that were answered; NaN where none was.
    mean: Array
    median: Array
    sd: Array
    answered: Array

    def mean_over(self, window_s: tuple[float, float] | None = None) -> Array:
        """`[quantity]`: the mean of the frames that have a value, within a window of time."""
        means = self.mean if window_s is None else self.mean[_within(self.times_s, window_s)]
        return known_mean(means)


def known_mean(values: Any) -> Array:
    """Along the first axis, leaving out NaN."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanmean(values, axis=0))


def known_sd(values: Any) -> Array:
    """The same for a sample's standard deviation, which is NaN for a single value."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return np.asarray(np.nanstd(values, axis=0, ddof=1))


def by_region(courses: Mapping[str, Sequence[Course]]) -> dict[str, dict[str, Course]]:
    """One step's courses by region and case. A region is named as it was first spelled."""
    spellings, found = dict[str, str](), defaultdict[str, dict[str, Course]](dict)
    for name, own in courses.items():
        for course in own:
            found[spellings.setdefault(class_key(course.region), course.region)][name] = course
    return dict(found)


def _times_s(plan: Plan, step: str) -> Array | None:
    """Of each of a step's frames, or of each volume."""
    frames = plan.blocks.descent(step).frames
    return frames.pooled(frames.moments).times_s


def _within(times_s: Array | None, window_s: tuple[float, float]) -> Array:
    assert times_s is not None
    return (times_s >= window_s[0] - 1e-9) & (times_s <= window_s[1] + 1e-9)


def _require_windows(compare: Compare, times_s: Array | None) -> None:
    if times_s is None:
        raise InputError(
            "[compare] needs the time of each frame, which the file does not state. Set "
            "frame_rate_hz in [data]."
        )
    windows_s = {"baseline_s": compare.baseline_s, "response_s": compare.response_s}
    held = {name: _within(times_s, each) for name, each in windows_s.items() if each}
    for name in (name for name, frames in held.items() if not frames.any()):
        raise InputError(
            f"[compare] {name} is {list(windows_s[name] or ())}, and holds none of its frames, "
            f"which run from {times_s.min():g} to {times_s.max():g} s. Widen that window."
        )
    if len(held) == 2 and (shared := times_s[np.logical_and(*held.values())]).size:
        raise InputError(
            f"[compare] has its frame at {shared[0]:g} s in both baseline_s and response_s, which "
            "would shrink the change. A window includes its ends, so move them apart."
        )


@attrs.define
class _Pool:
    """The values of one region in one frame, which may come in strips or slices."""

    pixels: int = 0
    _counts: Any = 0
    _means: Any = 0.0
    _squares: Any = 0.0
    _kept: list[Array] = attrs.field(factory=list)
    _stride: int = 1

    def add(self, values: Array, pixels: int) -> None:
        """`values[quantity, pixel]` are those of its `pixels` that have a row."""
        known = np.isfinite(values)
        counts = known.sum(axis=1)
        means = values.sum(axis=1, where=known, dtype=float) / np.maximum(counts, 1)
        squares = np.square(values - means[:, None]).sum(axis=1, where=known)
        # Chan's update, which keeps its precision where the mean is far larger than the spread.
        gap, share = means - self._means, counts / np.maximum(self._counts + counts, 1)
        self._squares = self._squares + squares + gap**2 * self._counts * share
        self._means, self._counts = self._means + gap * share, self._counts + counts
        self.pixels += pixels
        self._kept.append(np.where(known, values, np.nan)[:, :: self._stride].copy())
        while sum(each.size for each in self._kept) > _MAX_KEPT:
            self._kept, self._stride = [np.hstack(self._kept)[:, ::3].copy()], 3 * self._stride

    def statistics(self) -> tuple[Any, ...]:
        ordered = np.sort(np.hstack([*self._kept, np.full((len(self._counts), 1), np.nan)]))
        kept = np.isfinite(ordered).sum(axis=1, keepdims=True)
        median = np.take_along_axis(ordered, np.hstack([(kept - 1) // 2, kept // 2]), 1).mean(1)
        sd = np.sqrt(self._squares / np.where(self._counts > 1, self._counts - 1, np.nan))
        return self.pixels, np.where(self._counts, self._means, np.nan), median, sd, self._counts


@attrs.define
class RegionTally:
    """For one step of one case."""

    _plan: Plan
    _step: str
    _names: dict[str, Any] = attrs.field(factory=dict)
    #: By region and frame: those that may still grow, and the statistics of the others.
    _open: dict[tuple[str, int], _Pool] = attrs.field(factory=lambda: defaultdict(_Pool))
    _closed: dict[str, dict[int, tuple[Any, ...]]] = attrs.field(factory=dict)
    _field: Any = None

    @classmethod
    def for_steps(cls, plan: Plan, steps: list[str]) -> dict[str, "RegionTally"]:
        """By step: those that regions summarise, or that `[compare]` needs."""
        compare = plan.pipeline.compare
        if compare.by and plan.wiring.types[plan.scored] is ChannelData:
            raise InputError("[compare] needs an image or a map. Add a step that forms one.")
        if compare.response_s:
            _require_windows(compare, _times_s(plan, plan.scored))
        wanted = steps if REGIONS in plan.case.companions else [plan.scored] * bool(compare.by)
        return {s: cls(plan, s) for s in wanted if plan.wiring.types[s] is not ChannelData}

    def add(self, outputs: Outputs) -> None:
        output, descent = outputs[self._step], self._plan.blocks.descent(self._step)
        moments, span = descent.frames.moments, descent.span(outputs.block)
        self._close({moment for _, moment in self._open} - {*moments[span.start :].tolist()})
        self._names = self._names or _names(output, self._plan.pipeline.report)
        self._field = marks.pixels_of(output)
        if (count := output.sizes["frame"]) not in (1, len(moments[span])):
            raise InputError(
                f"The step {self._step!r} changes the number of frames, so it needs pools() for "
                "its regions to be summarised."
            )
        masks, own = self._masks(outputs), list[tuple[str, Array]]()
        for index, moment in enumerate(moments[span].tolist()):
            for region, inside in (own := next(masks, own)):
                if pixels := int(np.count_nonzero(inside)):
                    self._open[region, moment].add(_values(output, index % count, inside), pixels)

    def _masks(self, outputs: Outputs) -> Iterator[list[tuple[str, Array]]]:
        """The regions' pixels: for each frame of the block, or once for them all."""
        plan = self._plan
        if (regions := plan.opened.marks(REGIONS)) is None:
            yield [(WHOLE, np.ones(self._field[0] if self._field else (1, 1), bool))]
        elif self._field:  # A row for each frame lies in no region.
            shape, grid = self._field
            for canvas in marks.canvases(plan, outputs.block, self._step, shape, grid, regions):
                yield list(regions.masks(canvas))

    def _close(self, moments: set[int]) -> None:
        for region, moment in [key for key in self._open if key[1] in moments]:
            pool = self._open.pop((region, moment))
            self._closed.setdefault(region, {})[moment] = pool.statistics()

    def finished(self) -> list[Course]:
        self._close({moment for _, moment in self._open})
        plan = self._plan
        regions = plan.opened.marks(REGIONS)
        if self._field is None and regions:
            if plan.pipeline.compare.by and self._step == plan.scored:
                raise InputError(
                    f"The step {self._step!r} answers for whole frames, so its regions cannot be "
                    "compared. Leave the regions out, or name another step in [evaluate]."
                )
            return []
        times_s, courses = _times_s(plan, self._step), []
        for region in regions.classes if regions else [WHOLE]:
            if regions and region not in self._closed:
                raise InputError(marks.outside(regions, region, *self._field))
            numbers, rows = zip(*sorted(self._closed[region].items()), strict=True)
            pixels, mean, median, sd, answered = map(np.array, zip(*rows, strict=True))
            if plan.wiring.types[self._step] in (Labels, Mask):  # A share has neither.
                median = sd = np.full_like(mean, np.nan)
            courses.append(
                Course(
                    region=region,
                    step=self._step,
                    frames=np.array(numbers),
                    times_s=None if times_s is None else times_s[list(numbers)],
                    pixels=pixels,
                    mean=mean,
                    median=median,
                    sd=sd,
                    answered=answered,
                    **self._names,
                )
            )
        return courses


def _names(output: Any, report: ReportSettings) -> dict[str, Any]:
    wavelengths_nm, signal = getattr(output, "wavelengths_nm", None), "value"
    if isinstance(output, Image):
        signal = signal if output.kind == "raw" else output.kind
        signal += " / pulse energy" * (output.pulse_gain is not None)
    if isinstance(output, Labels):
        names, headings = output.classes, [f"share of {name}" for name in output.classes]
    elif isinstance(output, Mask):
        names, headings = ("share",), ["share in the mask"]
    elif isinstance(output, Estimates):
        names, headings = output.names, list(map(output.heading, range(len(output.names))))
    elif not isinstance(output, Image):
        names, headings = output.names, list(output.names)
    elif wavelengths_nm is not None:
        names = tuple(f"{nm:g}" for nm in wavelengths_nm)
        headings = [f"{signal} at {name} nm" for name in names]
    else:
        count = output.sizes["wavelength"]
        headings = [f"band {n + 1}" for n in range(count)] if count > 1 else [output.kind]
        names = tuple(headings)
    featured = output.featured if isinstance(output, Estimates) else names[:2]
    styled = (each for each in (report.range, report.colour_map) if isinstance(each, dict))
    featured = (*featured, *(name for each in styled for name in each if name in names))
    return {
        "quantities": names,
        "headings": tuple(headings),
        "featured": {name: headings[names.index(name)] for name in featured},
        "wavelengths_nm": wavelengths_nm,
        "signal": signal,
    }


def _values(output: Any, frame: int, inside: Array) -> Array:
    """`[quantity, pixel]` for one frame, with NaN for no answer."""
    if isinstance(output, Mask):
        return np.asarray(output.values[frame][inside][None], np.float32)
    if isinstance(output, Image):
        stored = output.values[frame][:, inside]
        values = stored.astype(np.result_type(stored, np.float32))
        values = np.abs(values) if output.kind == "rf" or np.iscomplexobj(values) else values
        values[(stored == output.no_data) | (values >= (output.saturation or np.inf))] = np.nan
        if (gain := output.pulse_gain) is not None:
            values *= gain[frame, :, None]
        return np.asarray(values)
    rows, flat = output.rows, inside.reshape(-1)
    own = rows.in_frame(frame)
    chosen = output.values[own][flat if rows.pixels is None else flat[rows.pixels[own] % flat.size]]
    if isinstance(output, Labels):
        numbers = np.arange(1, len(output.classes) + 1)[:, None]
        return np.asarray(chosen[chosen > 0] == numbers, np.float32)
    return np.asarray(chosen.T, np.result_type(chosen, np.float32))
