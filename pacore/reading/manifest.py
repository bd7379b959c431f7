"""Cases from a manifest, or from a list of scans."""

import glob
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path

import attrs

from pacore.base.errors import InputError
from pacore.base.notes import collecting_notes, note
from pacore.base.parameters import resolve
from pacore.data.case import Case, ScanLike
from pacore.data.names import class_key, commonest_spellings
from pacore.data.scan import Metadata
from pacore.reading.cells import Row
from pacore.reading.keys import DATA_COLUMNS, metadata_in
from pacore.reading.opening import is_scan, open_scan
from pacore.reading.sheets import TableSource
from pacore.reading.table import TABLE_SUFFIXES, read_table

NO_VALUE = {"na", "n/a", "#n/a", "nan", "null"}
_MOST_COMPARED = 100
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def read_cases(paths: Sequence[Path], companions: Collection[str] = ()) -> list[Case]:
    """The cases of one manifest, or one for each scan. A path may hold wildcards."""
    tables = [path for path in paths if path.suffix.lower() in TABLE_SUFFIXES]
    if not all(is_scan(_expand(path)[0]) for path in tables):  # An instrument may write CSV too.
        if len(paths) > 1:
            raise InputError("Give either scans or one manifest, which lists them all.")
        return read_manifest(paths[0], companions)
    files = dict.fromkeys(file for path in paths for file in _expand(path))
    return with_distinct_ids([Case(id=file.stem, data=file) for file in _without_parts(files)])


def _without_parts(files: Iterable[Path]) -> list[Path]:
    """A wildcard also finds files that belong to another scan, such as the data beside a header."""
    files, parts = list(files), set[Path]()
    standing_alone = set()  # Where one file of a kind has no parts, the others are not opened.
    for file in files if len(files) > 1 else ():
        kind = file.parent, file.suffix.lower()
        if file not in parts and kind not in standing_alone:
            with suppress(InputError), collecting_notes():
                own = set(open_scan(file, Metadata()).files) - {file}
                parts |= own
                if not own:
                    standing_alone.add(kind)
    return [file for file in files if file not in parts]


def _expand(path: Path) -> list[Path]:
    if path.exists():
        return [path]
    # The shell on Windows leaves wildcards to the program.
    pattern = str(path).replace("[", "[[]")
    if found := sorted(glob.glob(pattern, recursive=True)):  # noqa: PTH207
        return [Path(name) for name in found]
    raise InputError(f"{path}: there is no such file. Check the path.")


def read_manifest(path: TableSource, companions: Collection[str] = ()) -> list[Case]:
    """A case for each row. The columns named in `companions` hold files."""
    rows = read_table(path, required=("file",), optional=DATA_COLUMNS).rows
    if not rows:
        raise InputError(f"{path}: has a header but no cases. Add a row for each scan.")
    files = ("file", "truth", *companions)
    return with_distinct_ids(
        [_case(row, path.parent, files) for row in tidy_rows(rows, path, files)]
    )


def tidy_rows(rows: Sequence[Row], path: TableSource, files: Collection[str] = ()) -> list[Row]:
    """With `NA` emptied, and one spelling for each value of a column that holds no files."""
    spellings = {
        column: commonest_spellings(row.cells[column] for row in rows)
        for column in rows[0].cells.keys() - {"id", *files}
    }
    _note_misspellings(path, spellings.get("label", {}))
    tidy = []
    for row in rows:
        cells = {key: "" if text.lower() in NO_VALUE else text for key, text in row.cells.items()}
        cells |= {key: spellings[key].get(class_key(cells[key]), "") for key in spellings}
        tidy.append(attrs.evolve(row, cells=cells))
    return tidy


def _note_misspellings(path: TableSource, labels: Mapping[str, str]) -> None:
    words = sorted(key for key in labels if not re.search(r"\d", key))[:_MOST_COMPARED]
    for index, word in enumerate(words):
        for twin in get_close_matches(word, words[:index], 1, 0.85):
            note(f"{path}: {labels[twin]!r} and {labels[word]!r} are two classes. Is one misspelt?")


def _case(row: Row, folder: Path, files: Collection[str]) -> Case:
    cells = row.cells
    if not cells["file"]:
        raise InputError(f"{row.where}: the column file is empty. Name a scan, or remove the row.")
    paths = {key: resolve(cells[key], folder) for key in files if cells.get(key)}
    for key, path in paths.items():
        if not path.exists():
            raise InputError(
                f"{row.where}: the {key} {cells[key]!r} does not exist. "
                f"Paths are relative to the manifest, so that is {path}."
            )
    scan = paths.pop("file")
    return attrs.evolve(
        case_in(row, scan.stem, scan),
        truth=paths.pop("truth", None),
        companions=paths,
        metadata=metadata_in(row, folder),
    )


def case_in(row: Row, default_id: str, data: ScanLike) -> Case:
    """The case that a row's id, label, value, split and further columns describe."""
    cells = row.cells
    columns = {key: text for key, text in cells.items() if key not in ("id", "label", "value")}
    if split := cells.get("split"):
        if split.lower() not in _SPLITS:
            raise InputError(f"{row.where}: split is {split!r}, expected train or test.")
        columns["split"] = _SPLITS[split.lower()]
    return Case(
        id=cells.get("id") or default_id,
        data=data,
        label=cells.get("label") or None,
        value=row.number("value") if cells.get("value", "").strip("-") else None,
        columns=columns,
    )


def with_distinct_ids(cases: Sequence[Case], taken: Iterable[str] = ()) -> list[Case]:
    """Ids that are safe as file names on any system, and differ from each other and `taken`."""
    homes = defaultdict(set)
    for case in cases:
        if isinstance(case.data, Path):
            homes[case.id.casefold()].add(case.data.parent)
    used = Counter(name.casefold() for name in taken)
    renamed = []
    for case in cases:
        name = case.id
        if isinstance(case.data, Path) and len(homes[name.casefold()]) > 1:
            name = f"{case.data.parent.name}-{name}"
        name = re.sub(r'[\x00-\x1f<>:"/\\|?*]+', "_", name)[:80].strip(" .-") or "case"
        stem = name = f"_{name}" if _WINDOWS_DEVICES.fullmatch(name) else name
        while used[name.casefold()]:
            used[stem.casefold()] += 1
            name = f"{stem}-{used[stem.casefold()]}"
        used[name.casefold()] += 1
        renamed.append(attrs.evolve(case, id=name))
    return renamed
