"""MSOT scans as iThera's scanners save them."""

import base64
import binascii
from pathlib import Path
from xml.etree import ElementTree

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, into_plane, note
from pacore_plugins.readers import storage, units

_SUFFIX = ".msot"
_TICK_S = 1e-7
#: The speed of sound in water, by powers of °C (Marczak's, as k-Wave lists it).
_WATER_M_S = (1.402385e3, 5.038813, -5.779136e-2, 3.287156e-4, -1.398845e-6, 2.787860e-9)
_PLAUSIBLE_M_S = 1300, 1700
#: The scanner adds this to the first value of some impulse responses.
_MARK = 1000


@attrs.frozen(kw_only=True)
class Ithera(Reader):
    """An iThera MSOT scan: its folder, or the .msot or .bin file in it.

    Takes the sampling rate, detector positions, wavelengths and impulse response, each pulse's
    energy, and each frame's time and position. The sound speed is the one that was set on the
    scanner. The axes lie as for PATATO's files.
    """

    suffixes = (_SUFFIX,)

    def accepts(self, path: Path) -> bool:
        return _header_of(path) is not None

    def __call__(self, path: Path, given: Metadata) -> Scan:
        if (header := _header_of(path)) is None:
            raise InputError(f"is no {_SUFFIX} file, and no folder with just one. Give that file.")
        root = ElementTree.parse(header).getroot()
        wavelengths_nm = _numbers(root, "MEASUREMENT-DESC/WAVELENGTHS/WAVELENGTH")
        samples = int(_numbers(root, "MEASUREMENT-DESC/RECORDED-LENGTH")[0])
        positions_m = _numbers(root, "HARDWARE-DESC/FRAME-DESC/PROJECTION/VALUE")
        positions_m = positions_m.reshape(-1, 1 if len(positions_m) % 3 else 3)
        if not units.are_positions(positions_m):
            raise InputError(
                "its PROJECTION entries are no x, y and z of detectors. Copy it again."
            )
        pulses = _Pulses.of(root, wavelengths_nm)
        data, response = header.with_suffix(".bin"), header.with_suffix(".irf")
        if not data.is_file():
            raise InputError(f"its samples are missing. Copy {data.name} into the same folder.")
        try:
            values = storage.raw(data, (*pulses.shape, len(positions_m), samples), "<u2")
        except InputError as error:
            raise InputError(f"{data.name} {error}") from None
        if (energies := pulses.numbers("POWER")) is None:
            energies = pulses.numbers("OverallCorrectionFactor")
        metadata = Metadata(
            axes=("frame", "wavelength", "element", "time"),
            sampling_rate_hz=1e6 * _numbers(root, "HARDWARE-DESC/SAMPLING-FREQUENCY")[0],
            sound_speed_m_s=_sound_speed_m_s(root, pulses, given),
            wavelengths_nm=wavelengths_nm,
            element_positions_mm=into_plane(1e3 * positions_m),
            pulse_energy=energies,
            impulse_response=_impulse_response(root, response, samples),
            times_s=pulses.times_s,
            y_mm=units.stage_places(pulses.numbers("Z-POS"), pulses.shape[0]),
        )
        files = (file for file in (header, data, response) if file != path and file.is_file())
        return Scan(values=values, metadata=metadata, files=tuple(files))


def _header_of(path: Path) -> Path | None:
    if path.is_dir():
        found = list(path.glob(f"[!.]*{_SUFFIX}"))
        return found[0] if len(found) == 1 else None
    if path.suffix.lower() == ".bin" and path.with_suffix(_SUFFIX).is_file():
        return path.with_suffix(_SUFFIX)
    return path if path.suffix.lower() == _SUFFIX else None


def _all(within: ElementTree.Element, place: str) -> list[ElementTree.Element]:
    """In any namespace."""
    return within.findall("/".join(f"{{*}}{tag}" for tag in place.split("/")))


def _parsed(texts: list[str | None], name: str) -> Array:
    try:
        return np.array([float(text or "") for text in texts])
    except ValueError:
        raise InputError(f"its {name} is not a number. Copy the scan again.") from None


