"""A library of endmembers: the known spectra of some tissues."""

import math
from collections.abc import Sequence
from functools import cached_property

import attrs
import numpy as np

from pacore import Array, Familiar, Features, InputError, Labels, class_key, note
from pacore_plugins.common.spectra import bands
from pacore_plugins.common.spectra.counts import require_like

#: So few may lack a band by chance.
_FEW_PIXELS = 100


@attrs.frozen(kw_only=True, eq=False)
class Endmember:
    """The mean spectrum of a marked region."""

    name: str
    tissue: str
    spectrum: Array
    #: The standard deviation in each band; NaN where it is not known.
    deviation: Array
    pixels: int | None = None
    cutoff_rad: float | None = None

    def __attrs_post_init__(self) -> None:
        spectrum, cutoff_rad = self.spectrum, self.cutoff_rad
        if spectrum.ndim != 1 or spectrum.shape != self.deviation.shape:
            raise InputError(f"{self.name} needs one value and one deviation for each band.")
        if not (np.isfinite(spectrum).all() and spectrum.any()):
            raise InputError(f"the spectrum of {self.name} is zero or not finite. Remove it.")
        if cutoff_rad is not None and not 0 <= cutoff_rad <= math.pi:
            raise InputError(
                f"the cut-off of {self.name} is {cutoff_rad:g}, expected 0 to π radians. "
                f"{cutoff_rad:g}° would be {math.radians(cutoff_rad):.3g}."
            )


@attrs.frozen(kw_only=True, eq=False)
class Library:
    """Endmembers on one set of bands. A tissue may have several."""

    endmembers: tuple[Endmember, ...]
    wavelengths_nm: Array | None = None

    def __attrs_post_init__(self) -> None:
        sizes = {len(each.spectrum) for each in self.endmembers}
        if self.wavelengths_nm is not None:
            sizes.add(len(self.wavelengths_nm))
        if len(sizes) != 1 or not 0 < len(self.endmembers) < 2**16:
            raise InputError("a library needs 1 to 65,535 endmembers, all on the same bands.")
        if sizes == {1}:
            raise InputError("a spectral angle needs two or more wavelengths, and there is one.")

    @cached_property
    def spectra(self) -> Array:
        """`[endmember, band]`"""
        return np.array([each.spectrum for each in self.endmembers], np.float64)

    @cached_property
    def tissues(self) -> tuple[str, ...]:
        """Each tissue once, as it is first spelled."""
        spellings: dict[str, str] = {}
        for each in self.endmembers:
            spellings.setdefault(class_key(each.tissue), each.tissue)
        return tuple(spellings.values())

    @cached_property
    def numbers(self) -> Array:
        """`[endmember]`: the place of its tissue in `tissues`, from 1."""
        keys = [class_key(tissue) for tissue in self.tissues]
        return np.array([keys.index(class_key(each.tissue)) + 1 for each in self.endmembers])

    def with_cutoffs(self, cutoffs_rad: Sequence[float | None]) -> "Library":
        pairs = zip(self.endmembers, cutoffs_rad, strict=True)
        changed = tuple(attrs.evolve(each, cutoff_rad=cutoff) for each, cutoff in pairs)
        return attrs.evolve(self, endmembers=changed)

    def merged(self, other: "Library") -> "Library":
        """Both libraries' endmembers, on this one's bands."""
        counts = other.spectra.shape[1], self.spectra.shape[1]
        weights = bands.weights_between(
            other.wavelengths_nm, self.wavelengths_nm, counts, "The added library"
        )
        added = [
            attrs.evolve(
                each,
                spectrum=bands.resample(each.spectrum, weights),
                deviation=bands.resample(each.deviation, weights),
            )
            for each in other.endmembers
        ]
        return attrs.evolve(self, endmembers=(*self.endmembers, *added))

    def angles_rad(self, spectra: Array, wavelengths_nm: Array | None) -> Array:
        """`[row, endmember]` for `spectra[row, band]`; NaN for a blank row."""
        from pacore_plugins.common.spectra.angles import angles_rad

        return angles_rad(*self._on_common_bands(spectra, wavelengths_nm))

    def classify(self, features: Features) -> Labels:
        """The tissue of least angle among the endmembers that are under their cut-off, if any."""
        return self.screen(features)[0]

    def screen(
        self,
        features: Features,
        *,
        with_scores: bool = False,
        darkest: float = 0,
        familiar: Familiar | None = None,
    ) -> tuple[Labels, Array]:
        """The same labels, and which of the answered rows may not be `familiar`.

        A pixel is none, too, if it has less than `darkest` of the darkest endmember's brightness.
        """
        from pacore_plugins.common.spectra.angles import ANYTHING, Usual, angles_rad, least_angle

        pair = self._on_common_bands(features.values, features.wavelengths_nm)
        require_like(features, self.spectra)
        cutoffs_rad = [np.inf if e.cutoff_rad is None else e.cutoff_rad for e in self.endmembers]
        least_length = darkest * np.linalg.norm(pair[1], axis=1).min()
        usual = ANYTHING
        if familiar is not None:
            usual = Usual(familiar.sure_angle_rad(pair[1]), *(familiar.lengths or (0, 0)))
        values, unusual = least_angle(
            *pair, np.array(cutoffs_rad), self.numbers, usual, least_length
        )
        if not values.any():
            _note_empty_bands(pair[0], features)
        scores = self._scores(angles_rad(*pair)) if with_scores else None
        labels = Labels(values=values, classes=self.tissues, scores=scores, rows=features.rows)
        return labels, unusual

    def _on_common_bands(self, spectra: Array, wavelengths_nm: Array | None) -> tuple[Array, Array]:
        return bands.common_bands(spectra, wavelengths_nm, self.spectra, self.wavelengths_nm)[:2]

    def _scores(self, angles_rad: Array) -> Array:
        """`[row, tissue]`: by how many radians the tissue is nearer than the best other one."""
        least_rad = np.column_stack(
            [angles_rad[:, self.numbers == n].min(axis=1) for n in np.unique(self.numbers)]
        )
        first_two = np.sort(least_rad, axis=1)[:, :2]
        best, second = first_two[:, :1], first_two[:, -1:]
        rival_rad = np.where(least_rad == best, second, best)
        lead_rad: Array = (rival_rad - least_rad).astype(np.float32)
        return lead_rad


def _note_empty_bands(spectra: Array, features: Features) -> None:
    """One band without values would leave a whole map empty."""
    present = np.isfinite(spectra).any(axis=0)
    if len(spectra) > _FEW_PIXELS and present.any() and not present.all():
        empty = np.compress(~np.isfinite(features.values).any(axis=0), features.names)
        note(
            f"Some pixels are none because they all lack a value at {', '.join(empty[:5])}. Check "
            "the scan, or learn without that band by select_nm or range_nm in [data]."
        )
