"""The elements as views of the subject: their order round it, and what each counts for."""

from typing import Self

import attrs
import numpy as np

from pacore import Array, ChannelData, default_grid

#: A gap wider than this many usual ones is an end of the array.
_WIDEST_GAP = 3
_BINS = 360
_BLUR_DEG = 6


@attrs.frozen(kw_only=True, eq=False)
class Views:
    #: The elements, in their order round the middle of the array's field. The rest follows it.
    order: Array
    positions_mm: Array
    angles: Array
    #: The widths for each set of live elements, since most records have the same.
    _widths_mm: dict[bytes, Array] = attrs.field(factory=dict, init=False)

    @classmethod
    def of(cls, data: ChannelData) -> Self:
        field, (x_mm, _, z_mm) = default_grid(data), data.element_positions_mm.T
        angles = np.arctan2(x_mm - field.x_mm.mean(), field.z_mm.mean() - z_mm)
        order = np.lexsort((x_mm, angles))
        return cls(order=order, positions_mm=data.element_positions_mm[order], angles=angles[order])

    @property
    def face_each_other(self) -> bool:
        """Whether many of them have another across the field."""
        gaps = np.diff(self.angles, append=self.angles[0] + 2 * np.pi)
        return bool(gaps.max() < 0.9 * np.pi)

    def widths_mm(self, live: Array | None = None) -> Array:
        """`[view]`: the length of the array that each live element stands for.

        Opposite elements hear the same edges, so they share their weight.
        """
        live = np.ones(self.order.size, bool) if live is None else live
        if (key := live.tobytes()) not in self._widths_mm:
            self._widths_mm[key] = self._shared_out(live)
        return self._widths_mm[key]

    def _shared_out(self, live: Array) -> Array:
        from scipy import ndimage

        widths_mm = np.zeros(self.order.size)
        if live.sum() < 2:
            return widths_mm
        places_mm = self.positions_mm[live]
        gaps_mm = np.linalg.norm(places_mm - np.roll(places_mm, 1, axis=0), axis=1)
        usual_mm = np.median(gaps_mm)
        gaps_mm[gaps_mm > _WIDEST_GAP * usual_mm] = usual_mm
        own_mm = (gaps_mm + np.roll(gaps_mm, -1)) / 2
        bins = np.rint(self.angles[live] * _BINS / (2 * np.pi)).astype(int) % _BINS
        blur = max(_BLUR_DEG / 360, 1 / live.sum()) * _BINS
        cover = ndimage.gaussian_filter1d(np.bincount(bins, own_mm, _BINS), blur, mode="wrap")
        both = cover[bins] + cover[bins - _BINS // 2]
        widths_mm[live] = own_mm * cover[bins] / np.where(both > 0, both, 1)
        return widths_mm