def _numbers(root: ElementTree.Element, place: str) -> Array:
    values = _parsed([each.text for each in _all(root, place)], place)
    if not (values.size and np.isfinite(values).all()):
        raise InputError(f"has no {place}. Copy the scan again.")
    return values


@attrs.frozen
class _Pulses:
    """The entries of the whole sweeps over the wavelengths."""

    entries: list[ElementTree.Element]
    shape: tuple[int, int]

    @classmethod
    def of(cls, root: ElementTree.Element, wavelengths_nm: Array) -> "_Pulses":
        entries = _all(root, "ScanNode/ScanFrames/DataModelScanFrame/Frame")
        frames, rest = divmod(len(entries), len(wavelengths_nm))
        if not frames:
            raise InputError("holds no whole sweep over its wavelengths. Record it again.")
        if rest:
            note(f"An iThera scan was stopped within a sweep, so {rest} pulses were left out.")
        pulses = cls(entries[: len(entries) - rest], (frames, len(wavelengths_nm)))
        own_nm = pulses.numbers("WAVELENGTH")
        if own_nm is not None and not np.allclose(own_nm, wavelengths_nm, atol=0.5):
            raise InputError(
                "its pulses do not take the wavelengths in turn, and such a sequence is not "
                "understood. Record it with the pulses of each wavelength averaged."
            )
        return pulses

    def numbers(self, tag: str) -> Array | None:
        """`[frame, wavelength]`, if each pulse has one."""
        texts = [entry.findtext(f"{{*}}{tag}") for entry in self.entries]
        values = _parsed([text or "nan" for text in texts], tag).reshape(self.shape)
        return values if np.isfinite(values).all() else None

    @property
    def times_s(self) -> Array | None:
        stamps = [entry.get("timestamp", "") for entry in self.entries[:: self.shape[1]]]
        if not all(map(str.isdecimal, stamps)):
            return None
        return np.array([(int(stamp) - int(stamps[0])) * _TICK_S for stamp in stamps])


def _sound_speed_m_s(root: ElementTree.Element, pulses: _Pulses, given: Metadata) -> float | None:
    """That of water at the bath's temperature, plus the scanner's offset and the operator's."""
    places = "HARDWARE-DESC/SPEED-OF-SOUND-BASE", "ScanNode/TrimSpeedOfSound"
    celsius = pulses.numbers("TEMPERATURE")
    if celsius is None or not 0 < celsius.mean() < 60 or not all(_all(root, one) for one in places):
        return None
    water_m_s = np.polynomial.polynomial.polyval(celsius.mean(), _WATER_M_S)
    speed_m_s = round(float(water_m_s + sum(_numbers(root, place)[0] for place in places)), 1)
    if not _PLAUSIBLE_M_S[0] < speed_m_s < _PLAUSIBLE_M_S[1]:
        return None
    if given.sound_speed_m_s is None:
        note(
            f"The sound speed, {speed_m_s:.0f} m/s, follows from the bath's temperature and the "
            "scanner's settings. Set sound_speed_m_s in [data] for another."
        )
    return speed_m_s


def _impulse_response(root: ElementTree.Element, path: Path, samples: int) -> Array | None:
    """From its own file, or from the header, where newer scanners keep it."""
    if path.is_file():
        content = path.read_bytes()
        if len(content) < 8 * samples:
            raise InputError(
                f"{path.name} is cut off: it lacks some of its samples. Copy it again."
            )
    else:
        # A preset has a switch of the same name.
        texts = [each.text or "" for each in root.iterfind(".//{*}ImpulseResponse")]
        try:
            content = base64.b64decode(next((text for text in texts if len(text) > 8), ""))
        except binascii.Error:
            raise InputError("its ImpulseResponse is damaged. Copy the scan again.") from None
    response = np.frombuffer(content, "<f8", len(content) // 8).copy()
    if not (response.any() and np.isfinite(response).all()):
        return None
    response[0] -= _MARK * (response[0] > _MARK / 2)
    return response
