"""Removes the motion between wavelengths and between frames."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, Frames, Image, Preprocessor, between, fitted, in_parallel, note
from pacore_plugins.common.spectra.counts import float_type, unusable

#: Two images show the same scene if their detail correlates at least this well.
_LEAST_CORRELATION = 0.5
#: What is broader than this share of the field is the light's doing, and does not move.
_DETAIL_SHARE = 1 / 16
_STEPS_PER_PIXEL = 40
#: A quintic spline's weights have fallen to 10⁻⁴ so many pixels away.
_SPLINE_REACH = 10


@attrs.frozen(kw_only=True)
class Register(Preprocessor):
    """Moves each image onto the first frame of its slice, to a fraction of a pixel.

    The wavelengths of that frame are first laid on the brightest of them. Each later image is then
    laid on the same wavelength of that frame, by the cross-correlation of their fine detail. The
    motion is taken for one shift of the whole image, with no turning or stretching. An image that
    matches nowhere within the limit stays where it is, and is counted in a note. Pixels that move
    in from beyond the edge are missing.
    """

    cheap = False

    #: The most that the subject moves between the wavelengths of a frame. Keep it below the
    #: distance between two targets of which each shows at one wavelength alone.
    wavelength_shift_mm: float = attrs.field(default=1, validator=between(0, 1000, "mm"))
    #: The most that it moves away from the first frame.
    frame_shift_mm: float = attrs.field(default=5, validator=between(0, 1000, "mm"))

    #: The number of the slice at each of the scan's positions.
    slice_at: dict[float, int] | None = fitted()
    #: For each slice that has several frames, the detail of its first: `[wavelength, z, x]`.
    firsts: dict[int, Array] | None = fitted()

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        # The positions come first, so that a volume with no repeats is never held in memory.
        y_mm: list[float] = []
        for image in (block["image"] for block in blocks):
            y_mm += _positions_mm(image)
            if image.y_mm is None and len(y_mm) > 1:
                break
        slices = Frames(count=len(y_mm), y_mm=y_mm).slices.tolist()
        wanted = set(np.flatnonzero(np.bincount(slices) > 1).tolist())
        images = (block["image"] for block in (blocks if wanted else ()))
        frames = (image.frame(index) for image in images for index in range(len(image.values)))
        firsts: dict[int, Array] = {}
        for number, frame in zip(slices, frames, strict=False):
            if number in wanted - firsts.keys():
                planes, unmatched = self._aligned(frame, None)
                firsts[number] = np.array([_detail(plane) for plane in planes])
                if unmatched:
                    note("Some wavelengths of the first frame match no other, and were not moved.")
            if len(firsts) == len(wanted):
                break
        return attrs.evolve(self, slice_at=dict(zip(y_mm, slices, strict=True)), firsts=firsts)

    def __call__(self, image: Image) -> Image:
        if self.slice_at is None or self.firsts is None:
            return self.survey([{"image": image}])(image)
        slices = [self.slice_at.get(y_mm, -1) for y_mm in _positions_mm(image)]
        limits = _in_pixels(self.frame_shift_mm, image)
        targets = {
            number: [_Target.of(detail, limits) for detail in self.firsts[number]]
            for number in self.firsts.keys() & slices
        }
        values, unmatched = np.empty(image.values.shape, float_type(image.values)), []

        def move(start: int, stop: int) -> None:
            for frame in range(start, stop):
                values[frame], left = self._aligned(image.frame(frame), targets.get(slices[frame]))
                unmatched.append(left)

        in_parallel(move, len(values))
        if count := sum(unmatched) * values[0, 0].size:
            note("lie in images that match nothing, and were not moved.", pixels=count)
        return attrs.evolve(image, values=values, no_data=None, saturation=None)

    def _aligned(self, image: Image, targets: list["_Target"] | None) -> tuple[Array, int]:
        """One frame's `[wavelength, z, x]`, and how many of those found no match."""
        planes = image.values[0].astype(float_type(image.values))
        if (blank := unusable(image, image.values[0])) is not None:
            planes[blank] = np.nan
        details = [_detail(plane) for plane in planes]
        if targets is None:
            brightest = max(details, key=lambda detail: float(detail.std(dtype=float)))
            limits = _in_pixels(self.wavelength_shift_mm, image)
            targets = [_Target.of(brightest, limits)] * len(details)
        shifts = [target.shift(detail) for target, detail in zip(targets, details, strict=True)]
        moved = [_moved(plane, shift) for plane, shift in zip(planes, shifts, strict=True)]
        return np.stack(moved), sum(shift is None for shift in shifts)


