"""Cases from what a notebook holds: data, paths, `Case`s or a DataFrame."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.base.annotations import misfit
from pacore.base.arguments import checked
from pacore.base.errors import InputError, located
from pacore.data.axes import Data
from pacore.data.case import MASK, REFERENCE, REGIONS, Case
from pacore.data.channels import ChannelData
from pacore.data.frames import Frames
from pacore.data.image import Image, Mask
from pacore.data.regions import Regions
from pacore.data.scan import Scan
from pacore.data.tables import Features, Labels
from pacore.plugin.companions import registered
from pacore.reading.cells import column_key
from pacore.reading.manifest import read_cases, read_manifest, with_distinct_ids
from pacore.reading.sheets import Cells

_SCANS = (ChannelData, Image, Features, Scan)
_HELD = (Data, Scan, Regions)
#: Stands in a manifest's cell for what is in memory. It passes for a path that exists.
_HERE = "."


class InMemory:
    """What was passed to a run in place of files."""

    def __init__(self, items: Sequence[Any]) -> None:
        self._items = items

    def __str__(self) -> str:
        return "data in memory"

    @property
    def table(self) -> Cells | None:
        """The DataFrame as text, if that is what was passed."""
        if not _is_data_frame(self._items[0]):
            return None
        frame = _with_ids(self._items[0])
        rows = [[_text(cell) for cell in row] for row in frame.itertuples(index=False)]
        return Cells("the DataFrame", [[_text(name) for name in frame.columns], *rows])

    def cases(self, companions: Collection[str]) -> list[Case]:
        if table := self.table:
            rows = _with_ids(self._items[0]).rename(columns=lambda name: column_key(str(name)))
            listed = zip(read_manifest(table, companions), rows.to_dict("records"), strict=True)
            return [_with_held(case, row, companions) for case, row in listed]
        cases = []
        for number, item in enumerate(self._items, 1):
            if isinstance(item, Path):
                cases += read_cases([item])
            else:
                name = "scan" if len(self._items) == 1 else f"scan-{number}"
                cases.append(_typed(item if isinstance(item, Case) else Case(id=name, data=item)))
        return with_distinct_ids(cases)


def gathered(inputs: Iterable[Any]) -> list[Path] | InMemory:
    """The arguments of a run, among which there may be lists, as the value of `[data] files`."""
    lists = (each if _is_list(each) else [each] for each in inputs)
    items = [_as_path(item) for each in lists for item in each]
    if not items:
        raise InputError("The list of scans is empty. Check the pattern or folder that it is from.")
    if all(isinstance(item, Path) for item in items):
        return items
    if len(items) > 1 and any(map(_is_data_frame, items)):
        raise InputError("Give either scans or one DataFrame, which lists them all.")
    for item in items:
        if not (isinstance(item, (Path, Case, *_SCANS)) or _is_data_frame(item)):
            wanted = "a path, a pacore.ChannelData, Image or Case, a list of those, or a DataFrame"
            raise InputError(misfit("A scan", item, wanted))
    return InMemory(items)


@checked
def list_cases(*inputs: Any) -> list[Case]:
    """The cases that a run would take from these scans or this manifest. No scan is loaded."""
    companions, given = [MASK, REFERENCE, REGIONS, *registered()], gathered(inputs)
    return given.cases(companions) if isinstance(given, InMemory) else read_cases(given, companions)


def as_companion(value: Any) -> Any:
    """A mask or a label map in the form that a label file is read into."""
    if not isinstance(value, Mask | Labels):
        return _as_path(value)
    classes = getattr(value, "classes", ("1",))
    if isinstance(value, Mask):
        picture = value.values.view(np.uint8)
    elif value.rows.shape is None:
        raise InputError("These labels are of whole frames. Give the case a `label` instead.")
    else:
        picture = value.rows.scatter(value.values, 0)
    return Regions.of_stack(picture, Frames.of(value), classes)


def _is_data_frame(value: Any) -> bool:
    return hasattr(value, "itertuples")  # pandas takes long to import.


def _is_list(value: Any) -> bool:
    is_whole = isinstance(value, str | bytes | dict | np.ndarray) or _is_data_frame(value)
    return isinstance(value, Iterable) and not is_whole


def _as_path(value: Any) -> Any:
    return Path(value) if isinstance(value, str | os.PathLike) else value


def _typed(case: Case) -> Case:
    with located(f"case {case.id!r}"):
        data = _as_path(case.data)
        if not (isinstance(data, (Path, *_SCANS)) or callable(data)):
            raise InputError(misfit("data", data, "a path, a pacore.ChannelData or an Image"))
        for name, value in {"truth": case.truth, **case.companions}.items():
            if isinstance(value, np.ndarray):
                raise InputError(misfit(name, value, "a pacore.Image, Mask, Labels or Regions"))
        companions = {name: as_companion(each) for name, each in case.companions.items()}
        return attrs.evolve(case, data=data, truth=as_companion(case.truth), companions=companions)


def _with_ids(frame: Any) -> Any:
    """An index that has a name is a column. Scans in memory are numbered."""
    frame = frame.reset_index(drop=not any(frame.index.names))
    keys = {column_key(str(name)): name for name in frame.columns}
    if "id" in keys or "file" not in keys:
        return frame
    scans = enumerate(frame[keys["file"]], 1)
    return frame.assign(id=[f"scan-{n}" if isinstance(scan, _HELD) else "" for n, scan in scans])


def _text(cell: Any) -> str:
    import pandas

    if isinstance(cell, _HELD):
        return _HERE
    if isinstance(cell, list | tuple | np.ndarray):
        if np.ndim(cell) > 1:
            raise InputError("The DataFrame holds a bare array. Make a pacore.Image of it.")
        return " ".join(map(_text, cell))
    # pandas turns a column of whole numbers into floats once one is missing.
    return "" if pandas.isna(cell) else str(cell).removesuffix(".0" * isinstance(cell, float))


def _with_held(case: Case, row: dict[str, Any], companions: Collection[str]) -> Case:
    held: dict[str, Any] = {key: cell for key, cell in row.items() if isinstance(cell, _HELD)}
    changed = attrs.evolve(
        case,
        data=held.get("file", case.data),
        truth=held.get("truth", case.truth),
        companions={**case.companions, **{key: held[key] for key in held.keys() & companions}},
        columns={**case.columns, **dict.fromkeys(held, "in memory")},
    )
    return _typed(changed)
