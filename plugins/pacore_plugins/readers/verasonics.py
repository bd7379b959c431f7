"""Channel data in a saved Verasonics workspace."""

import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note
from pacore_plugins.readers import choice, mat_structs, storage
from pacore_plugins.readers.matlab import Matlab
from pacore_plugins.readers.verasonics_sequence import (
    DEFAULT_SOUND_SPEED_M_S,
    IN_PAIRS,
    STRUCTS,
    Acquisition,
    Workspace,
)

_PHOTOACOUSTIC, _ULTRASOUND = "photoacoustic", "ultrasound"
#: One record of the array. A scanner with fewer channels than elements takes it in parts.
Shot: TypeAlias = list[Acquisition]


@attrs.frozen(kw_only=True)
class Verasonics(Reader):
    """A Verasonics Vantage workspace, with `RcvData`, `Receive`, `Trans` and `TX`.

    Acquisitions in which no element fires are the scan, and the others its `ultrasound` companion;
    `variable = "ultrasound"` makes those the scan. Takes the probe, the sampling, each transmit's
    delays and the time of its first sample, allowing for the lens and the pulse.
    """

    suffixes = (".mat",)

    def accepts(self, path: Path) -> bool:
        return super().accepts(path) and {"RcvData", "Receive"} <= mat_structs.names(path)

    def __call__(self, path: Path, given: Metadata) -> Scan:
        if given.variable and not re.fullmatch(
            rf"({_PHOTOACOUSTIC}|{_ULTRASOUND})\d*", given.variable
        ):
            return Matlab()(path, given)
        with mat_structs.variables(path, "RcvData", *STRUCTS) as variables:
            workspace = Workspace.of(variables)
            parts = _parts(workspace.acquisitions())
            first = next(iter(parts))  # Unless it is numbered, it has no rival of its kind.
            usual = first if first in (_PHOTOACOUSTIC, _ULTRASOUND) else None
            name = choice.named(list(parts), given.variable or usual, "sequence")

            def recording(name: str) -> _Recording:
                buffer = parts[name][0][0].buffer
                if (samples := variables["RcvData"].member(buffer)) is None:
                    raise InputError(
                        f"its RcvData{{{buffer + 1}}} is empty. Close the scanner's window, so "
                        "that its buffers are copied, and save the workspace again."
                    )
                return _Recording.of(parts[name], samples.stored(), workspace.last_frame(buffer))

            own = recording(name)
            bands = 1 if given.wavelengths_nm is None else np.size(given.wavelengths_nm)
            sweeps = own.sweeps(len(own.shots) if name.startswith(_ULTRASOUND) else bands)
            found = _scan(name, own, sweeps, workspace)
            if name.startswith(_ULTRASOUND) or _ULTRASOUND not in parts:
                return found
            # Each frame of the scan gets the echoes that were taken as it began.
            echoes = recording(_ULTRASOUND)
            frames = echoes.sweeps(len(echoes.shots))
            if len(frames) > 1:
                frames = frames[sweeps[:, 0] * len(frames) // own.count]
            companion = _scan(_ULTRASOUND, echoes, frames, workspace)
            return attrs.evolve(found, companions={_ULTRASOUND: companion})


def _parts(acquisitions: list[Acquisition]) -> dict[str, list[Shot]]:
    """The scans in a sequence. Several of one kind, such as B-mode and Doppler, are numbered."""
    settings: dict[object, list[Shot]] = defaultdict(list)
    for one in acquisitions:
        shots = settings[one.setting]
        if shots and all(_complete_each_other(one, other) for other in shots[-1]):
            shots[-1].append(one)
        else:
            shots.append([one])
    parts: dict[str, list[Shot]] = {}
    for kind in (_PHOTOACOUSTIC, _ULTRASOUND):
        own = [
            s for s in settings.values() if (s[0][0].delays_s is None) == (kind == _PHOTOACOUSTIC)
        ]
        parts |= {f"{kind}{n}" if len(own) > 1 else kind: one for n, one in enumerate(own, 1)}
    return parts


def _complete_each_other(one: Acquisition, other: Acquisition) -> bool:
    overlap = ((one.columns >= 0) & (other.columns >= 0)).any()
    return one.fires_like(other) and one.start_s == other.start_s and not overlap


@attrs.frozen
class _Recording:
    """The shots in a buffer, which is a ring of frames. They are numbered in the order of time."""

    shots: list[Shot]
    samples: storage.Stored
    #: The place of the oldest frame, and how many were recorded.
    oldest: int
    frames: int

    @classmethod
    def of(cls, shots: list[Shot], samples: storage.Stored, last_frame: int) -> Self:
        _require_inside(shots, samples.shape)
        room = (*samples.shape, 1)[2]
        whole = cls(shots, samples, last_frame % room, room)
        if whole.oldest and not whole.record(0).any():  # The ring was never filled.
            return cls(shots, samples, 0, whole.oldest)
        return whole

    @property
    def count(self) -> int:
        return self.frames * len(self.shots)

    def sweeps(self, bands: int) -> Array:
        """Their numbers as `[frame, band]`. The first shot in the ring is at the first band."""
        room = (*self.samples.shape, 1)[2] * len(self.shots)
        start = -self.oldest * len(self.shots) % bands
        whole = (self.count - start) // bands
        # After each lap of such a ring, its first shot is at another wavelength.
        if whole < 1 or (self.count == room and room % bands):
            raise InputError(
                f"its {self.count} laser pulses are no whole number of sweeps over {bands} "
                "wavelengths. Check wavelengths_nm."
            )
        if rest := self.count - whole * bands:
            note(f"A Verasonics buffer ends within a sweep, so {rest} laser pulses were left out.")
        return start + np.arange(whole * bands).reshape(whole, bands)

    @property
    def in_pairs(self) -> bool:
        return self.shots[0][0].mode in IN_PAIRS

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.complex64) if self.in_pairs else self.samples.dtype

    @cached_property
    def shape(self) -> storage.Shape:
        rows = max(len(one.rows) for shot in self.shots for one in shot)
        return len(self.shots[0][0].columns), rows // (2 if self.in_pairs else 1)

    def record(self, number: int) -> Array:
        """`[element, time]`"""
        frame, shot = divmod(number, len(self.shots))
        frame = (self.oldest + frame) % self.frames
        values = np.zeros(self.shape, self.dtype)
        for one in self.shots[shot]:
            index = slice(one.rows.start, one.rows.stop), slice(None), slice(frame, frame + 1)
            channels = self.samples[index[: len(self.samples.shape)]].reshape(len(one.rows), -1).T
            traces = channels[one.columns[one.columns >= 0]]
            traces = _baseband(traces, one) if self.in_pairs else traces
            values[one.columns >= 0, : traces.shape[1]] = traces
        return values


