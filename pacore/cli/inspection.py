"""`pacore inspect`: what a scan holds, and what it lacks."""

import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from pacore.base.checks import Array, floats
from pacore.base.errors import InputError, located, writing
from pacore.base.notes import collecting_notes
from pacore.base.state import plain
from pacore.data.bands import listed
from pacore.data.channels import ChannelData
from pacore.data.geometry import array_shape
from pacore.data.scan import Metadata
from pacore.pipeline.documents import parse_data_keys
from pacore.reading.blocks import Block
from pacore.reading.keys import metadata_from
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_scan

_PICTURE_PIXELS = 1000
_SHOWN_ELSEWHERE = ("axes", "element_positions_mm", "grid", "select_nm", "axial_rf", "lost")
#: Too long to list: their ends or their length say enough.
_SPANS = ("times_s", "y_mm", "pulse_energy")


def describe_scan(path: Path, given: Metadata) -> dict[str, Any]:
    with collecting_notes() as notes:
        scan = open_scan(path, given)
        metadata = scan.metadata.under(given)
        facts: dict[str, Any] = {
            "file": path,
            "type": None,
            "shape": scan.values.shape,
            "axes": None,
        }
        facts |= {"dtype": scan.values.dtype.name, "wavelengths_nm": None, "geometry": None}
        facts |= {k: v for k, v in metadata.stated().items() if k not in _SHOWN_ELSEWHERE}
        for key in facts.keys() & _SPANS:
            facts[key] = {"from": float(np.min(facts[key])), "to": float(np.max(facts[key]))}
        if "impulse_response" in facts:
            facts["impulse_response"] = {"samples": np.size(facts["impulse_response"])}
        missing, problems = ["axes"], []
        try:
            source = OpenScan.open(path, given)
            missing = source.missing
            facts |= {"type": source.type.__name__, "shape": source.shape, "axes": source.axes}
            facts["wavelengths_nm"] = source.wavelengths_nm
            if source.type is ChannelData:
                missing += ["sound_speed_m_s"] if metadata.sound_speed_m_s is None else []
            elif metadata.grid is None and metadata.pixel_mm is None:
                missing.append("pixel_mm")
            source.check()
            header = source.header
            if header.times_s is not None:
                facts["times_s"] = {"from": header.times_s.min(), "to": header.times_s.max()}
            if isinstance(header, ChannelData):
                facts["geometry"] = _geometry(header.element_positions_mm)
            elif header.grid:
                facts["pixel_mm"] = header.grid.pixel_mm
        except InputError as error:
            problems.append(str(error).removeprefix(f"{path}: "))
    return facts | {"missing": missing, "problems": problems, "notes": notes}


def _geometry(positions_mm: Array) -> dict[str, Any]:
    steps_mm = np.linalg.norm(np.diff(positions_mm, axis=0), axis=1)
    return {
        "kind": array_shape(positions_mm),
        "elements": len(positions_mm),
        "pitch_mm": round(float(np.median(steps_mm)), 6) if len(steps_mm) else None,
        "x_mm": np.percentile(positions_mm[:, 0], [0, 100]).round(6),
        "z_mm": np.percentile(positions_mm[:, 2], [0, 100]).round(6),
    }


def show_scan(path: Path, changes: Sequence[str], *, as_json: bool, picture: bool) -> None:
    with located("--set"):
        given = metadata_from(parse_data_keys(changes))
    facts = plain(describe_scan(path, given))
    if picture:
        facts["picture"] = str(_draw(path, given))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    if facts["wavelengths_nm"]:
        facts["wavelengths_nm"] = listed(floats(facts["wavelengths_nm"]))
    for key, value in facts.items():
        if value not in (None, []):
            print(f"{key:<20} {_in_words(value)}")


def _draw(path: Path, given: Metadata) -> Path:
    """The first frame, in a new file in the working folder."""
    from pacore.data.figures import draw
    from pacore.output.page import png

    with collecting_notes():  # They have been listed.
        source = OpenScan.open(path, given)
        source.check()
        every = slice(None, None, 1 + max(source.shape[2:]) // _PICTURE_PIXELS)
        scan = source.read(Block(frames=slice(1), z=every, x=every), source.selected_bands(given))
    names = (f"{path.stem}-picture{f'-{n}' * (n > 1)}.png" for n in count(1))
    target = next(Path(name) for name in names if not Path(name).exists())
    with writing(target):
        target.write_bytes(png(draw(scan, "scan")))
    return target


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{key} {_in_words(item)}" for key, item in value.items())
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
