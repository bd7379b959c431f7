"""What `fbp` and `model-based` share: the survey, the grids, and the records' way through them."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between, fitted, note
from pacore_plugins.common.acoustics.channel_noise import channel_noise
from pacore_plugins.common.acoustics.images import blank_images
from pacore_plugins.common.acoustics.losses import mended
from pacore_plugins.common.lanes import WIDTH
from pacore_plugins.common.tomography import subject
from pacore_plugins.common.tomography.fields import (
    box_mm,
    covering,
    fitting_pixel_mm,
    resampled,
    spans,
)
from pacore_plugins.common.tomography.hearing import (
    Hearing,
    batches,
    real_traces,
    require_model,
    require_recorded,
)
from pacore_plugins.common.tomography.survey import Findings, encloses, surveyed
from pacore_plugins.common.tomography.timeline import fine_sample_mm

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Pixels across the subject, unless the data ask for more; and the most that are chosen unasked.
_USUAL_PIXELS, _MOST_PIXELS = 256, 768

#: Gives `[z, x, record]` for some `[view, sample]` records.
Former: TypeAlias = Callable[[Sequence[Array]], Array]


@attrs.frozen(kw_only=True)
class Reconstruction(Beamformer):
    """An estimate of the initial pressure, by the forward model."""

    # All wavelengths share one survey, and fill the kernels' lanes together.
    per_wavelength = False
    records_at_once = WIDTH

    #: The angle by which the detector advances every frequency, beyond its impulse response.
    #: Unset, it is estimated for a scan whose impulse response is missing or has no phase.
    phase_deg: float | None = attrs.field(default=None, validator=between(-360, 360))

    findings: Findings | None = fitted()

    @abstractmethod
    def _former(self, hearing: Hearing, findings: Findings) -> Former: ...

    def _must_cover_mm(self, findings: Findings) -> list[Array]:
        """The boxes that are solved for, wherever the grid lies."""
        return []

    def _finished(self, pictures: Array) -> Array:
        return pictures

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        rest = iter(blocks)
        first = next(rest)
        scan = (_checked(block["data"]) for block in chain([first], rest))
        findings = surveyed(scan, self.phase_deg, for_field=first["grid"].default_field)
        if findings.is_phase_estimated:
            note(
                "The scan does not state its detector's phase. It was estimated as "
                f"{findings.phase_deg:.0f}°; set phase_deg if you know it."
            )
        if count := findings.faulty.sum():
            note(
                f"{count} of {findings.faulty.size} channels are deaf, inverted or noisy beside "
                "their neighbours, and are left out."
            )
        return attrs.evolve(self, findings=findings)

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        data = _checked(data)
        require_recorded(data, grid)
        findings = self.findings or surveyed([data], self.phase_deg, for_field=grid.default_field)
        grid = _shown(data, grid, findings)
        hearing = self._hearing(data, grid, findings)
        form, images = self._former(hearing, findings), blank_images(data, grid)
        peaks, deviations = np.zeros((2, *images.shape[:2]))
        pulses, has_echo = list(np.ndindex(peaks.shape)), channel_noise(data)[1]
        probes = [] if has_echo.all() else _probes(data, findings)
        for batch in batches(len(pulses), hearing.grid):
            heard = {}
            for at in pulses[batch]:
                record, scale = _record(data, at, hearing, findings)
                deviations[at] = scale * subject.noise(record, hearing)
                if has_echo[at] or any(subject.stands_out(record, probe) for probe in probes):
                    heard[at] = record, scale
                else:
                    peaks[at] = np.inf
            if heard:
                pictures = form([record for record, _ in heard.values()])
                pictures = self._finished(resampled(pictures, hearing.grid, grid))
                for lane, (at, (_, scale)) in enumerate(heard.items()):
                    np.multiply(pictures[..., lane], scale, out=images[at])
        if (unheard := hearing.unheard(grid)) is not None:
            images[..., unheard] = 0
        if peaks.any():
            note("Some records hold nothing above their noise, so their images are empty.")
        image = data.image(images, grid, "pressure")
        return attrs.evolve(image, noise_peak=peaks, noise_deviation=deviations)

    def figures(self, output: Image, data: ChannelData) -> Iterator["Figure"]:
        """What the picture of the brightest wavelength leaves unexplained."""
        from pacore_plugins.common.tomography.residual import residual_figure

        if not output.values[0].any():
            return
        data, band = _checked(data), int(output.values[0].max(axis=(1, 2)).argmax())
        findings = self.findings or surveyed([data], self.phase_deg, for_field=False)
        hearing = self._hearing(data, output.require_grid(), findings)
        record, _ = _record(data, (0, band), hearing, findings)
        # The output may show a part of the subject, and the traces hold all of it.
        picture = self._former(hearing, findings)([record])
        name = "" if data.wavelengths_nm is None else f" at {data.wavelengths_nm[band]:g} nm"
        yield residual_figure(hearing, picture, record, name)

    def _hearing(self, data: ChannelData, grid: Grid, findings: Findings) -> Hearing:
        boxes_mm = np.array([box_mm(grid), *self._must_cover_mm(findings)])
        side_mm = np.ptp(boxes_mm, axis=(0, 2)).max()
        finest_mm = max(_own_pixel_mm(data, findings), side_mm / _MOST_PIXELS)
        pixel_mm = fitting_pixel_mm(grid, finest_mm, max(finest_mm, findings.coarse_mm))
        return Hearing(data, covering(boxes_mm, pixel_mm, boxes_mm[0, :, 0]), findings.phase_deg)


def _checked(data: ChannelData) -> ChannelData:
    require_model(data)
    return mended(data)


def _own_pixel_mm(data: ChannelData, findings: Findings) -> float:
    side_mm = np.ptp(findings.subject_mm, axis=1).max()
    pixel_mm = np.clip(findings.fine_mm, side_mm / _MOST_PIXELS, side_mm / _USUAL_PIXELS)
    return float(f"{max(pixel_mm, fine_sample_mm(data)):.2g}")


def _shown(data: ChannelData, grid: Grid, findings: Findings) -> Grid:
    """The subject's part of a default field inside a ring or an arc, or else the grid as it is."""
    if not grid.default_field or not encloses(data):
        return grid
    if grid.default_pixel:
        return covering(findings.subject_mm[None], _own_pixel_mm(data, findings))
    rows, columns = spans(grid, findings.subject_mm)
    return Grid(x_mm=grid.x_mm[columns], z_mm=grid.z_mm[rows])


def _probes(data: ChannelData, findings: Findings) -> list[Hearing]:
    """Where the views may add up to a fainter signal: in large pixels, and in small ones."""
    side_mm = np.ptp(findings.subject_mm, axis=1).max()
    pixel_mm = max(findings.coarse_mm, side_mm / _MOST_PIXELS)
    return [
        Hearing(data, covering(findings.subject_mm[None], each_mm), findings.phase_deg)
        for each_mm in (min(4 * pixel_mm, side_mm / WIDTH), pixel_mm)
    ]


def _record(
    data: ChannelData, pulse: tuple[int, ...], hearing: Hearing, findings: Findings
) -> tuple[Array, float]:
    """`[view, sample]` over its peak, so that its squares fit single precision; and that peak."""
    record = real_traces(data, data.values[pulse][hearing.views.order])
    record[findings.faulty] = 0
    peak = float(max(record.max(), -record.min())) or 1
    return record / peak, peak
