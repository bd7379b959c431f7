"""The `[data]` table that `pacore inspect` offers for a file which does not say enough."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pacore.base.state import plain
from pacore.data.scan import Scan

_BLANK = '"?"'
_HINTS = {
    "sampling_rate_hz": "such as 40e6",
    "pitch_mm": "the step between the elements of a linear array",
    "pixel_mm": "one number, or one for each direction",
    "slice_mm": "the step from one slice to the next",
    "transmit_angles_deg": "a list, with an angle for each plane wave",
    "sound_speed_m_s": "1540 is assumed without it",
    "wavelengths_nm": "a list, with a wavelength for each band",
}
#: What is asked for once the axes are known.
_LATER = {
    "For channel data": ("sampling_rate_hz", "pitch_mm", "sound_speed_m_s", "wavelengths_nm"),
    "For an image": ("pixel_mm", "wavelengths_nm"),
}


def table_to_fill(
    path: Path, scan: Scan, typed: Mapping[str, Any], missing: Sequence[tuple[str, ...]]
) -> str:
    """TOML with the keys that the user `typed`, and a blank for each that is `missing`."""
    known = {"files": [path.as_posix()], "variable": scan.metadata.variable, **typed}
    blanks = [keys[0] for keys in missing]
    lines = ["[data]"]
    lines += [f"{k} = {_toml(v)}" for k, v in known.items() if v is not None and k not in blanks]
    for key, *others in missing:
        if key == "axes":
            shape = scan.values.shape
            lines += [
                f"# Name each axis of the {' x '.join(map(str, shape))} array. Channel data have "
                '"time" and "element", an image',
                '# "z" and "x", and a raster scan "time", "x" and "y". Others are "frame", '
                '"wavelength" and "transmit".',
                f"axes = [{', '.join([_BLANK] * len(shape))}]",
            ]
            for title, keys in _LATER.items():
                lines.append(f"# {title}:")
                lines += [f"# {k} = {_BLANK}  # {_HINTS[k]}" for k in keys if k not in typed]
        else:
            instead = f"; or set {' or '.join(others)}" if others else ""
            lines.append(f"{key} = {_BLANK}  # {_HINTS[key]}{instead}")
    if settings := scan.settings():
        lines.append("# The file also holds these numbers, in units of its own:")
        lines += [f"#   {_toml(name)[1:-1]} = {value:.10g}" for name, value in settings.items()]
    return "\n".join(lines)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(f'{key} = {_toml(item)}' for key, item in value.items())} }}"
    return json.dumps(plain(value), ensure_ascii=False)
