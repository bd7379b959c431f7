"""A U-Net from image to image."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, Self

import attrs
import numpy as np

import pacore
from pacore import Array, Example, Image, InputError
from pacore_torch.base import UnetStage
from pacore_torch.pixels import real_values


@attrs.frozen(kw_only=True)
class UnetRestore(UnetStage, pacore.Preprocessor):
    """Learns to turn an image into its case's `reference`: to remove noise or streaks, say.

    It works on the image's own pixels, one wavelength at a time, and a frame that is twice as
    bright gives a result that is twice as bright. It can draw detail that was never measured.
    """

    learns_from = Image
    cheap = False
    cross_fit = True

    #: The side of the patches that it is trained on, in pixels.
    size: int = attrs.field(default=64, validator=pacore.between(16, 2048))

    #: How much larger the references' values are than the images', and what they are.
    gain: float = pacore.fitted(default=1.0)
    kind: Any = pacore.fitted()

    def fit(self, examples: Iterable[Example]) -> Self:
        from pacore_torch import batches, network, runtime

        self._require_room(self.batch_size * self.size**2)
        pairs = self._sample(_pairs(examples), "reference")
        gain = float(np.mean([_level(pair[1]) for pair in pairs])) or 1.0
        for pair in pairs:
            pair[1] /= gain
        size = min(self.size, *(min(pair.shape[1:]) for pair in pairs))
        draw = partial(batches.patches, pairs, self.batch_size, size)
        with runtime.repeatable(self.seed):
            fresh = network.Network(1, self.width)
            for each in fresh.last.parameters():  # It starts by changing nothing.
                each.data.zero_()
            weights = network.train(
                fresh, draw, batches.squared_error, self.batches, self.learning_rate
            )
        first = next(example.truth for example in examples if example.truth)
        # It has learned the magnitudes of complex values.
        kind = "envelope" if np.iscomplexobj(first.values) else first.kind
        return attrs.evolve(self, weights=weights, gain=gain, kind=kind)

    def __call__(self, image: Image) -> Image:
        from pacore_torch.network import predict

        self._require_room(image.values[0, 0].size // 4)  # It keeps nothing for gradients.
        found = np.empty(image.values.shape, np.float32)
        for frame, band in np.ndindex(found.shape[:2]):
            values = real_values(image.take(wavelength=band), frame)
            level = _level(values)
            change = predict(self._network, np.nan_to_num(values) / (level or 1))
            found[frame, band] = self.gain * (values[0] + level * change)
        return Image(
            values=found,
            kind=self.kind,
            pulse_energy=image.pulse_energy,
            axial_rate_hz=image.axial_rate_hz,
            axial_rf=image.axial_rf,
        )


def _level(values: Array) -> float:
    """The root mean square."""
    return float(np.sqrt(np.square(np.nan_to_num(values), dtype=np.float64).mean()))


def _pairs(examples: Iterable[Example]) -> Iterator[Array]:
    """`[2, z, x]`: one wavelength of an image and of its reference, by the image's level."""
    for example in (each for each in examples if each.truth):
        image, reference = example.inputs["image"], example.truth
        if image.values.shape != reference.values.shape:
            raise InputError(
                f"an image has the shape {image.values.shape} (frame, wavelength, z, x) and its "
                f"reference {reference.values.shape}. Make both on one grid."
            )
        for frame in range(len(image.values)):
            for pair in zip(real_values(image, frame), real_values(reference, frame), strict=True):
                if level := _level(pair[0]):  # From a blank image there is nothing to learn.
                    yield np.nan_to_num(np.stack(pair)) / level
