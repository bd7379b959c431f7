"""`pacore inspect`: what a scan holds and what it lacks, or the steps of a model."""

import json
from collections.abc import Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from pacore.base.checks import Array, floats
from pacore.base.errors import InputError, located, writing
from pacore.base.notes import collecting_notes
from pacore.base.state import plain
from pacore.cli.data_table import table_to_fill
from pacore.data.bands import listed
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.geometry import array_shape
from pacore.data.image import Image
from pacore.data.scan import Metadata
from pacore.engine import model_file
from pacore.output.tables import parameters_in_words
from pacore.pipeline.documents import parse_data_keys, recommendations
from pacore.reading.blocks import Block
from pacore.reading.keys import metadata_from
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_scan, reading

_PICTURE_PIXELS = 1000
_SHOWN_ELSEWHERE = ("axes", "element_positions_mm", "grid", "select_nm", "axial_rf", "lost")
#: Too long to list: their ends or their length say enough.
_SPANS = ("times_s", "y_mm", "pulse_energy", "start_time_s", "transmit_delays_s")


def describe_scan(path: Path, typed: Mapping[str, Any]) -> dict[str, Any]:
    """What the file says, under the `[data]` keys that the user typed."""
    with collecting_notes() as notes:
        given = _keys(typed)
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
            facts[key] = facts[key] if isinstance(facts[key], str) else _span(facts[key])
        if "impulse_response" in facts:
            facts["impulse_response"] = {"samples": np.size(facts["impulse_response"])}
        facts["companions"] = list(scan.companions)
        needed: list[tuple[str, ...]] = [("axes",)]
        assumed, problems, advice = [], [], []
        try:
            source = OpenScan.open(path, given)
            needed = source.missing
            facts |= {"type": source.type.__name__, "shape": source.shape, "axes": source.axes}
            facts["wavelengths_nm"] = source.wavelengths_nm
            if source.is_acoustic:
                assumed = ["sound_speed_m_s"] if metadata.sound_speed_m_s is None else []
            elif metadata.grid is None and metadata.pixel_mm is None:
                assumed = ["pixel_mm"]
            source.check()
            facts |= _of_header(source.header)
            advice = recommendations(source.header)
        except InputError as error:
            problems.append(str(error).removeprefix(f"{path}: "))
    missing = [" or ".join(keys[:2]) for keys in needed] + assumed
    facts |= {"missing": missing, "problems": problems, "notes": notes, "advice": advice}
    blanks = [*needed, *((key,) for key in assumed)] if needed else []
    if metadata.axes is None and assumed == ["pixel_mm"]:  # It was only taken for a picture.
        blanks = [("axes",)]
    with reading(path):
        return facts | {"table": table_to_fill(path, scan, typed, blanks) if blanks else None}


def _keys(typed: Mapping[str, Any]) -> Metadata:
    with located("--set"):
        return metadata_from(typed)


def _of_header(header: ChannelData | Image) -> dict[str, Any]:
    facts: dict[str, Any] = {key: _span(at) for key, at in Frames.of(header).coordinates.items()}
    if isinstance(header, Image):
        return facts | {"kind": header.kind, "pixel_mm": header.grid and header.grid.pixel_mm}
    return facts | {"geometry": _geometry(header.element_positions_mm)}


def _span(values: Any) -> Any:
    low, high = float(np.nanmin(values)), float(np.nanmax(values))
    return {"from": low, "to": high} if low < high else low


def _geometry(positions_mm: Array) -> dict[str, Any]:
    steps_mm = np.linalg.norm(np.diff(positions_mm, axis=0), axis=1)
    return {
        "kind": array_shape(positions_mm),
        "elements": len(positions_mm),
        "pitch_mm": round(float(np.median(steps_mm)), 6) if len(steps_mm) else None,
        "x_mm": np.percentile(positions_mm[:, 0], [0, 100]).round(6),
        "y_mm": np.percentile(positions_mm[:, 1], [0, 100]).round(6),
        "z_mm": np.percentile(positions_mm[:, 2], [0, 100]).round(6),
    }


def _describe_model(path: Path) -> dict[str, Any]:
    with collecting_notes() as notes:
        pipeline = model_file.read(path)
    facts: dict[str, Any] = {"file": path, "type": "Model", "name": pipeline.name}
    facts |= {"wavelengths_nm": pipeline.wavelengths_nm}
    facts |= {"training scans": len(pipeline.learned_from) or None}
    for step in pipeline.steps:
        said = parameters_in_words(step)
        facts[f"step {step.name}"] = f"{step.use} ({said})" if said else step.use
    return facts | {"notes": notes}


def show_file(path: Path, changes: Sequence[str], *, as_json: bool, picture: bool) -> None:
    with located("--set"):
        typed = parse_data_keys(changes)
    is_model = model_file.is_model(path)
    facts = plain(_describe_model(path) if is_model else describe_scan(path, typed))
    if picture and not is_model:
        facts["picture"] = str(_draw(path, _keys(typed)))
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    if facts["wavelengths_nm"]:
        facts["wavelengths_nm"] = listed(floats(facts["wavelengths_nm"]))
    advice, table = facts.pop("advice", None), facts.pop("table", None)
    for key, value in facts.items():
        if value not in (None, []):
            print(f"{key:<{max(20, *map(len, facts))}} {_in_words(value)}")
    if advice:
        print("", *advice, sep="\n")
    if table:
        print("\nFill this in, and put it in your pipeline's TOML file:\n", table, sep="\n")


def _draw(path: Path, given: Metadata) -> Path:
    """The first frame, in a new file in the working folder."""
    from pacore.data.figures import draw
    from pacore.data.plots import png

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
        return "; ".join(f"{k} {_in_words(item)}" for k, item in value.items() if item is not None)
    if isinstance(value, list):
        return ", ".join(map(_in_words, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)
