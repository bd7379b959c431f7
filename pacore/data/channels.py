"""What an array of transducers recorded."""

from typing import Any

import attrs
import numpy as np
import numpy.typing as npt

from pacore.base import checks
from pacore.base.checks import Array, between
from pacore.base.errors import InputError
from pacore.data.axes import Framed, along
from pacore.data.grid import Grid
from pacore.data.image import Image, Kind
from pacore.data.shown import counted

DEFAULT_SOUND_SPEED_M_S = 1540.0
_WIDEST_ARRAY_MM = 2000
_ultrasonic = between(2e4, 1e10, "Hz")
_on_the_clock = between(-2e-3, 2e-3, "s")


def _carrier(owner: Any, field: "attrs.Attribute[Any]", frequency_hz: float | None) -> None:
    _ultrasonic(owner, field, frequency_hz or None)


def _one_or_each(times_s: npt.ArrayLike) -> float | Array:
    each_s = checks.floats(times_s)
    return float(each_s.flat[0]) if np.unique(each_s).size == 1 else each_s


def _delays(delays_s: npt.ArrayLike | None) -> Array | None:
    return None if delays_s is None else np.atleast_2d(checks.floats(delays_s))


def _fired(owner: Any, field: "attrs.Attribute[Any]", delays_s: Array | None) -> None:
    if delays_s is None:
        return
    silent = np.isnan(delays_s)
    _on_the_clock(owner, field, delays_s[~silent])
    if (idle := np.flatnonzero(silent.all(axis=1))).size:
        raise InputError(
            f"transmit_delays_s is NaN for every element of transmit {idle[0]}. Give the time at "
            "which each element fired, and NaN only for those that did not."
        )


