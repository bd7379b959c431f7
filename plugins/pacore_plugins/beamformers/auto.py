"""The beamformer that suits the array."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any, Literal, Self

import attrs

from pacore import Array, Beamformer, ChannelData, Grid, Image, between, fitted
from pacore_plugins.beamformers.das import Das
from pacore_plugins.beamformers.fbp import Fbp
from pacore_plugins.beamformers.model_based import ModelBased
from pacore_plugins.common.tomography.reconstruction import Reconstruction
from pacore_plugins.common.tomography.survey import Findings, encloses
from pacore_plugins.preprocessors.analytic import Analytic
from pacore_plugins.preprocessors.bandpass import Bandpass
from pacore_plugins.preprocessors.envelope import Envelope

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: Lower frequencies lay a haze around the subject in an envelope. A slowly sampled probe has its
#: own band down there, so no more than this share of the rate goes.
_HAZE_HZ, _MOST_OF_RATE = 1.5e5, 0.01


@attrs.frozen(kw_only=True)
class Auto(Beamformer):
    """The amplitude of each pixel, from raw channels, in the way that suits the array.

    A ring or an arc of photoacoustic detectors gives the initial pressure, by `bandpass` and then
    `model-based` or `fbp`. Any other array sees too little of the subject for that, and gives an
    envelope, by `bandpass`, `analytic`, `das` and `envelope`. The image's kind says which it is.
    """

    per_wavelength = False
    records_at_once = Reconstruction.records_at_once

    #: What reconstructs a ring or an arc.
    method: Literal["model-based", "fbp"] = "model-based"
    #: The band's lower edge. Unset: as in `bandpass`, but up to 0.15 MHz for an envelope.
    low_hz: float | None = attrs.field(default=None, validator=between(1e2, 1e10))
    #: The band's upper edge. Unset: none.
    high_hz: float | None = attrs.field(default=None, validator=between(1e4, 1e11))
    #: The detector's phase, as in `model-based`. An envelope does not depend on it.
    phase_deg: float | None = attrs.field(default=None, validator=between(-360, 360))

    findings: Findings | None = fitted()

    def survey(self, blocks: Iterable[Mapping[str, Any]]) -> Self:
        rest = iter(blocks)
        first = next(rest)
        if not _gives_pressure(first["data"]):
            return self
        filtered = ({**each, "data": self._filtered(each["data"])} for each in chain([first], rest))
        return attrs.evolve(self, findings=self._reconstruction().survey(filtered).findings)

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        if _gives_pressure(data):
            return self._reconstruction()(self._filtered(data), grid)
        return Envelope()(Das(f_number="auto")(Analytic()(self._filtered(data)), grid))

    def slices(self, y_mm: Array, data: ChannelData, grid: Grid, **others: Any) -> Image:
        if _gives_pressure(data):
            return Beamformer.slices(self, y_mm, data, grid)
        return Envelope()(Das(f_number="auto").slices(y_mm, Analytic()(self._filtered(data)), grid))

    def figures(self, output: Image, data: ChannelData) -> Iterator["Figure"]:
        if _gives_pressure(data):
            yield from self._reconstruction().figures(output, self._filtered(data))

    def _filtered(self, data: ChannelData) -> ChannelData:
        haze_hz = min(_HAZE_HZ, _MOST_OF_RATE * data.sampling_rate_hz)
        low_hz = self.low_hz or (None if _gives_pressure(data) else haze_hz)
        return Bandpass(low_hz=low_hz, high_hz=self.high_hz)(data)

    def _reconstruction(self) -> Reconstruction:
        kind = Fbp if self.method == "fbp" else ModelBased
        return kind(phase_deg=self.phase_deg, findings=self.findings)


def _gives_pressure(data: ChannelData) -> bool:
    return encloses(data) and not data.is_pulse_echo
