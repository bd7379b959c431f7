"""Channel data in the ultrasound file format of the UltraSound ToolBox."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, suggest


@attrs.frozen(kw_only=True)
class Uff(Reader):
    """Plane-wave or photoacoustic channel data in a UFF file, as RF or IQ.

    `variable` names the channel data where a file holds several. Focused and diverging waves are
    refused, since pacore's beamformers have no delays for them.

    Rodriguez-Molares et al., "The UltraSound ToolBox", IEEE IUS, 2017.
    """

    suffixes = (".uff",)

    def __call__(self, path: Path, given: Metadata) -> Scan:
        import pyuff_ustb

        name = _channel_data_in(path, given.variable)
        channels = pyuff_ustb.Uff(str(path)).read(name)
        waves = channels.sequence if isinstance(channels.sequence, list) else [channels.sequence]
        probe, carrier_hz = channels.probe, float(channels.modulation_frequency or 0)
        delays_s = np.array([wave.delay or 0 for wave in waves], float)
        events = [wave.event for wave in waves if wave.event]
        if events != sorted(events):
            raise InputError(
                "its waves are not in the order of their events. Export them in order."
            )
        if not np.isfinite(delays_s).all():
            raise InputError("the delays of its waves are not all numbers. Export it again.")
        values = _Values(path, f"{name}/data", delays_s, channels.sampling_frequency, carrier_hz)
        if values.shape[1:3] != (len(waves), probe.N_elements):
            raise InputError(
                f"its data have the shape {values.shape} (frame, wave, element, time), but it "
                f"describes {len(waves)} waves and {probe.N_elements} elements. Export it again."
            )
        metadata = Metadata(
            variable=name,
            axes=("frame", "wavelength", "element", "time"),
            sampling_rate_hz=float(channels.sampling_frequency),
            sound_speed_m_s=float(channels.sound_speed),
            start_time_s=float(channels.initial_time + delays_s.min()),
            element_positions_mm=1e3 * np.column_stack([probe.x, probe.y, probe.z]),
            center_frequency_hz=(channels.pulse and channels.pulse.center_frequency) or None,
            demodulation_frequency_hz=carrier_hz if values.dtype.kind == "c" else None,
            transmit_angles_deg=_angles_deg(waves),
        )
        return Scan(values=values, metadata=metadata)

    def samples(self, folder: Path) -> Iterator[Path]:
        """A file for `pacore check`."""
        import pyuff_ustb as uff

        wave = uff.Wave(wavefront=uff.Wavefront.photoacoustic)
        channels = uff.ChannelData(
            data=np.random.default_rng(0).normal(size=(256, 8)),
            sampling_frequency=40e6,
            initial_time=0.0,
            sound_speed=1540.0,
            modulation_frequency=0.0,
            sequence=wave,
            probe=uff.LinearArray(N=8, pitch=3e-4, element_width=2e-4, element_height=5e-3),
        )
        path = folder / "sample.uff"
        channels.write(str(path), "channel_data", ignore_missing_compulsory_fields=True)
        yield path


def _channel_data_in(path: Path, wanted: str | None) -> str:
    import h5py

    with h5py.File(path) as file:
        classes = {name: np.asarray(file[name].attrs.get("class", "")).astype(str) for name in file}
    names = [name for name, cls in classes.items() if cls == "uff.channel_data"]
    if not names:
        raise InputError("holds no channel data, and only those are read. Export them.")
    if wanted is None and len(names) == 1:
        return str(names[0])
    if wanted not in names:
        raise InputError(f"variable must name its channel data. {suggest(wanted or '', names)}")
    return str(wanted)


def _angles_deg(waves: list[Any]) -> Array | None:
    fronts = {wave.wavefront.name for wave in waves}
    if fronts == {"photoacoustic"}:
        return None
    # Older files state a plane wave as a spherical one from infinitely far away.
    flat = all(w.wavefront.name == "plane" or np.isinf(w.source.distance) for w in waves)
    if "photoacoustic" in fronts or not flat or any(wave.source.elevation for wave in waves):
        raise InputError(
            f"its waves are {' and '.join(sorted(fronts))}. Export either plane waves in the "
            "array's plane, or photoacoustic shots."
        )
    return np.degrees([wave.source.azimuth for wave in waves])


class _Values:
    """`[frame, wave, element, time]` on one time axis. pyuff-ustb would read all frames at once."""

    def __init__(
        self, path: Path, name: str, delays_s: Array, rate_hz: float, carrier_hz: float
    ) -> None:
        import h5py

        stored = h5py.File(path)[name]
        is_complex = isinstance(stored, h5py.Group)
        self._parts = [stored["real"], stored["imag"]] if is_complex else [stored]
        # MATLAB drops the last axes, which HDF5 lists first, if they have one entry.
        self._dropped = 4 - self._parts[0].ndim
        self._shifts = (delays_s - delays_s.min()) * rate_hz
        *others, samples = (1,) * self._dropped + self._parts[0].shape
        # The wave that starts last also ends last.
        self.shape: tuple[int, ...] = (*others, samples + math.ceil(self._shifts.max() - 1e-6))
        self.dtype = np.result_type(
            self._parts[0].dtype, np.complex64 if is_complex else np.float32
        )
        # UFF counts the carrier's phase from each wave's own start, and pacore from time 0.
        self._turns = np.exp(-2j * np.pi * carrier_hz * delays_s) if is_complex else None

    def __getitem__(self, index: tuple[slice, ...], /) -> Array:
        from scipy import fft

        frames, waves, elements, times = (*index, *[slice(None)] * 4)[:4]
        stored = (frames, waves, elements)[self._dropped :]
        parts = [np.array(part[stored], ndmin=4) for part in self._parts]
        values: Array = parts[0].astype(self.dtype)
        if self._turns is not None:
            values.imag = parts[1]
            values *= self._turns[waves, None, None]
        if self._shifts.any():
            # Padded, so that the end of a record does not wrap round to its start.
            length = fft.next_fast_len(self.shape[3] + 32)
            ramp = np.exp(-2j * np.pi * fft.fftfreq(length) * self._shifts[waves, None, None])
            moved = fft.ifft(fft.fft(values, length) * ramp)[..., : self.shape[3]]
            values = (moved if self._turns is not None else moved.real).astype(self.dtype)
        return values[..., times]
