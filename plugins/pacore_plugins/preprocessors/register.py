"""Removes the motion between wavelengths and between frames."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import attrs
import numpy as np

from pacore import Array, Image, Preprocessor, between, fitted, in_parallel, note

#: Two images show the same scene if their detail correlates at least this well.
_LEAST_CORRELATION = 0.5
#: What is broader than this share of the field is the light's doing, and does not move.
_DETAIL_SHARE = 1 / 32
_STEPS_PER_PIXEL = 40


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
    #: By the position of each slice that has several frames, its first: `[wavelength, z, x]`.
    firsts: dict[str, Array] | None = fitted()

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        met: dict[str, Image] = {}
        repeated = set()
        for image in (block["image"] for block in blocks):
            for frame, place in enumerate(_places(image)):
                repeated |= {place} & met.keys()
                met.setdefault(place, image.take(frame=[frame]))
            if image.y_mm is None and repeated:
                break
        aligned = {place: self._aligned(met[place]) for place in repeated}
        if any(unmatched for _, unmatched in aligned.values()):
            note("Some wavelengths of the first frame match no other, and were not moved.")
        return attrs.evolve(self, firsts={place: each[0] for place, each in aligned.items()})

    def __call__(self, image: Image) -> Image:
        firsts = self.survey([{"image": image}]).firsts if self.firsts is None else self.firsts
        assert firsts is not None
        values = np.empty(image.values.shape, np.result_type(image.values, np.float32))
        places, unmatched = _places(image), []

        def move(start: int, stop: int) -> None:
            for frame in range(start, stop):
                values[frame], left = self._aligned(image.frame(frame), firsts.get(places[frame]))
                unmatched.append(left)

        in_parallel(move, len(values))
        if count := sum(unmatched) * values[0, 0].size:
            note("lie in images that match nothing, and were not moved.", pixels=count)
        return attrs.evolve(image, values=values)

    def _aligned(self, image: Image, first: Array | None = None) -> tuple[Array, int]:
        """One frame's `[wavelength, z, x]`, and how many of those found no match."""
        planes = image.values[0].astype(np.result_type(image.values, np.float32))
        limit_mm = self.wavelength_shift_mm if first is None else self.frame_shift_mm
        limits = np.nan_to_num(limit_mm / np.array(image.require_grid().pixel_mm))
        details = [_detail(plane) for plane in planes]
        if first is None:
            targets = [details[np.linalg.norm(details, axis=(1, 2)).argmax()]] * len(details)
        else:
            targets = [_detail(plane) for plane in first]
        shifts = [_shift(*pair, limits) for pair in zip(targets, details, strict=True)]
        moved = [_moved(plane, shift) for plane, shift in zip(planes, shifts, strict=True)]
        return np.stack(moved), sum(shift is None for shift in shifts)


def _places(image: Image) -> list[str]:
    y_mm = np.zeros(len(image.values)) if image.y_mm is None else image.y_mm
    return [f"{each + 0.0:.3f}" for each in y_mm.round(3)]


def _detail(plane: Array) -> Array:
    from scipy.ndimage import uniform_filter

    plane = np.abs(plane) if np.iscomplexobj(plane) else plane
    known = np.isfinite(plane)
    filled = np.where(known, plane, plane[known].mean() if known.any() else 0)
    widths = [2 * max(2, round(2 * size * _DETAIL_SHARE)) + 1 for size in plane.shape]
    return np.where(known, filled - uniform_filter(filled, widths), 0)


def _shift(target: Array, moving: Array, limits: Array) -> Array | None:
    """The pixels (z, x) by which `moving` goes onto `target`, if it does within the limits."""
    from scipy import fft

    reach = np.minimum(np.ceil(limits), np.array(target.shape) // 2).astype(int)
    shape = [fft.next_fast_len(int(size) + 1) for size in target.shape + reach]
    product = fft.fft2(target, shape) * fft.fft2(moving, shape).conj()
    lags = [np.arange(-most, most + 1) for most in reach]
    coarse = fft.ifft2(product).real[np.ix_(*lags)]
    best = np.unravel_index(coarse.argmax(), coarse.shape)
    # Between the pixels, the correlation is the same sum of waves.
    steps = np.linspace(-1, 1, 2 * _STEPS_PER_PIXEL + 1)
    fine = [lag[at] + steps * (len(lag) > 1) for lag, at in zip(lags, best, strict=True)]
    along_z, along_x = (
        np.exp(2j * np.pi * np.outer(each, fft.fftfreq(size))).astype(product.dtype) / size
        for each, size in zip(fine, shape, strict=True)
    )
    correlation = (along_z @ product @ along_x.T).real
    row, column = np.unravel_index(correlation.argmax(), correlation.shape)
    shift = np.array([fine[0][row], fine[1][column]])
    enough = _LEAST_CORRELATION * np.linalg.norm(target) * np.linalg.norm(moving)
    matched = correlation[row, column] > enough and (np.abs(shift) <= limits + 0.5).all()
    return shift if matched else None


def _moved(plane: Array, shift: Array | None) -> Array:
    from scipy import ndimage

    if shift is None or not shift.any():
        return plane
    known = np.isfinite(plane)
    moved: Array = ndimage.shift(np.where(known, plane, 0), shift, order=5, mode="nearest")
    if not np.iscomplexobj(plane) and not (plane < 0).any():  # A spline rings below zero.
        moved = np.maximum(moved, 0)
    kept = ndimage.shift(known.astype(np.float32), shift, order=1, mode="grid-constant")
    return np.where(kept >= 0.5, moved, np.nan).astype(plane.dtype)
