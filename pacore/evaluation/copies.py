"""Finds a scan that lies on both sides of a split, under one name or two."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pacore.base.errors import InputError
from pacore.base.notes import collecting_notes, note
from pacore.base.state import files_digest
from pacore.data.case import Case
from pacore.evaluation.folds import Fold
from pacore.reading.opening import open_scan
from pacore.reading.truth import read_truth

_GLIMPSE_BYTES = 4096


def require_apart(folds: Sequence[Fold]) -> None:
    """Refuse a test scan that is also trained on, unless each side marks pixels of its own."""
    tested = [fold for fold in folds if fold.test]
    contents = _contents({case for fold in tested for case in (*fold.train, *fold.test)})
    for fold in tested:
        trained = defaultdict(list)
        for case in fold.train:
            if case in contents:
                trained[contents[case]].append(case)
        for case, twin in ((c, twin) for c in fold.test for twin in trained[contents.get(c)]):
            scan = case.data if case.data == twin.data else f"{case.data}, a copy of {twin.data},"
            if _share_pixels(case, twin):
                raise InputError(
                    f"{scan} is in both train and test, which flatters the scores. List it once, "
                    "or give each side a `truth` with pixels of its own."
                )
            note(f"{scan} is in both train and test, so only its test pixels are held out.")


def _share_pixels(first: Case, second: Case) -> bool:
    if first.truth is None or second.truth is None:
        return True
    return read_truth(first.truth).may_share_pixels(read_truth(second.truth))


def _contents(cases: set[Case]) -> dict[Case, object]:
    """A key for the bytes of each case that may have a twin. Few files are read whole."""
    alike = defaultdict(list)
    for case in cases:
        if isinstance(case.data, Path):
            with suppress(OSError):
                alike[_glimpse(case.data), case.metadata.variable].append((case, case.data))
    contents: dict[Case, object] = {}
    for (_, variable), members in alike.items():
        for case, path in members if len(members) > 1 else ():
            files: Sequence[Path] = [path]
            with suppress(InputError), collecting_notes():  # Two cubes may have the same header.
                files = open_scan(path, case.metadata).files
            with suppress(OSError):
                contents[case] = files_digest(files), variable
    return contents


def _glimpse(path: Path) -> object:
    if path.is_dir():
        return path.resolve()
    size, parts = path.stat().st_size, []
    with path.open("rb") as file:
        for quarter in range(4):
            file.seek(size * quarter // 4)
            parts.append(file.read(_GLIMPSE_BYTES))
    return size, hash(tuple(parts))