def _positions_mm(image: Image) -> list[float]:
    return [0.0] * len(image.values) if image.y_mm is None else list(image.y_mm.tolist())


def _in_pixels(length_mm: float, image: Image) -> Array:
    """Along z and x. It is 0 along an axis of one pixel."""
    return np.asarray(np.nan_to_num(length_mm / np.array(image.require_grid().pixel_mm)))


def _detail(plane: Array) -> Array:
    from scipy.ndimage import uniform_filter

    plane = np.abs(plane) if np.iscomplexobj(plane) else plane
    known = np.isfinite(plane)
    filled = np.where(known, plane, plane[known].mean() if known.any() else 0)
    widths = [2 * max(2, round(size * _DETAIL_SHARE)) + 1 for size in plane.shape]
    return np.where(known, filled - uniform_filter(filled, widths), 0)


@attrs.frozen(eq=False)
class _Target:
    """The detail of an image that others are laid on, and how many pixels they may move."""

    spectrum: Array
    limits: Array
    #: The whole pixels that are tried along z and along x, and the size that they are padded to.
    lags: list[Array]
    shape: list[int]

    @classmethod
    def of(cls, detail: Array, limits: Array) -> Self:
        from scipy import fft

        reach = np.minimum(np.ceil(limits), np.array(detail.shape) // 2).astype(int)
        shape = [fft.next_fast_len(int(size) + 1, real=True) for size in detail.shape + reach]
        lags = [np.arange(-most, most + 1) for most in reach]
        return cls(_spectrum(detail, shape), limits, lags, shape)

    def shift(self, detail: Array) -> Array | None:
        """The pixels (z, x) by which `detail` goes onto it, if it does within the limits."""
        from scipy import fft

        product = self.spectrum * _spectrum(detail, self.shape).conj()
        coarse = fft.irfft2(product, self.shape)[np.ix_(*self.lags)]
        best = np.unravel_index(coarse.argmax(), coarse.shape)
        # Between the pixels, the correlation is the same sum of waves.
        steps = np.linspace(-1, 1, 2 * _STEPS_PER_PIXEL + 1)
        z, x = (lag[at] + steps * (len(lag) > 1) for lag, at in zip(self.lags, best, strict=True))
        down, across = fft.fftfreq(self.shape[0]), fft.rfftfreq(self.shape[1])
        mirrored = np.where((across > 0) & (across < 0.5), 2, 1) / np.prod(self.shape)
        along_z = np.exp(2j * np.pi * np.outer(z, down)).astype(product.dtype)
        along_x = (np.exp(2j * np.pi * np.outer(x, across)) * mirrored).astype(product.dtype)
        correlation = (along_z @ product @ along_x.T).real
        row, column = np.unravel_index(correlation.argmax(), correlation.shape)
        shift = np.array([z[row], x[column]])
        is_alike = correlation[row, column] > _LEAST_CORRELATION
        return shift if is_alike and (np.abs(shift) <= self.limits + 0.5).all() else None


def _spectrum(detail: Array, shape: list[int]) -> Array:
    """Of unit energy, so that the product of two gives their correlation."""
    from scipy import fft

    scaled = (detail / (np.abs(detail).max() or 1)).astype(np.float32)
    return np.asarray(fft.rfft2(scaled / (np.linalg.norm(scaled) or 1), shape))


def _moved(plane: Array, shift: Array | None) -> Array:
    from scipy import ndimage

    if shift is None or not shift.any():
        return plane
    known, whole = np.isfinite(plane), shift.round().astype(int)
    moved = np.where(known, plane, 0)
    # All pixels move alike, so a spline's weights are found once for each axis.
    impulse = np.pad([1.0], _SPLINE_REACH)
    for axis, fraction in enumerate(shift - whole):
        weights = ndimage.shift(impulse, fraction, order=5, mode="grid-constant")
        moved = ndimage.convolve1d(moved, weights / weights.sum(), axis, mode="nearest")
    if not np.iscomplexobj(plane) and not (plane < 0).any():  # A spline rings below zero.
        moved = np.maximum(moved, 0)
    margins = [(max(0, each), max(0, -each)) for each in whole]
    padded = np.pad(np.where(known, moved, np.nan), margins, constant_values=np.nan)
    (top, left), (rows, columns) = (after for _, after in margins), plane.shape
    return padded[top : top + rows, left : left + columns]
