"""Which of a scan's bands a pipeline works on."""

from functools import cached_property
from typing import Self

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.notes import note
from pacore.base.state import digest
from pacore.data import bands
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.scan import Metadata
from pacore.reading.open_scan import OpenScan


@attrs.frozen(eq=False)
class Selection:
    #: The scan's bands that are read, by rising wavelength.
    bands: tuple[int, ...]
    #: The wavelengths that the steps see.
    wavelengths_nm: Array | None
    #: `[band seen, band read]`, where a cube is resampled to what the pipeline learned on.
    _weights: Array | None = None

    @classmethod
    def of(cls, scan: OpenScan, keys: Metadata, learned_nm: Array | None) -> Self:
        chosen, have_nm = np.array(scan.selected_bands(keys)), scan.wavelengths_nm
        if have_nm is None:
            if learned_nm is not None:
                raise bands.mismatch(None, learned_nm)
            return cls(tuple(chosen.tolist()), None)
        chosen = chosen[np.argsort(have_nm[chosen], kind="stable")]
        chosen_nm = have_nm[chosen]
        if learned_nm is None or np.array_equal(chosen_nm, learned_nm):
            return cls(tuple(chosen.tolist()), chosen_nm)
        if (found := bands.find_bands(chosen_nm, learned_nm)) is not None:
            return cls(tuple(chosen[found].tolist()), chosen_nm[found])
        if scan.type is ChannelData:
            raise bands.mismatch(chosen_nm, learned_nm)
        weights = bands.band_weights(chosen_nm, learned_nm)
        note(f"{bands.listed(chosen_nm)} were resampled to the model's {bands.listed(learned_nm)}.")
        used = weights.any(axis=0)
        return cls(tuple(chosen[used].tolist()), learned_nm, weights[:, used])

    def resampled(self, data: ChannelData | Image) -> ChannelData | Image:
        """The bands that were read, as the steps are to see them."""
        if self._weights is None or not isinstance(data, Image):
            return data
        return bands.resample(data, self._weights, self.wavelengths_nm)

    @cached_property
    def resampling_key(self) -> str:
        return "" if self._weights is None else digest(self._weights, self.wavelengths_nm)
