"""A U-Net that outlines."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Self

import attrs
import numpy as np

import pacore
from pacore import Array, Example, Image, InputError, Mask
from pacore_torch.base import UnetStage
from pacore_torch.pixels import real_values, resized


@attrs.frozen(kw_only=True)
class Unet(UnetStage, pacore.Segmenter):
    """Learns to outline what the training cases' `truth` marks.

    Each image is standardised and resized to a square, and its mask is brought back to the
    image's own pixels. Every pixel that the truth leaves unmarked counts as background.
    """

    learns_from = Mask
    #: A later classifier must learn from masks that are as imperfect as those of new cases.
    cross_fit = True

    #: The side of the square, in pixels.
    size: int = attrs.field(default=128, validator=pacore.between(16, 2048))

    def fit(self, examples: Iterable[Example]) -> Self:
        from pacore_torch import batches, network, runtime

        self._require_room(self.batch_size * self.size**2)
        pairs = self._sample(self._pairs(examples), "truth")
        if len(counts := {len(pair) - 1 for pair in pairs}) > 1:
            raise InputError(f"the images have {sorted(counts)} bands. Give all the same ones.")
        if not any(pair[-1].any() for pair in pairs):
            raise InputError(
                "no training case's `truth` marks a pixel. Check those files, and that "
                "[evaluate] positive, if it is set, names one of their classes."
            )
        bands, draw = counts.pop(), partial(batches.varied, pairs, self.batch_size)
        with runtime.repeatable(self.seed):
            fresh = network.Network(bands, self.width)
            weights = network.train(
                fresh, draw, batches.outline_loss, self.batches, self.learning_rate
            )
        return attrs.evolve(self, weights=weights, bands=bands)

    def __call__(self, image: Image) -> Mask:
        from pacore_torch.network import predict

        frames, bands, *shape = image.values.shape
        if bands != self.bands:
            raise InputError(
                f"it learned from images with {self.bands} bands, and this one has {bands}. "
                "Choose the same ones with select_nm in [data]."
            )
        masks = np.zeros((frames, *shape), bool)
        for frame in range(frames):
            if (square := self._square(image, frame)).any():  # A blank image holds nothing.
                masks[frame] = resized(predict(self._network, square)[None], tuple(shape))[0] > 0
        return Mask(values=masks, grid=image.grid)

    def _pairs(self, examples: Iterable[Example]) -> Iterator[Array]:
        for example in examples:
            image = example.inputs["image"]
            for frame, mask in enumerate(example.truth.over(image) if example.truth else ()):
                outline = resized(mask[None], (self.size, self.size))
                yield np.concatenate([self._square(image, frame), outline])

    def _square(self, image: Image, frame: int) -> Array:
        values = real_values(image, frame)
        known = values[~np.isnan(values)].astype(np.float64)
        if known.size == 0 or np.ptp(known) == 0:
            return np.zeros((len(values), self.size, self.size), np.float32)
        return resized(np.nan_to_num((values - known.mean()) / known.std()), (self.size, self.size))
