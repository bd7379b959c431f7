"""The test of whether a row is like those that a model learned from."""

from enum import IntEnum
from typing import Self

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.compute import in_parallel
from pacore.data.image import Kind
from pacore.data.tables import Features
from pacore.plugin.ellipsoid import Ellipsoid

#: Fewer rows say too little about how rows vary.
_LEAST_ROWS = 10
#: Spectra that lie this close together differ only as two exposures of one camera do.
_LEAST_ANGLE_RAD = 0.05
#: A shadow may dim a pixel far more than anything can brighten it.
_BRIGHTER, _DIMMER = 1.5, 4.0
#: A cube with no white reference and no value above this is taken to be reflectance already.
_MOST_REFLECTANCE = 2
_BLOCK_VALUES = 1 << 18


class Unlike(IntEnum):
    """In what a row is unlike the known ones."""

    NOTHING = 0
    VALUES = 1
    BRIGHTNESS = 2
    SIGNATURE = 3


@attrs.frozen(kw_only=True, eq=False)
class Familiar:
    """What a model's training rows were like. Each part may be missing, and then tests nothing."""

    #: Where the rows lie. Spectra are scaled to a length of 1 first.
    values: Ellipsoid | None = None
    #: The least and the greatest length of a spectrum, where the rows are spectra.
    lengths: tuple[float, float] | None = None
    #: Where their signatures lie.
    signature: Ellipsoid | None = None

    @classmethod
    def of(
        cls, rows: Features, classes: Array, groups: Array, *, ignores_brightness: bool = False
    ) -> Self:
        """From usable rows, with a number for the class and for the group of each."""
        values = rows.values.astype(np.float64)
        found = cls()
        if rows.signature is not None:
            signature = Ellipsoid.around(rows.signature, classes, groups, axes=0, least_radius=1)
            found = cls(signature=signature)
        if len(values) < _LEAST_ROWS:
            return found
        if not rows.are_spectra:
            region = Ellipsoid.around(values, classes, groups, same_unit=False)
            return attrs.evolve(found, values=region)
        lengths = np.linalg.norm(values, axis=1)
        region = Ellipsoid.around(
            values / lengths[:, None], classes, groups, least_radius=_LEAST_ANGLE_RAD
        )
        any_length = ignores_brightness and not _is_reflectance(values, rows.kind)
        limits = (0.0, np.inf) if any_length else _limits(lengths, classes)
        return attrs.evolve(found, values=region, lengths=limits)

    def unlike(self, features: Features) -> Array:
        """`[row]`: in what each is `Unlike` the known rows. A blank row may get any verdict."""
        values = features.values
        verdicts = np.zeros(len(values), np.uint8)
        step = max(1, _BLOCK_VALUES // values.shape[1])

        def work(start: int, stop: int) -> None:
            with np.errstate(all="ignore"):
                for first in range(start, stop, step):
                    span = slice(first, min(first + step, stop))
                    self._judge(values[span], verdicts[span])

        in_parallel(work, len(values), grain=2 * step)
        if self.signature is not None and features.signature is not None:
            verdicts[~self.signature.holds(features.signature)] = Unlike.SIGNATURE
        return verdicts

    def _judge(self, values: Array, verdicts: Array) -> None:
        if self.values is None:
            return
        if self.lengths is None:
            verdicts[~self.values.holds(values)] = Unlike.VALUES
            return
        values = values.astype(np.result_type(values, np.float32), copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", values, values))
        verdicts[~self.values.holds_directions(values, lengths)] = Unlike.VALUES
        verdicts[(lengths < self.lengths[0]) | (lengths > self.lengths[1])] = Unlike.BRIGHTNESS

    def sure_angle_rad(self, spectra: Array) -> float:
        """A spectrum within this angle of any of these is familiar, if it has one of `lengths`."""
        if self.values is None or self.lengths is None or self.signature is not None:
            return 0.0
        units = spectra / np.linalg.norm(spectra, axis=1, keepdims=True)
        return max(0.0, self.values.radius - float(self.values.distances(units).max()))


def _is_reflectance(values: Array, kind: Kind | None) -> bool:
    """Whether brightness belongs to the sample, and not to the lamp or the exposure."""
    return kind == "reflectance" or (kind == "raw" and np.median(values) < _MOST_REFLECTANCE)


def _limits(lengths: Array, classes: Array) -> tuple[float, float]:
    """Beyond the known lengths, and further where they are spread widely."""
    usual, bright, brightest = np.transpose(
        [np.quantile(lengths[classes == each], (0.5, 0.9, 0.999)) for each in np.unique(classes)]
    )
    greatest = brightest * np.maximum(_BRIGHTER, (bright / usual) ** 1.5)
    least = np.quantile(lengths, 0.001) / max(_DIMMER, np.exp(3 * np.log(lengths).std()))
    return float(least), float(greatest.max())
