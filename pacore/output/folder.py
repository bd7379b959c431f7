"""The `--out` folder: it holds all of the old results or all of the new.

A run writes into a hidden folder of its own. To publish, it lists the moves that take the old files
out and the new ones in, and then makes them. If it cannot finish, they are undone: at once, or by
the next run if it was killed. Only our own files are ever replaced, and never the run's inputs.
"""

import filecmp
import json
import shutil
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import attrs
from filelock import FileLock, Timeout

from pacore.base.errors import InputError, writing
from pacore.base.notes import note
from pacore.output.ledger import LEDGER, Ledger, checksum
from pacore.reading.files import stamp

PRIVATE = ".pacore"
#: Taken out first and put in last: where it stands, the results are complete.
_SEAL = "run.json"
_MOVES = "moves.json"


@attrs.define
class ResultFolder:
    out: Path
    #: Where files are written until they are published.
    staging: Path
    #: The names, in lower case, of the run's inputs that lie in `out`.
    _inputs: set[str] = attrs.field(factory=set)

    @classmethod
    @contextmanager
    def open(cls, out: Path) -> Iterator[Self]:
        home = out / PRIVATE / uuid.uuid4().hex
        folder, claim = cls(out, home / "new"), FileLock(home.with_suffix(".lock"))
        with writing(out):
            (out / PRIVATE).mkdir(parents=True, exist_ok=True)
        with folder.locked():
            claim.acquire()  # The system lets go of it if we are killed.
            folder.staging.mkdir(parents=True)
        try:
            yield folder
        finally:
            claim.release()
            with suppress(OSError), FileLock(out / PRIVATE / "lock"):
                folder._tidy()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """While no other run is publishing, and none has left its publishing half done."""
        with writing(self.out), FileLock(self.out / PRIVATE / "lock"):
            self._tidy()
            yield

    def protect(self, inputs: Iterable[Path]) -> None:
        """These files will be neither removed nor replaced."""
        inside = self.out.resolve()
        for path in map(Path.resolve, inputs):
            if path.is_relative_to(inside):
                self._inputs.add(path.relative_to(inside).as_posix().casefold())

    def is_input(self, name: str) -> bool:
        return name.casefold() in self._inputs

    def require_room(self, names: Iterable[str], ledger: Ledger | None = None) -> None:
        """Refuse to write these files where they would cost one that is not an old result."""
        for name in (names := list(names)):
            if self.is_input(name):
                raise InputError(
                    f"{self.out / name}: is an input of this run, and would be overwritten. "
                    "Choose another --out."
                )
        (ledger or Ledger.read(self.out)).require_ours(names)

    def scratch(self) -> Path:
        """An empty folder that is never published. Each call empties it again."""
        shutil.rmtree(folder := self.staging.with_name("scratch"), ignore_errors=True)
        folder.mkdir(exist_ok=True)
        return folder

    @contextmanager
    def further_files(self, reserved: Iterable[str]) -> Iterator[Path]:
        """An empty folder for hooks. Their files join the staged ones, but displace none."""
        yield (folder := self.scratch())
        taken = {name.casefold() for name in (*reserved, *_names(self.staging))}
        for name in _names(folder):
            target = Path(name)
            if self.is_input(name):
                if filecmp.cmp(folder / name, self.out / name, shallow=False):
                    continue
                while self.is_input(target.as_posix()):
                    target = target.with_stem(f"{target.stem}-new")
                note(f"{self.out / name} is an input, so the run's own is {target.name}.")
            if {target.as_posix().casefold(), target.parts[0].casefold()} & {*taken, PRIVATE}:
                note(f"A hook's {name} is left out, because pacore writes that file itself.")
            else:
                move(folder / name, self.staging / target)

    def publish(self, keeps: Collection[str] = ()) -> None:
        """Put what is staged in place of the earlier results, but for those that it `keeps`."""
        new = {name: {checksum(self.staging / name)} for name in _names(self.staging)}
        new.pop(LEDGER, None)  # From an attempt that was undone.
        with self.locked():
            ledger = Ledger.read(self.out)
            kept = {n: h for n, h in ledger.checksums.items() if n in keeps or self.is_input(n)}
            old = [n for n in ledger.checksums if (n in new or n not in kept) and ledger.holds(n)]
            self.require_room((new.keys() - old) | {*filter(self.is_input, new)}, ledger)
            Ledger(self.out, kept | new).write(self.staging)
            old += [LEDGER] * (self.out / LEDGER).exists()
            staged = self.staging.relative_to(self.out)
            moves = [(n, f"{staged.parent}/old/{n}") for n in sorted(old, key=_SEAL.__ne__)]
            moves += [(f"{staged}/{n}", n) for n in sorted([*new, LEDGER], key=_SEAL.__eq__)]
            self._make(moves)
            shutil.rmtree(self.staging.with_name("old"), ignore_errors=True)
            for emptied in sorted({(self.out / name).parent for name in old}, reverse=True):
                with suppress(OSError):  # It holds other files.
                    emptied.rmdir()

    def _make(self, moves: list[tuple[str, str]]) -> None:
        journal = self.staging.with_name(_MOVES)
        listed = [(source, target, _content(self.out / source)) for source, target in moves]
        journal.with_suffix(".part").write_text(json.dumps(listed), encoding="utf-8")
        journal.with_suffix(".part").replace(journal)
        try:
            for source, target in moves:
                with writing(self.out / min(source, target, key=len)):  # As the user knows it.
                    move(self.out / source, self.out / target)
            journal.unlink()
        finally:
            self._undo(journal)

    def _undo(self, journal: Path) -> None:
        if journal.exists():
            for source, target, content in reversed(json.loads(journal.read_bytes())):
                if not (self.out / source).exists() and _content(self.out / target) == content:
                    move(self.out / target, self.out / source)
            journal.unlink()

    def _tidy(self) -> None:
        """Clear up after the runs that have ended or were killed."""
        for home in filter(Path.is_dir, (self.out / PRIVATE).iterdir()):
            with suppress(Timeout):
                with FileLock(home.with_suffix(".lock"), timeout=0):
                    self._undo(home / _MOVES)
                    shutil.rmtree(home, ignore_errors=True)
                home.with_suffix(".lock").unlink(missing_ok=True)


def _names(folder: Path) -> list[str]:
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _content(path: Path) -> list[int]:
    """The size and time of a file, which a move does not change."""
    return [*(stamp(path) or ())[:2]]
