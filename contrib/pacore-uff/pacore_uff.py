"""Channel data in the ultrasound file format of the UltraSound ToolBox."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, suggest

_SAME_PLACE_M = 1e-6


@attrs.frozen(kw_only=True)
class Uff(Reader):
    """Ultrasound or photoacoustic channel data in a UFF file, as RF or IQ.

    `variable` names the channel data where a file holds several. The waves may be plane, focused,
    diverging or from single elements, and each keeps its own start time.

    Rodriguez-Molares et al., "The UltraSound ToolBox", IEEE IUS, 2017.
    """

    suffixes = (".uff",)

    def __call__(self, path: Path, given: Metadata) -> Scan:
        import pyuff_ustb

        name = _channel_data_in(path, given.variable)
        channels = pyuff_ustb.Uff(str(path)).read(name)
        _require(
            channels, name, "sequence", "probe", "sampling_frequency", "sound_speed", "initial_time"
        )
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
        values = _Values(path, f"{name}/data", delays_s, carrier_hz)
        if values.shape[1:3] != (len(waves), probe.N_elements):
            raise InputError(
                f"its data have the shape {values.shape} (frame, wave, element, time), but it "
                f"describes {len(waves)} waves and {probe.N_elements} elements. Export it again."
            )
        positions_m = np.column_stack([probe.x, probe.y, probe.z])
        starts_s = channels.initial_time + delays_s
        metadata = Metadata(
            variable=name,
            axes=("frame", "wavelength", "element", "time"),
            sampling_rate_hz=float(channels.sampling_frequency),
            sound_speed_m_s=float(channels.sound_speed),
            start_time_s=starts_s if np.ptp(starts_s) else float(starts_s[0]),
            element_positions_mm=1e3 * positions_m,
            center_frequency_hz=(channels.pulse and channels.pulse.center_frequency) or None,
            demodulation_frequency_hz=carrier_hz if values.dtype.kind == "c" else None,
            **_transmits(waves, positions_m, float(channels.sound_speed)),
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


def _require(member: Any, name: str, *fields: str) -> None:
    """pyuff-ustb gives none for what a file lacks."""
    for field in fields:
        if getattr(member, field) is None:
            raise InputError(f"its {name} has no {field}. Export it again.")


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


def _transmits(waves: list[Any], positions_m: Array, speed_m_s: float) -> dict[str, Any]:
    fronts = {wave.wavefront.name for wave in waves}
    if "photoacoustic" in fronts:
        if len(fronts) > 1 or len({wave.delay or 0 for wave in waves}) > 1:
            raise InputError(
                "its photoacoustic shots are mixed with transmits, or start at different times. "
                "Export each kind as channel data of its own."
            )
        return {}
    for number, wave in enumerate(waves, 1):
        _require(wave, f"wave {number}", "source")
    if all(_is_flat(wave) and not wave.source.elevation for wave in waves):
        return {"transmit_angles_deg": np.degrees([wave.source.azimuth for wave in waves])}
    paths_m = [_paths_m(wave, positions_m) for wave in waves]
    return {"transmit_delays_s": np.array(paths_m) / speed_m_s}


def _is_flat(wave: Any) -> bool:
    """Older files state a plane wave as a spherical one from infinitely far away."""
    return bool(wave.wavefront.name == "plane" or np.isinf(wave.source.distance))


def _paths_m(wave: Any, positions_m: Array) -> Array:
    """When each element fires, as a path from when the wave passes the origin; NaN for never."""
    source = wave.source
    azimuth, elevation = source.azimuth, source.elevation
    flat = np.cos(elevation)
    direction = np.array([flat * np.sin(azimuth), np.sin(elevation), flat * np.cos(azimuth)])
    if _is_flat(wave):
        return np.asarray(positions_m @ direction)
    source_m = source.distance * direction
    away_m = np.linalg.norm(positions_m - source_m, axis=1)
    is_behind = source_m[2] < -_SAME_PLACE_M
    at_source_m = -source.distance if is_behind else source.distance
    if away_m.min() < _SAME_PLACE_M:
        return np.where(away_m == away_m.min(), at_source_m, np.nan)
    paths_m = at_source_m + (away_m if is_behind else -away_m)
    return np.where(_fired(wave, positions_m, source_m), paths_m, np.nan)


def _fired(wave: Any, positions_m: Array, source_m: Array) -> Array | bool:
    """The elements within the wave's apodization: all, unless the file says otherwise."""
    if (apodization := wave.apodization) is None:
        return True
    if np.size(weights := apodization.apodization_vector) == len(positions_m):
        return np.asarray(np.ravel(weights) != 0)
    if apodization.window.name == "none":
        return True
    offsets_m = np.abs(positions_m - source_m)
    inside = (2 * offsets_m[:, :2] * np.ravel(apodization.f_number) <= offsets_m[:, 2:]).all(axis=1)
    return np.asarray(inside) if inside.any() else True


class _Values:
    """`[frame, wave, element, time]`. pyuff-ustb would read all frames at once."""

    def __init__(self, path: Path, name: str, delays_s: Array, carrier_hz: float) -> None:
        import h5py

        stored = h5py.File(path).get(name)
        is_complex = isinstance(stored, h5py.Group)
        self._parts = [stored.get("real"), stored.get("imag")] if is_complex else [stored]
        if any(part is None for part in self._parts):
            raise InputError(f"its {name} is missing, or a part of it. Export it again.")
        # MATLAB drops the last axes, which HDF5 lists first, if they have one entry.
        self._dropped = 4 - self._parts[0].ndim
        self.shape: tuple[int, ...] = (1,) * self._dropped + self._parts[0].shape
        self.dtype = np.result_type(
            self._parts[0].dtype, np.complex64 if is_complex else np.float32
        )
        # UFF counts the carrier's phase from each wave's own start, and pacore from time 0.
        self._turns = np.exp(-2j * np.pi * carrier_hz * delays_s) if is_complex else None

    def __getitem__(self, index: tuple[slice, ...], /) -> Array:
        frames, waves, elements, times = (*index, *[slice(None)] * 4)[:4]
        stored = (frames, waves, elements)[self._dropped :]
        parts = [np.array(part[stored], ndmin=4) for part in self._parts]
        values: Array = parts[0].astype(self.dtype)
        if self._turns is not None:
            values.imag = parts[1]
            values *= self._turns[waves, None, None]
        return values[..., times]