@attrs.frozen(kw_only=True, eq=False)
class ChannelData(Framed):
    """`values[frame, wavelength, element, time]`.

    With `transmit_delays_s` or `transmit_angles_deg` the data are pulse-echo, and the second axis
    counts transmits.
    """

    axes = ("frame", "wavelength", "element", "time")

    values: Array = attrs.field(converter=checks.array, metadata=along(*axes))
    #: `[element, xyz]`
    element_positions_mm: Array = attrs.field(
        converter=checks.floats, validator=between(-1e4, 1e4), metadata=along("element")
    )
    sampling_rate_hz: float = attrs.field(converter=float, validator=between(1e5, 1e11, "Hz"))
    sound_speed_m_s: float = attrs.field(
        default=DEFAULT_SOUND_SPEED_M_S, converter=float, validator=between(300, 7000, "m/s")
    )
    #: The time of the first sample, after the laser pulse or the transmit: one, or `[transmit]`.
    start_time_s: float | Array = attrs.field(
        default=0, converter=_one_or_each, validator=_on_the_clock, metadata=along("wavelength")
    )
    wavelengths_nm: Array | None = attrs.field(
        default=None,
        converter=checks.optional_floats,
        validator=checks.plausible_wavelengths,
        metadata=along("wavelength"),
    )
    center_frequency_hz: float | None = attrs.field(default=None, validator=_ultrasonic)
    #: The upper edge of the band that a filter has kept, where one has.
    high_hz: float | None = None
    #: The carrier that was taken out of complex (IQ) values; 0 for an analytic signal.
    demodulation_frequency_hz: float | None = attrs.field(default=None, validator=_carrier)
    #: `[transmit, element]`: when each fired, on the clock of `start_time_s`; NaN if it did not.
    transmit_delays_s: Array | None = attrs.field(
        default=None, converter=_delays, validator=_fired, metadata=along("wavelength", "element")
    )
    #: In place of the delays: plane waves that pass the origin at time 0.
    transmit_angles_deg: Array | None = attrs.field(
        default=None,
        converter=checks.optional_floats,
        validator=between(-89, 89),
        metadata=along("wavelength"),
    )
    #: In any unit.
    pulse_energy: Array | None = attrs.field(
        default=None,
        converter=checks.optional_floats,
        metadata=along("frame", "wavelength", neutral=1.0),
    )
    #: The detector's answer to an impulse at sample `len // 2`, at the data's sampling rate.
    impulse_response: Array | None = attrs.field(default=None, converter=checks.optional_floats)
    #: The traces that were not recorded whole, where a step has found any.
    lost: Array | None = attrs.field(
        default=None,
        converter=checks.optional_booleans,
        metadata=along("frame", "wavelength", "element", neutral=False),
    )

    def __attrs_post_init__(self) -> None:
        self._check_transmits()
        self._check_axes()
        frames, shots, elements, samples = self.values.shape
        if min(frames, shots, elements) < 1 or samples < 2:
            raise InputError(
                f"The channel data hold no record: their shape is {self.values.shape}."
            )
        checks.require_shape(
            "element_positions_mm", self.element_positions_mm, (elements, 3), "x, y and z for each"
        )
        aperture_mm = np.ptp(self.element_positions_mm, axis=0).max()
        if elements > 1 and aperture_mm < 0.003 * (elements - 1):
            raise InputError(
                f"The {elements} elements span only {aperture_mm:.3g} mm. Are pitch_mm or "
                "element_positions_mm in metres? Give them in millimetres."
            )
        if aperture_mm > _WIDEST_ARRAY_MM:
            raise InputError(
                f"The {elements} elements span {aperture_mm / 1e3:.3g} m, so their positions are "
                "in a wrong unit. Set pitch_mm or element_positions_mm in [data]."
            )

    def _facts(self) -> dict[str, str | None]:
        names = {"wavelength": "transmit"} if self.is_pulse_echo else {}
        return super()._facts() | {
            "Size": counted({names.get(axis, axis): size for axis, size in self.sizes.items()}),
            "Sampling rate": f"sampled at {self.sampling_rate_hz / 1e6:.4g} MHz",
            "Sound speed": f"{self.sound_speed_m_s:.5g} m/s",
        }

    def _check_transmits(self) -> None:
        if self.transmit_delays_s is not None and self.transmit_angles_deg is not None:
            raise InputError("transmit_delays_s and transmit_angles_deg are both set. Keep one.")
        if np.ndim(self.start_time_s) and not self.is_pulse_echo:
            raise InputError(
                "start_time_s is a list, which only transmits can have. Give one number, or set "
                "transmit_delays_s."
            )
        if self.values.ndim == len(self.axes):
            shots, elements = self.values.shape[1:3]
            why = "one for each transmit and element"
            checks.require_shape(
                "transmit_delays_s", self.transmit_delays_s, (shots, elements), why
            )
            if isinstance(self.start_time_s, np.ndarray):
                why = "one for each transmit"
                checks.require_shape("start_time_s", self.start_time_s, (shots,), why)

    @property
    def is_pulse_echo(self) -> bool:
        return self.transmit_delays_s is not None or self.transmit_angles_deg is not None

    @property
    def start_times_s(self) -> Array:
        """`start_time_s` for each wavelength or transmit."""
        return np.broadcast_to(self.start_time_s, self.values.shape[1])

    @property
    def fire_times_s(self) -> Array:
        """For each wavelength or transmit: when the laser fired, or the first element."""
        if self.transmit_delays_s is None:
            return np.zeros(self.values.shape[1])
        return np.asarray(np.nanmin(self.transmit_delays_s, axis=1))

    @property
    def depth_speed_mm_s(self) -> float:
        """How fast depth grows with time: half the sound speed for an echo's round trip."""
        return 1e3 * self.sound_speed_m_s / (2 if self.is_pulse_echo else 1)

    def _taken(self, parts: dict[str, slice | Array], but: str = "") -> dict[str, Any]:
        taken = super()._taken(parts, but)
        if "time" in parts:
            span = parts["time"]
            if not isinstance(span, slice) or span.step not in (None, 1):
                raise InputError("Take one stretch of time, as in time=slice(100, 900).")
            first = span.indices(self.values.shape[3])[0]
            start_s = taken.get("start_time_s", self.start_time_s)
            taken["start_time_s"] = start_s + first / self.sampling_rate_hz
        return taken

    def image(self, values: Array, grid: Grid, kind: Kind) -> Image:
        """Beamformed `values[frame, wavelength, z, x]`, with what these data know about them."""
        steps_mm = np.diff(grid.z_mm)
        evenly_spaced = steps_mm.size > 0 and np.ptp(steps_mm) < 1e-3 * steps_mm[0]
        return Image(
            values=values,
            kind=kind,
            grid=grid,
            wavelengths_nm=None if self.is_pulse_echo else self.wavelengths_nm,
            axial_rate_hz=self.depth_speed_mm_s / grid.pixel_mm[0] if evenly_spaced else None,
            high_hz=self.high_hz,
            pulse_energy=None if self.is_pulse_echo else self.pulse_energy,
            lost=None if self.is_pulse_echo or self.lost is None else self.lost.any(axis=2),
            times_s=self.times_s,
            y_mm=self.y_mm,
        )
