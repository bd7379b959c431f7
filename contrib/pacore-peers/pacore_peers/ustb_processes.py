"""ustb's adaptive beamformers. Each works on the delayed signals of every pixel and element."""

import contextlib
import io
from abc import abstractmethod
from types import SimpleNamespace
from typing import Any, ClassVar, Literal

import attrs
import numpy as np

from pacore import Array, Beamformer, ChannelData, Grid, Image, between, require_memory
from pacore_peers.needs import peer, require_photoacoustic_rf


@attrs.frozen(kw_only=True)
class _Process(Beamformer):
    kind: ClassVar[Literal["rf", "coherence"]] = "rf"

    @abstractmethod
    def picture(self, delayed: "_Delayed", grid: Grid) -> Array:
        """The image `[z, x]` of one shot."""

    def __call__(self, data: ChannelData, grid: Grid) -> Image:
        require_photoacoustic_rf(data)
        frames, bands, elements, _ = data.values.shape
        require_memory(32 * elements * np.prod(grid.shape), "ustb's delayed signals")
        with contextlib.redirect_stdout(io.StringIO()):  # ustb prints its progress.
            pictures = [
                self.picture(_Delayed(data, data.values[shot], grid), grid)
                for shot in np.ndindex(frames, bands)
            ]
        return data.image(np.reshape(pictures, (frames, bands, *grid.shape)), grid, self.kind)


@attrs.frozen(kw_only=True)
class UstbSlsc(_Process):
    """ustb's short-lag spatial coherence, as the mean over lags, like `slsc`.

    Lediju et al., IEEE TUFFC 58(7), 2011.
    """

    kind = "coherence"

    #: The largest distance between a pair of elements, in elements.
    max_lag: int = attrs.field(default=5, validator=between(1, 10_000))
    #: The depth over which signals are correlated.
    kernel_mm: float = attrs.field(default=0.56, validator=between(0, 100))

    def picture(self, delayed: "_Delayed", grid: Grid) -> Array:
        rows = 2 * int(np.nan_to_num(self.kernel_mm / grid.pixel_mm[0]) / 2) + 1
        done = delayed.process("ShortLagSpatialCoherence", maxM=self.max_lag, _K_samples=rows)
        return np.asarray(done.slsc_values.mean(axis=2))


@attrs.frozen(kw_only=True)
class UstbCf(_Process):
    """ustb's delay and sum times the coherence factor, like `cf`."""

    def picture(self, delayed: "_Delayed", grid: Grid) -> Array:
        return delayed.image("CoherenceFactor")


@attrs.frozen(kw_only=True)
class UstbDmas(_Process):
    """ustb's filtered delay, multiply and sum. Unlike `dmas`, it keeps the second harmonic."""

    #: The corners of its band-pass filter: stop, pass, pass, stop.
    band_hz: tuple[float, float, float, float] = attrs.field(
        default=(4e6, 6e6, 14e6, 16e6), validator=between(1e4, 1e9, "Hz")
    )

    def picture(self, delayed: "_Delayed", grid: Grid) -> Array:
        # ustb takes each row for a round trip, and so every frequency for half of what it is.
        return delayed.image("DelayMultiplyAndSum", filter_freqs=[hz / 2 for hz in self.band_hz])


@attrs.frozen(kw_only=True)
class UstbMv(_Process):
    """ustb's minimum variance (Capon) beamformer without averaging in depth, like `mv`."""

    #: Elements in each subarray; a quarter of the array by default.
    subarray: int | None = attrs.field(default=None, validator=between(1, 10_000))
    #: What is added to the covariance's diagonal, relative to its mean.
    loading: float = attrs.field(default=0.01, validator=between(0, 1000))

    def picture(self, delayed: "_Delayed", grid: Grid) -> Array:
        length = self.subarray or delayed.channels.N_channels // 4
        settings = {"L_elements": length, "regCoef": self.loading, "_K_samples": 0}
        return delayed.image("CaponMinimumVariance", **settings).conj()


class _Delayed:
    """One shot `[element, time]`, delayed by ustb but not summed."""

    def __init__(self, data: ChannelData, shot: Array, grid: Grid) -> None:
        self._enums = peer("ustb.enums")
        x_m, y_m, z_m = 1e-3 * data.element_positions_mm.T
        wave = SimpleNamespace(
            wavefront=self._enums.Wavefront.photoacoustic,
            source=SimpleNamespace(x=0, y=0, z=0, azimuth=0, elevation=0, distance=0),
            sound_speed=data.sound_speed_m_s,
            delay=0,
        )
        self.channels = SimpleNamespace(
            data=shot.T,
            N_channels=len(shot),
            N_waves=1,
            N_frames=1,
            sampling_frequency=data.sampling_rate_hz,
            initial_time=data.start_times_s[0],
            modulation_frequency=0,
            sound_speed=data.sound_speed_m_s,
            sequence=[wave],
            probe=SimpleNamespace(x=x_m, y=y_m, z=z_m, N_elements=len(shot)),
        )
        das = peer("ustb.midprocess").DAS()
        das.channel_data, das.dimension = self.channels, self._enums.Dimension.transmit
        das.scan = peer("pyuff_ustb").LinearScan(x_axis=1e-3 * grid.x_mm, z_axis=1e-3 * grid.z_mm)
        self._signals = das.go()

    def process(self, name: str, **settings: Any) -> Any:
        """One of `ustb.postprocess`, after it has run across the elements."""
        step = getattr(peer("ustb.postprocess"), name)()
        step.input, step.channel_data = self._signals, self.channels
        vars(step).update(settings, dimension=self._enums.Dimension.receive)
        step.go()
        return step

    def image(self, name: str, **settings: Any) -> Array:
        output = self.process(name, **settings).output
        return np.asarray(peer("ustb._scan_grid").to_image(output.data.ravel(), output.scan))
