"""What the two U-Net steps share."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np

import pacore
from pacore import Array, InputError, between


@attrs.frozen(kw_only=True)
class UnetStage(pacore.Stage):
    """A step that trains a U-Net in `fit`, and keeps its weights as arrays."""

    #: The channels of the first level. Time and memory grow with its square.
    width: int = attrs.field(default=16, validator=between(1, 256))
    #: How many batches to train on.
    batches: int = attrs.field(default=1000, validator=between(10, 10_000_000))
    #: The images in a batch.
    batch_size: int = attrs.field(default=8, validator=between(2, 1024))
    #: The largest step size of AdamW, which rises and falls in one cycle.
    learning_rate: float = attrs.field(default=0.003, validator=between(1e-9, 1))
    #: At most this many images are drawn from the training cases and held in memory.
    max_images: int = attrs.field(default=2000, validator=between(1, 10_000_000))
    #: Another seed gives other starting weights and batches.
    seed: int = attrs.field(default=0, validator=between(0, 2**32 - 1))

    weights: dict[str, Array] | None = pacore.fitted()
    bands: int = pacore.fitted(default=1)

    @cached_property
    def _network(self) -> Any:
        from pacore_torch.network import restored

        return restored(pacore.require_fitted(self.weights), self.bands, self.width)

    def _sample(self, pairs: Iterable[Array], truth: str) -> list[Array]:
        """A uniform sample of the stream. `truth` names the column that the targets come from."""
        random = np.random.default_rng(self.seed)
        kept: list[Array] = []
        for seen, pair in enumerate(pairs, 1):
            if len(kept) < self.max_images:
                pacore.require_memory(2.0 * seen * pair.nbytes, f"Training on {seen:,} images")
                kept.append(pair)
            elif (place := random.integers(seen)) < len(kept):
                kept[place] = pair
        if not kept:
            raise InputError(f"no training case has a `{truth}`. Add that column to the manifest.")
        return kept

    def _require_room(self, pixels: int) -> None:
        pacore.require_memory(120.0 * self.width * pixels, f"A U-Net on {pixels:,} pixels")
