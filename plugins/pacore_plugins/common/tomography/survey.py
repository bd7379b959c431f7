"""What is found once for a scan: where the subject lies, its detail, noise, phase and faults."""

from collections.abc import Iterable

import attrs
import numpy as np

from pacore import Array, ChannelData, Grid, array_shape, default_grid
from pacore_plugins.common.lanes import WIDTH
from pacore_plugins.common.tomography import faults, subject
from pacore_plugins.common.tomography.fields import box_mm, covering, spans
from pacore_plugins.common.tomography.hearing import Hearing, batches, real_traces, states_phase
from pacore_plugins.common.tomography.solver import Misfit, solve, typical
from pacore_plugins.common.tomography.timeline import fine_sample_mm
from pacore_plugins.common.tomography.views import Views

#: The search for the subject has between so many pixels across the field.
_FEWEST_PIXELS, _MOST_PIXELS = 128, 752
#: Small sources are sought on so many pixels, and shown with this share of the field about them.
_CLOSER_PIXELS, _SPARE = 382, 0.03
_ROUGH_VARIATION, _ROUGH_ITERATIONS = 0.05, 12


@attrs.frozen(kw_only=True, eq=False)
class Findings:
    phase_deg: float
    is_phase_estimated: bool
    #: `[xz, 2]`: the box about all that can be seen, and that about the strong sources.
    subject_mm: Array
    sources_mm: Array
    #: The pixels that hold all of the data's band, and its lower half.
    fine_mm: float
    coarse_mm: float
    #: The noise of the strongest record's back-projection, over its `typical` value.
    noise_share: float
    #: `[view]`: the elements that are left out, although their traces are not blank.
    faulty: Array


def surveyed(
    blocks: Iterable[ChannelData], phase_deg: float | None, *, for_field: bool
) -> Findings:
    """The phase is estimated unless it is given, or the scan states it.

    A subject that is `for_field` will be all that is shown, so it is searched more closely.
    """
    data, strongest, pools = _pooled(blocks)
    faulty = faults.loud(strongest)
    for record in (strongest, *pools):
        record[faulty] = 0
    if phase_deg is None and states_phase(data):
        phase_deg = 0
    band = subject.Band.of(strongest, fine_sample_mm(data))
    field_mm = box_mm(default_grid(data))
    hearing = Hearing(data, search_grid(data, band.usual_mm), phase_deg or 0)

    picture = hearing.filtered_backprojection([strongest])[..., 0]
    noise, is_phase_estimated = subject.noise(strongest, hearing), phase_deg is None
    if phase_deg is None:
        turned = hearing.filtered_backprojection([strongest], 90)[..., 0]
        phase_deg, picture = most_positive(picture, turned)
        hearing = Hearing(data, hearing.grid, phase_deg)

    # A rough solution has none of the streaks that would pass for a part of the subject.
    records, misfit = [strongest, *pools], Misfit(hearing)
    found_mm: list[Array] = []
    variation, enclosed = _ROUGH_VARIATION + _over_typical(noise, picture) / 2, encloses(data)
    for batch in batches(len(records), hearing.grid):
        rough = solve(misfit, records[batch], variation, _ROUGH_ITERATIONS)
        if not found_mm:
            faulty |= faults.deaf(misfit, np.ascontiguousarray(rough[..., :1]), strongest)
        found_mm += [
            subject.boxes_mm(rough[..., lane], hearing.grid, is_enclosed=enclosed)
            for lane in range(len(records[batch]))
        ]
    ends_mm = np.clip(found_mm, field_mm[:, :1], field_mm[:, 1:])
    subject_mm, sources_mm = np.stack([ends_mm[..., 0].min(axis=0), ends_mm[..., 1].max(axis=0)], 2)
    if for_field and enclosed:
        # The sum has the least noise, unless the subject moves.
        probed = [strongest, np.sum(records, axis=0)] if pools else records
        subject_mm = _with_faint_sources(subject_mm, data, probed, phase_deg)
    return Findings(
        phase_deg=phase_deg,
        is_phase_estimated=is_phase_estimated,
        subject_mm=subject_mm,
        sources_mm=sources_mm,
        fine_mm=band.shortest_mm / 3,
        coarse_mm=band.usual_mm / 3,
        noise_share=_over_typical(noise, picture[spans(hearing.grid, sources_mm)]),
        faulty=faulty,
    )


