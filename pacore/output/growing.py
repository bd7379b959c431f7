"""A watch's results, which grow by one scan at a time at a cost that does not grow with them.

The log is the record of what has been answered. The tables are made of its rows, so they can be
made again after a kill, or once a spreadsheet has let go of them.
"""

import csv
import io
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeAlias

import attrs

from pacore.base.errors import InputError, OutputError, writing
from pacore.output.folder import PRIVATE, ResultFolder, move
from pacore.output.ledger import Ledger, checksum, extended
from pacore.reading.files import stamp

#: A line that names the model, and then a line for each scan. A later line may update an id.
LOG = f"{PRIVATE}/watch.jsonl"

Rows: TypeAlias = list[dict[str, str]]


def _as_tuples(stamps: Mapping[str, Iterable[int]]) -> dict[str, tuple[int, ...]]:
    return {name: tuple(each) for name, each in stamps.items()}


@attrs.frozen(kw_only=True)
class Answered:
    """One version of one scan."""

    id: str
    folder: str
    #: The name in that folder that it was opened by, and the stamp of each of its files.
    scan: str
    stamps: Mapping[str, tuple[int, ...]] = attrs.field(converter=_as_tuples)
    #: The SHA-256 of each of its files.
    content: list[str]
    #: Those of all the files that were read for it, by path.
    hashes: dict[str, str]
    predicted: str | float


def read_log(out: Path) -> tuple[str | None, list[Answered]]:
    """The key of the model that an earlier watch applied, and what it answered."""
    key, answered = None, {}
    for line in _lines(out):
        key = line.get("model", key)
        if fields := line.get("answered"):
            answered[fields["id"]] = Answered(**fields)
    return key, list(answered.values())


def rows_by_case(folder: Path) -> dict[str, Rows]:
    """The rows of those tables in a folder that have the column `id`."""
    tables = {}
    for path in sorted(folder.glob("*.csv")):
        with path.open(encoding="utf-8", newline="") as file:
            if "id" in ((reader := csv.DictReader(file)).fieldnames or ()):
                tables[path.name] = list(reader)
    return tables


def write_logged_rows(folder: ResultFolder) -> None:
    """Give the staged tables the rows of every scan in the log, before those of any other."""
    out, staging = folder.out, folder.staging
    logged, tables = {each.id for each in read_log(out)[1]}, _logged_rows(out)
    for name, rows in rows_by_case(staging).items():
        tables.setdefault(name, []).extend(row for row in rows if row["id"] not in logged)
    for name in filter(tables.get, tables):
        _write(staging / name, tables[name])


@attrs.define
class GrowingResults:
    _folder: ResultFolder
    _ledger: Ledger
    #: For each table that is up to date but for the rows in `_late`: its columns.
    _headers: dict[str, list[str]] = attrs.field(factory=dict)
    _late: dict[str, Rows] = attrs.field(factory=dict)
    #: For each file that has been appended to: its stamp, and its checksum.
    _appended: dict[str, tuple[object, str]] = attrs.field(factory=dict)

    @classmethod
    def start(cls, folder: ResultFolder, model_key: str, kept: Collection[str]) -> Self:
        """Publish what is staged. With files to be `kept`, the earlier log and tables go on."""
        if kept := set(kept):
            kept |= _logged_rows(folder.out).keys()
        else:
            with writing(folder.out):
                (folder.staging / PRIVATE).mkdir(exist_ok=True)
                (folder.staging / LOG).write_bytes(_line({"model": model_key}))
        folder.publish(kept)
        return cls(folder, Ledger.read(folder.out))

    def add(self, name: str) -> None:
        """Move one staged file into place."""
        staged, path = self._folder.staging / name, self._folder.out / name
        with self._folder.locked(), writing(path):
            try:
                self._folder.require_room([name], self._ledger)
                self._ledger.claim({name: checksum(staged)})
                move(staged, path)
            finally:
                staged.unlink(missing_ok=True)

    def record(self, answered: Answered, tables: Mapping[str, Rows]) -> list[str]:
        """Add a scan's rows. Returns why any table has to wait for them."""
        if not self._append(LOG, _line({"answered": attrs.asdict(answered), "rows": tables})):
            raise OutputError(
                f"{self._folder.out}: its results were removed or replaced during the watch. "
                "Start it again, and give other runs another --out."
            )
        for name, rows in tables.items():
            self._late.setdefault(name, []).extend(rows)
        problems = []
        for name in list(filter(self._late.get, self._late)):
            try:
                self._bring_up_to_date(name)
            except (InputError, OutputError) as error:
                problems.append(str(error))
        return problems

    def _bring_up_to_date(self, name: str) -> None:
        header, rows = self._headers.get(name, []), self._late[name]
        if not (set(_columns(rows)) <= set(header) and self._append(name, _csv(header, rows))):
            self._folder.require_room([name], self._ledger)
            rows = _logged_rows(self._folder.out)[name]
            with writing(self._folder.out):
                _write(self._folder.staging / name, rows)
            self.add(name)
            self._headers[name] = _columns(rows)
        del self._late[name]

    def _append(self, name: str, data: bytes) -> bool:
        """Lengthen a file, unless it differs from how we left it."""
        path = self._folder.out / name
        with self._folder.locked(), writing(path):
            then, before = self._appended.get(name, ((), ""))
            if then != stamp(path):
                if not self._ledger.holds(name):
                    return False
                before = checksum(path)
            after, size = extended(before, data), path.stat().st_size
            with path.open("ab") as file:
                self._ledger.claim({name: after})
                try:
                    file.write(data)
                    file.close()
                except OSError:  # Half a line would make the file a stranger's.
                    os.truncate(path, size)
                    raise
            self._appended[name] = stamp(path), after
        return True


def _line(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _lines(out: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), (out / LOG).open("rb") as file:
        for line in file:
            with suppress(ValueError):  # The power failed while it was written.
                yield json.loads(line)


def _logged_rows(out: Path) -> dict[str, Rows]:
    tables: dict[str, Rows] = {}
    for line in _lines(out):
        for name, rows in line.get("rows", {}).items():
            tables.setdefault(Path(name).name, []).extend(rows)
    return tables


def _columns(rows: Rows) -> list[str]:
    return list({column: None for row in rows for column in row})


def _csv(header: list[str], rows: Rows) -> bytes:
    """The cells come from a table of ours, so their text is already made safe."""
    csv.DictWriter(text := io.StringIO(), header).writerows(rows)
    return text.getvalue().encode()


def _write(path: Path, rows: Rows) -> None:
    header = _columns(rows)
    path.write_bytes(_csv(header, [dict(zip(header, header, strict=True)), *rows]))
