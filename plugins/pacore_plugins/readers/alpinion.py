"""Channel data from the Alpinion E-CUBE 12R research scanner."""

import re
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, linear_array, note
from pacore_plugins.readers import choice, mat5, mat_structs, storage

_FRAME = re.compile(r"AdcData_frame(\d+)")
_MODE = re.compile(r"Roi(\(\d+\))?\.bfProc")
_FACTORY_SOUND_SPEED_M_S = 1540


@attrs.frozen(kw_only=True)
class Alpinion(Reader):
    """Photoacoustic frames from an Alpinion E-CUBE 12R, with the Sequence.mat beside them.

    Takes the sampling rate and the shape of the probe, straight or curved, from Sequence.mat, and
    cuts each record at SampleNum. The scanner's factory sound speed and the probe's nominal
    frequency describe no measurement, so they are not taken. Nor is the lens delay.
    """

    suffixes = (".mat",)

    def accepts(self, path: Path) -> bool:
        if not (super().accepts(path) and mat5.byte_order(path)):
            return False
        return any(_FRAME.fullmatch(name) for name in mat_structs.names(path))

    def __call__(self, path: Path, given: Metadata) -> Scan:
        values = _frames(mat5.variables(path), given.variable)
        metadata = Metadata(axes=("frame", "element", "time"))
        sequences = [
            file for file in map(path.with_name, ("Sequence.mat", "sequence.mat")) if file.is_file()
        ]
        if not sequences:
            if given.sampling_rate_hz is None:
                raise InputError(
                    "has no Sequence.mat beside it. Copy that file from the scanner into the same "
                    "folder, or set sampling_rate_hz and pitch_mm in [data]."
                )
            return Scan(values=values, metadata=metadata)
        stated = _settings(sequences[0], values.shape[1], given)
        return Scan(values=values, metadata=metadata.under(stated), files=(sequences[0],))


def _frames(found: dict[str, mat5.Variable], variable: str | None) -> storage.Deferred:
    """`[frame, element, time]`, from arrays of `[channel in block, sample, block]`."""
    numbered = {int(match[1]): found[name] for name in found if (match := _FRAME.fullmatch(name))}
    frames = [numbered[number] for number in sorted(numbered)]
    if variable is not None:
        frames = [found[choice.array({frame.name: frame.shape for frame in frames}, variable)]]
    if len({(frame.shape, frame.dtype) for frame in frames}) != 1:
        raise InputError("needs AdcData_frame arrays that all have one shape. Export it again.")
    first = frames[0].stored()
    channels, room, blocks = (*first.shape, 1)[:3]
    if "SampleNum" not in found:
        raise InputError("has no SampleNum to say where its records end. Export it again.")
    # The buffer beyond SampleNum holds junk, up to full scale.
    samples = int(found["SampleNum"].stored()[()].flat[0])
    if not 0 < samples <= room:
        raise InputError(f"SampleNum is {samples}, but a record holds {room}. Export it again.")

    def frame(number: int) -> Array:
        buffer = np.atleast_3d(frames[number].stored()[()])
        return buffer[:, :samples].transpose(2, 0, 1).reshape(-1, samples)

    return storage.stacked(len(frames), (blocks * channels, samples), first.dtype, frame)


def _settings(sequence: Path, channels: int, given: Metadata) -> Metadata:
    try:
        mat5.variables(sequence)
        fields = mat5.fields(sequence, "System", "Parameter", "Roi")
    except InputError as error:
        raise InputError(f"the {sequence.name} beside it {error}") from None

    def number(name: str, factor: float = 1) -> float | None:
        value = fields.get(name, np.empty(0))
        return factor * float(value.flat[0]) if value.size and value.dtype.kind in "iuf" else None

    # A sequence with several regions has an array of them.
    modes = {"".join(map(str, text)) for name, text in fields.items() if _MODE.fullmatch(name)}
    mode = "PAI" if "PAI" in modes else min(modes, default="PAI")
    if mode != "PAI" and given.transmit_angles_deg is None:
        raise InputError(
            f"its Sequence.mat names the mode {mode!r}, and only 'PAI' is photoacoustic. For the "
            "echo of a plane wave, set transmit_angles_deg in [data]. If the frames are "
            "photoacoustic after all, move Sequence.mat away and set sampling_rate_hz and pitch_mm."
        )
    lens_s = number("System.Transducer.delayOffsetUsec", 1e-6)
    if lens_s and given.start_time_s is None:
        note(
            "The first sample was taken as the laser pulse. If the probe's delayOffsetUsec, "
            f"{1e6 * lens_s:g} µs, holds on your scanner, set start_time_s in [data]."
        )
    speed_m_s = number("Parameter.speedOfSoundMps")
    metadata = Metadata(
        sampling_rate_hz=number("System.Parameters.sampleFreqMHz", 1e6),
        sound_speed_m_s=None if speed_m_s == _FACTORY_SOUND_SPEED_M_S else speed_m_s,
        pitch_mm=number("System.Transducer.elementPitchCm", 10),
    )
    if (elements := number("System.Transducer.elementCnt") or channels) != channels:
        note(f"The probe has {elements:g} elements and the frames {channels} channels.")
        return attrs.evolve(metadata, pitch_mm=None)
    radius_mm = number("System.Transducer.radiusCm", 10)
    if not (radius_mm and metadata.pitch_mm):
        return metadata
    # The pitch runs along the arc, whose apex is the origin.
    angles = linear_array(channels, metadata.pitch_mm)[:, 0] / radius_mm
    arc = np.column_stack([np.sin(angles), np.zeros(channels), np.cos(angles) - 1])
    return metadata.under(Metadata(element_positions_mm=radius_mm * arc))