def _with_faint_sources(
    subject_mm: Array, data: ChannelData, records: list[Array], phase_deg: float
) -> Array:
    field_mm = box_mm(default_grid(data))
    side_mm = np.ptp(field_mm[0])
    hearing = Hearing(data, covering(field_mm[None], side_mm / _CLOSER_PIXELS), phase_deg)
    places_mm = np.vstack([subject.agreed_mm(record, hearing) for record in records])
    edges_mm = np.vstack([subject_mm.T, places_mm - _SPARE * side_mm, places_mm + _SPARE * side_mm])
    return np.array([edges_mm.min(axis=0), edges_mm.max(axis=0)]).clip(*field_mm.T).T


def search_grid(data: ChannelData, usual_mm: float) -> Grid:
    """The array's whole field, in pixels that are just fine enough for that wavelength of sound."""
    field_mm = box_mm(default_grid(data))
    side_mm = np.ptp(field_mm, axis=1).max()
    pixel_mm = np.clip(usual_mm / 3, side_mm / _MOST_PIXELS, side_mm / _FEWEST_PIXELS)
    return covering(field_mm[None], pixel_mm)


def encloses(data: ChannelData) -> bool:
    """Whether the array lies round its field."""
    return array_shape(data.element_positions_mm) in ("ring", "arc")


def _over_typical(noise: float, picture: Array) -> float:
    return noise / float(typical(picture[..., None])[0] or 1)


def most_positive(picture: Array, turned: Array) -> tuple[float, Array]:
    """The detector's phase in degrees, and its picture, from the pictures for 0° and 90°.

    It is the phase whose picture has the most energy in its positive pixels, since that is about
    what a non-negative picture can explain of the data.
    """
    both = picture + 1j * turned.astype(float)
    # A pixel is |both| cos(phase − its angle), so only the energy at each angle matters.
    angles_deg = np.rint(np.angle(both, deg=True)).astype(int) % 360
    energy = np.bincount(angles_deg.ravel(), np.abs(both.ravel()) ** 2, 360)
    lobe = np.maximum(np.cos(np.radians(np.arange(360))), 0) ** 2
    gains = np.fft.irfft(np.fft.rfft(energy) * np.fft.rfft(lobe))
    phase_deg = float((gains.argmax() + 179) % 360 - 179)
    return phase_deg, (both * np.exp(-1j * np.radians(phase_deg))).real


def _pooled(blocks: Iterable[ChannelData]) -> tuple[ChannelData, Array, list[Array]]:
    """A block, the strongest record, and the sums of a few runs of the records.

    Pressures are positive, so the picture of a sum shows every subject in it. Each is `[view,
    sample]` with a peak of 1.
    """
    pools: list[Array] = []
    run, count, most = 1, 0, -1.0
    for data in blocks:
        order = Views.of(data).order
        for pulse in np.ndindex(data.values.shape[:2]):
            record = real_traces(data, data.values[pulse][order])
            if (strength := float(np.abs(record).mean(dtype=float))) > most:
                most, strongest, place = strength, record, count
            if count == run * (WIDTH - 2):
                pools, run = [a + b for a, b in zip(pools[::2], pools[1::2], strict=True)], 2 * run
            pools.append(pools.pop() + record if count % run else record)
            count += 1
    if run == 1:
        del pools[place]
    first, *others = (each / (np.abs(each).max() or 1) for each in (strongest, *pools))
    return data, first, others