def _scan(name: str, recording: _Recording, sweeps: Array, workspace: Workspace) -> Scan:
    """Of the shots whose numbers `sweeps` gives, as `[frame, wavelength or transmit]`."""
    shots, shape, dtype = recording.shots, recording.shape, recording.dtype
    first, bands = shots[0][0], sweeps.shape[1]
    is_echo, in_pairs = first.delays_s is not None, recording.in_pairs

    def sweep(frame: int) -> storage.Stored:
        return storage.stacked(bands, shape, dtype, lambda n: recording.record(sweeps[frame, n]))

    if first.has_gain_curve and not is_echo:
        note(
            "The scanner's time gain (TGC) rises with depth and stays in the values, so amplitudes "
            "at different depths do not compare."
        )
    # A pair's time lies midway between its two samples.
    starts_s = np.array([shot[0].start_s for shot in shots]) + in_pairs / (8 * first.carrier_hz)
    speed_m_s = workspace.sound_speed_m_s
    metadata = Metadata(
        variable=name,
        axes=("frame", "transmit" if is_echo else "wavelength", "element", "time"),
        element_positions_mm=workspace.positions_mm,
        sampling_rate_hz=first.rate_hz,
        # The default is a setting that nobody chose, so it is reported as an assumption.
        sound_speed_m_s=None if speed_m_s == DEFAULT_SOUND_SPEED_M_S else speed_m_s,
        start_time_s=starts_s if is_echo else starts_s[0],
        transmit_delays_s=np.array([shot[0].delays_s for shot in shots]) if is_echo else None,
        center_frequency_hz=first.carrier_hz if is_echo or first.mode.startswith("BS") else None,
        demodulation_frequency_hz=first.carrier_hz if in_pairs else None,
    )
    values = storage.stacked(len(sweeps), (bands, *shape), dtype, sweep)
    return Scan(values=values, metadata=metadata)


def _require_inside(shots: list[Shot], shape: storage.Shape) -> None:
    for one in (one for shot in shots for one in shot):
        rows, columns = one.rows, int(one.columns.max()) + 1
        fits = len(shape) in (2, 3) and 0 <= rows.start < rows.stop <= shape[0]
        if not (fits and columns <= shape[1]):
            raise InputError(
                f"its Receive needs rows {rows.start + 1} to {rows.stop} of {columns} channels, "
                f"and RcvData{{{one.buffer + 1}}} is {storage.describe(shape)}. Save it uncut."
            )


def _baseband(traces: Array, acquisition: Acquisition) -> Array:
    """The pairs have the carrier's phase at the first sample, and IQ data have it at time 0."""
    pairs = traces[:, : traces.shape[1] // 2 * 2].astype(np.float32)
    turn = np.complex64(np.exp(-2j * np.pi * acquisition.carrier_hz * acquisition.start_s))
    return np.asarray((pairs[:, ::2] - 1j * pairs[:, 1::2]) * turn)
