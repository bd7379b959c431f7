"""What the structs of a Verasonics workspace say about each acquisition.

The scanner counts lengths and times in wavelengths and periods of `Trans.frequency`.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import attrs
import numpy as np

from pacore import Array, InputError, note
from pacore_plugins.readers.mat_structs import Struct, Value

STRUCTS = ("Trans", "TX", "TW", "Receive", "Event", "Resource", "TGC")
DEFAULT_SOUND_SPEED_M_S = 1540.0
#: Each pair of samples lies a quarter of a period apart, and is one IQ value.
IN_PAIRS = ("BS100BW", "BS50BW")
_PLAIN = ("NS200BW", "BS67BW", "custom")
_AGAIN = "Save the whole workspace after the sequence has run."


@attrs.frozen(kw_only=True, eq=False)
class Acquisition:
    """One transmit or laser pulse, and where in a frame of its buffer the answer lies."""

    buffer: int
    rows: range
    #: `[element]`: its column, or -1 if it did not listen.
    columns: Array
    #: `[element]`, NaN for one that did not fire. None if none did.
    delays_s: Array | None
    #: The first sample's time on the clock of the delays, as if there were no lens.
    start_s: float
    mode: str
    rate_hz: float
    carrier_hz: float
    waveform: int
    has_gain_curve: bool

    @property
    def setting(self) -> tuple[object, ...]:
        """Acquisitions that share this make one scan."""
        own = self.start_s if self.delays_s is None else self.waveform
        return self.delays_s is None, self.buffer, self.mode, self.rate_hz, self.carrier_hz, own

    def fires_like(self, other: "Acquisition") -> bool:
        if self.delays_s is None or other.delays_s is None:
            return self.delays_s is other.delays_s
        return np.array_equal(self.delays_s, other.delays_s, equal_nan=True)


@attrs.frozen(eq=False, slots=False)
class Workspace:
    _variables: Mapping[str, Value]

    @classmethod
    def of(cls, variables: Mapping[str, Value]) -> Self:
        if missing := [
            name for name in ("RcvData", "Receive", "Trans", "TX") if name not in variables
        ]:
            raise InputError(
                f"is a Verasonics workspace without {' and '.join(missing)}. {_AGAIN} To read its "
                'samples as a bare array, set variable = "RcvData{1}".'
            )
        return cls(variables)

    def _structs(self, name: str, field: str) -> list[Struct]:
        return Struct.all_of(name, self._variables.get(name), field)

    @cached_property
    def _probe(self) -> Struct:
        return self._structs("Trans", "frequency")[0]

    def _resource(self, name: str, field: str) -> list[Struct]:
        resource = self._variables.get("Resource")
        if resource is None or not resource.count(name):
            return []
        return self._structs("Resource", name)[0].inner(name, field)

    @cached_property
    def frequency_hz(self) -> float:
        if (frequency_hz := 1e6 * self._probe.number("frequency")) <= 0:
            raise InputError(f"its Trans.frequency is {frequency_hz / 1e6:g} MHz. {_AGAIN}")
        return frequency_hz

    @cached_property
    def sound_speed_m_s(self) -> float:
        stated = [
            one.number("speedOfSound") for one in self._resource("Parameters", "speedOfSound")
        ]
        return stated[0] if stated and stated[0] > 0 else DEFAULT_SOUND_SPEED_M_S

    @cached_property
    def _unit_mm(self) -> float:
        sizes_mm = {"mm": 1, "wavelengths": 1e3 * self.sound_speed_m_s / self.frequency_hz}
        if (unit := self._probe.text("units")) not in sizes_mm:
            raise InputError(f"its Trans.units is {unit!r}, expected 'mm' or 'wavelengths'.")
        return sizes_mm[unit]

    @cached_property
    def positions_mm(self) -> Array:
        places = self._probe.array("ElementPos")
        if places.ndim != 2 or places.shape[1] < 3:
            raise InputError(f"its Trans.ElementPos has no x, y and z for each element. {_AGAIN}")
        if self._probe.number("type", 0) > 2:
            raise InputError(
                "is from an annular or row-column array (Trans.type), whose elements are no "
                'points. To read its samples as a bare array, set variable = "RcvData{1}".'
            )
        return places[:, :3] * self._unit_mm

    def last_frame(self, buffer: int) -> int:
        """A buffer is a ring, so its oldest frame is the one after this. It counts from 1."""
        buffers = self._resource("RcvBuffer", "lastFrame")
        return int(buffers[buffer].number("lastFrame", 0)) if buffer < len(buffers) else 0

    def acquisitions(self) -> list[Acquisition]:
        """Those of one frame of each buffer. Every other frame must repeat them."""
        receives = self._structs("Receive", "startSample")
        frames: dict[tuple[int, float], list[int]] = defaultdict(list)
        for index, receive in enumerate(receives):
            frames[int(receive.number("bufnum", 1)) - 1, receive.number("framenum", 1)].append(
                index
            )
        transmits = self._transmits(list(frames.values()))
        patterns: dict[int, list[int | None]] = {}
        found = []
        for (buffer, frame), indices in frames.items():
            used = [index for index in indices if index in transmits]
            pattern = [transmits[index] for index in used]
            if used and buffer not in patterns:
                patterns[buffer] = pattern
                found += self._frame(
                    [(receives[index], transmits[index]) for index in used], buffer
                )
            elif used and pattern != patterns[buffer]:
                raise InputError(
                    f"frame {frame:g} of RcvData{{{buffer + 1}}} has other transmits than the "
                    "first, and such a sequence is not understood. Save each kind of frame in a "
                    "buffer of its own."
                )
        if not found:
            raise InputError(f"none of its Event structs has a Receive. {_AGAIN}")
        return found

    def _transmits(self, frames: list[list[int]]) -> Mapping[int, int | None]:
        """For each `Receive` that is used: its `TX`, if it has one. Both count from 0."""
        if events := self._structs("Event", "rcv"):
            listening = ((int(event.number("rcv", 0)), event) for event in events)
            pairs = ((rcv, int(event.number("tx", 0))) for rcv, event in listening if rcv > 0)
            return {rcv - 1: tx - 1 if tx > 0 else None for rcv, tx in pairs}
        count = len(self._tx)
        if count > 1 and any(len(frame) != count for frame in frames):
            raise InputError(
                f"has no Event to say which of its {count} TX goes with each of the "
                f"{len(frames[0])} Receive of a frame. {_AGAIN}"
            )
        if count > 1:
            note("A Verasonics workspace has no Event, so its TX and Receive were paired in order.")
        return {index: place % count for frame in frames for place, index in enumerate(frame)}

    @cached_property
    def _tx(self) -> list[Struct]:
        return self._structs("TX", "Delay")

    def _frame(self, pairs: Sequence[tuple[Struct, int | None]], buffer: int) -> list[Acquisition]:
        """The hardware adds some acquisitions onto the rows of an earlier one."""
        by_row: dict[int, Acquisition] = {}
        for receive, tx in pairs:
            if tx is not None and tx >= len(self._tx):
                raise InputError(
                    f"an Event fires TX({tx + 1}), and it has {len(self._tx)}. {_AGAIN}"
                )
            one = self._acquisition(receive, None if tx is None else self._tx[tx], buffer)
            if not by_row.setdefault(one.rows.start, one).fires_like(one):
                raise InputError(
                    f"{receive.name} shares its rows with another transmit, so neither can be "
                    "imaged. Give each transmit an acqNum of its own."
                )
        return list(by_row.values())

    def _acquisition(self, receive: Struct, tx: Struct | None, buffer: int) -> Acquisition:
        mode = receive.text("sampleMode") if receive.get("sampleMode") else _PLAIN[0]
        if mode not in (*_PLAIN, *IN_PAIRS):
            raise InputError(
                f"{receive.name}.sampleMode is {mode!r}, which is not understood. Record in one "
                f"of: {', '.join((*_PLAIN, *IN_PAIRS))}."
            )
        if receive.get("decimSampleRate") or not receive.get("samplesPerWave"):
            rate_hz = (
                1e6 * receive.number("decimSampleRate") / (receive.number("quadDecim", 1) or 1)
            )
        else:
            rate_hz = receive.number("samplesPerWave") * self.frequency_hz
        delays_s, waveform = self._delays_s(tx), 0 if tx is None else int(tx.number("waveform", 1))
        lens_s = (
            self._probe.number("lensCorrection", 0) * self._unit_mm / 1e3 / self.sound_speed_m_s
        )
        # An echo passes the lens twice, and counts from the peak of its pulse.
        late_s = lens_s if delays_s is None else 2 * lens_s + self._peak_s(waveform)
        listens = self._for_each_element(receive, "Apod", 1) != 0
        return Acquisition(
            buffer=buffer,
            rows=range(int(receive.number("startSample")) - 1, int(receive.number("endSample"))),
            columns=np.where(listens, self._channels(receive) - 1, -1),
            delays_s=delays_s,
            start_s=2 * receive.number("startDepth") / self.frequency_hz - late_s,
            mode=mode,
            rate_hz=rate_hz / (2 if mode in IN_PAIRS else 1),
            carrier_hz=1e6 * receive.number("demodFrequency", 0) or self.frequency_hz,
            waveform=waveform,
            has_gain_curve=self._has_gain_curve(int(receive.number("TGC", 0))),
        )

    def _delays_s(self, tx: Struct | None) -> Array | None:
        if tx is None or not (fires := self._for_each_element(tx, "Apod", 1) != 0).any():
            return None
        return np.where(fires, self._for_each_element(tx, "Delay") / self.frequency_hz, np.nan)

    def _peak_s(self, waveform: int) -> float:
        pulses = self._variables.get("TW")
        if pulses and 0 < waveform <= pulses.count("peak"):
            return self._structs("TW", "peak")[waveform - 1].number("peak", 0) / self.frequency_hz
        note("A Verasonics workspace has no TW.peak, so its echoes lie half a pulse too deep.")
        return 0

    def _has_gain_curve(self, number: int) -> bool:
        curves = self._structs("TGC", "CntrlPts")
        return 0 < number <= len(curves) and bool(np.ptp(curves[number - 1].array("CntrlPts")))

    def _channels(self, struct: Struct) -> Array:
        """`[element]`: the channel that it is wired to in this `TX` or `Receive`; 0 for none."""
        is_switched, wirings = self._wirings
        number = int(struct.number("aperture")) if is_switched else 1
        if not 0 < number <= len(wirings):
            raise InputError(f"its {struct.name}.aperture is none of the probe's. {_AGAIN}")
        return np.asarray(wirings[number - 1])

    @cached_property
    def _wirings(self) -> tuple[bool, Array]:
        """Whether the probe switches apertures, and the channels as `[aperture, element]`.

        The fields that end in ES lead only to the plug. On running, the scanner adds the others,
        which go on through its adapter to the channels.
        """
        count = len(self.positions_mm)
        fixed = [self._probe.array(f) for f in ("Connector", "ConnectorES") if self._probe.get(f)]
        switched = [
            switches.array(field).T
            for field in ("Aperture", "ApertureES")
            for switches in self._probe.inner("HVMux", field)
        ]
        wirings = switched[0] if switched else [*fixed, np.arange(1, count + 1)][0].reshape(1, -1)
        if wirings.shape[1:] != (count,):
            raise InputError(f"its Trans wires {wirings.shape[1]} of {count} elements. {_AGAIN}")
        return bool(switched), wirings.astype(int)

    def _for_each_element(self, struct: Struct, field: str, default: float | None = None) -> Array:
        """A field that lists either all the elements, or those that are switched on."""
        wired = self._channels(struct) > 0
        if default is not None and struct.get(field) is None:
            return default * wired
        stated, values = struct.array(field).ravel(), np.zeros(len(wired))
        if len(stated) not in (len(wired), wired.sum()):
            raise InputError(
                f"its {struct.name}.{field} has {len(stated)} values for {wired.sum()} elements. "
                f"{_AGAIN}"
            )
        values[wired] = stated[wired] if len(stated) == len(wired) else stated
        return values
