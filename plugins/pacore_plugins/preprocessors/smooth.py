"""Spatial context for maps."""

from typing import Any, TypeVar

import attrs
import numpy as np

from pacore import Array, Estimates, Features, InputError, Labels, Preprocessor, Rows, between

Map = TypeVar("Map", Labels, Estimates)


def _odd(_stage: Any, _field: Any, size: int) -> None:
    if size % 2 == 0:
        raise InputError(f"size is {size}, expected an odd number, such as {size + 1}.")


@attrs.frozen(kw_only=True)
class Smooth(Preprocessor):
    """Lets the neighbours of each pixel vote on its class, or averages their estimates.

    A neighbour counts for less the more its features differ from the pixel's own. So speckle goes,
    while a sharp edge or a thin vessel stays. A pixel without an answer gets none, and has no vote.
    The scores are the shares of the vote. A table with no pixels is passed on as it is.
    """

    #: The side of the square of neighbours, in pixels.
    size: int = attrs.field(default=5, validator=[between(1, 31), _odd])
    #: Without this, all neighbours count alike: a plain majority, or a plain mean.
    keep_edges: bool = True

    @property
    def per_pixel(self) -> bool:
        return self.size == 1

    @property
    def reach_pixels(self) -> int:
        return self.size // 2

    def __call__(self, answers: Map, features: Features | None = None) -> Map:
        rows = answers.rows
        if rows.shape is None or self.size == 1:
            return answers
        guide = np.empty((len(rows), 0), np.float32)
        known = answers.values > 0 if isinstance(answers, Labels) else answers.usable()
        if self.keep_edges and features is not None:
            if len(features.values) != len(rows):
                raise InputError(
                    f"the map has {len(rows):,} pixels and the features {len(features.values):,}. "
                    "Name those that the map was made from, with inputs.features."
                )
            guide, known = features.values, known & features.usable()
        if isinstance(answers, Estimates):
            parts = {name: getattr(answers, name) for name in ("values", "low", "high")}
            given: dict[str, Array] = {
                name: part for name, part in parts.items() if part is not None
            }
            means = self._means(np.hstack([*given.values()]), rows, known, guide)
            changed: dict[str, Any] = dict(zip(given, np.hsplit(means, len(given)), strict=True))
            return attrs.evolve(answers, **changed)
        shares = self._means(_votes(answers), rows, known, guide)
        values = np.where(known, shares.argmax(axis=1) + 1, answers.values)
        return attrs.evolve(answers, values=values.astype(answers.values.dtype), scores=shares)

    def _means(self, values: Array, rows: Rows, known: Array, guide: Array) -> Array:
        from pacore_plugins.common.learning.neighbourhood import local_means

        found = np.empty(values.shape, np.float32)
        for frame in range(rows.frames):
            span = rows.in_frame(frame)
            numbers = np.where(known[span], np.arange(span.stop - span.start), -1)
            places = rows.frame(frame).scatter(numbers, -1)[0]
            found[span] = local_means(values[span], places, guide[span], self.reach_pixels)
        return found


def _votes(labels: Labels) -> Array:
    """`[row, class]`: the probabilities, or else one vote for the row's own class.

    Probabilities would undo an operating point, which need not answer with the likeliest class.
    """
    own = np.eye(len(labels.classes) + 1, dtype=np.float32)[labels.values, 1:]
    if (probabilities := labels.probabilities) is None:
        return own
    chances = np.nan_to_num(probabilities)
    is_likeliest = chances <= np.einsum("ij,ij->i", chances, own)[:, None]
    return chances if is_likeliest.all() else own
