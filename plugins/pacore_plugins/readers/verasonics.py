"""Channel data in a saved Verasonics workspace."""

import re
from collections import defaultdict
from pathlib import Path
from typing import TypeAlias

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, note, suggest
from pacore_plugins.readers import mat_structs, storage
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
            name = _chosen(list(parts), given.variable)

            def scan(name: str, pulses: int) -> Scan:
                buffer = parts[name][0][0].buffer
                if (samples := variables["RcvData"].member(buffer)) is None:
                    raise InputError(
                        f"its RcvData{{{buffer + 1}}} is empty. Close the scanner's window, so "
                        "that its buffers are copied, and save the workspace again."
                    )
                return _scan(name, parts[name], samples.stored(), workspace, pulses)

            bands = 1 if given.wavelengths_nm is None else np.size(given.wavelengths_nm)
            found = scan(name, bands)
            if name.startswith(_ULTRASOUND) or _ULTRASOUND not in parts:
                return found
            return attrs.evolve(
                found, companions={_ULTRASOUND: _beside(scan(_ULTRASOUND, 1), found)}
            )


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


def _chosen(names: list[str], variable: str | None) -> str:
    if variable is None and names[0] not in (_PHOTOACOUSTIC, _ULTRASOUND):
        raise InputError(
            f"holds acquisitions with different settings: {', '.join(names)}. Set variable in "
            f'[data], such as variable = "{names[0]}".'
        )
    if variable is not None and variable not in names:
        raise InputError(f"holds no acquisitions called {variable!r}. {suggest(variable, names)}")
    return variable or names[0]


def _scan(
    name: str, shots: list[Shot], samples: storage.Stored, workspace: Workspace, bands: int
) -> Scan:
    """Transmits lie side by side in a frame. Laser pulses take the `bands` in turn."""
    first, frames = shots[0][0], (*samples.shape, 1)[2]
    _require_inside(shots, samples.shape)
    is_echo, in_pairs = first.delays_s is not None, first.mode in IN_PAIRS
    bands = len(shots) if is_echo else bands
    if frames * len(shots) % bands:
        raise InputError(
            f"its {frames * len(shots)} laser pulses are no whole number of sweeps over {bands} "
            "wavelengths. Check wavelengths_nm."
        )
    length = max(len(one.rows) for shot in shots for one in shot) // (2 if in_pairs else 1)
    shape, dtype = (len(first.columns), length), np.complex64 if in_pairs else samples.dtype
    oldest = workspace.last_frame(first.buffer)

    def record(number: int) -> Array:
        frame, shot = divmod(number, len(shots))
        frame = (oldest + frame) % frames
        values = np.zeros(shape, dtype)
        for one in shots[shot]:
            index = slice(one.rows.start, one.rows.stop), slice(None), slice(frame, frame + 1)
            channels = samples[index[: len(samples.shape)]].reshape(len(one.rows), -1).T
            traces = channels[one.columns[one.columns >= 0]]
            traces = _baseband(traces, one) if in_pairs else traces
            values[one.columns >= 0, : traces.shape[1]] = traces
        return values

    def sweep(number: int) -> storage.Stored:
        return storage.stacked(bands, shape, dtype, lambda band: record(number * bands + band))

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
    count = frames * len(shots) // bands
    return Scan(values=storage.stacked(count, (bands, *shape), dtype, sweep), metadata=metadata)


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


def _beside(echoes: Scan, scan: Scan) -> Scan:
    """With a frame for each of the scan's: the one that was taken as that began."""
    count, own = scan.values.shape[0], echoes.values.shape[0]
    if own in (1, count):
        return echoes
    assert isinstance(echoes.values, storage.Deferred)
    return attrs.evolve(
        echoes, values=storage.taken(echoes.values, 0, np.arange(count) * own // count)
    )
