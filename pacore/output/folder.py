"""The `--out` folder: results appear whole, and only our own files are ever replaced.

A run writes into a hidden folder of its own, and moves its files into place under a lock that the
operating system drops if the run is killed. A ledger holds the hash of each file that we wrote.
"""

import json
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Self

import attrs
from filelock import FileLock, Timeout

from pacore.base.errors import InputError, writing
from pacore.base.state import file_digest

_PRIVATE = ".pacore"
#: Removed first and added last: where it stands, the results are complete.
_SEAL = "run.json"


@attrs.define
class ResultFolder:
    out: Path
    #: Where files are written until they are published.
    staging: Path
    _published: set[str] = attrs.field(factory=set)

    @classmethod
    @contextmanager
    def open(cls, out: Path, names: Iterable[str]) -> Iterator[Self]:
        """`names` are files that the run will write, so that a clash is found before the work."""
        folder = cls(out, out / _PRIVATE / uuid.uuid4().hex)
        claim = FileLock(folder.staging.with_suffix(".lock"))
        with writing(out):
            (out / _PRIVATE).mkdir(parents=True, exist_ok=True)
            with folder._lock():
                folder._require_ours(names, folder._ledger())
                folder._sweep()
                claim.acquire()
                folder.staging.mkdir()
        try:
            yield folder
        finally:
            claim.release()
            with suppress(OSError), folder._lock():
                folder._sweep()

    def publish(self) -> None:
        """Move what is staged into place, instead of any earlier run's files."""
        files = [path for path in self.staging.rglob("*") if path.is_file()]
        new = {path.relative_to(self.staging).as_posix(): [file_digest(path)] for path in files}
        with writing(self.out), self._lock():
            ledger = self._ledger()
            kept = {name: ledger[name] for name in self._published & ledger.keys()}
            earlier = {name for name in ledger.keys() - kept.keys() if self._is_ours(name, ledger)}
            self._require_ours(new.keys() - earlier, ledger)
            # Should we be killed part-way, the next run must know both old and new files as ours.
            self._record(ledger | {name: ledger.get(name, []) + new[name] for name in new})
            for name in sorted(earlier, key=lambda name: name != _SEAL):
                (self.out / name).unlink()
            for name in sorted(new, key=lambda name: name == _SEAL):
                (self.out / name).parent.mkdir(parents=True, exist_ok=True)
                (self.staging / name).replace(self.out / name)
            self._record(kept | new)
        self._published |= new.keys()

    def set_aside(self, name: str, as_name: str) -> Path:
        """Copy an earlier run's file to where no run replaces it."""
        return Path(shutil.copyfile(self.out / name, self.out / _PRIVATE / as_name))

    def _lock(self) -> FileLock:
        return FileLock(self.out / _PRIVATE / "lock")

    def _ledger(self) -> dict[str, list[str]]:
        path = self.out / _PRIVATE / "files.json"
        ledger = {}
        with suppress(FileNotFoundError, ValueError):  # Without it, no file counts as ours.
            ledger = json.loads(path.read_text(encoding="utf-8"))
        inside = self.out.resolve()
        return {
            name: ledger[name]
            for name in ledger
            if (inside / name).parent.resolve().is_relative_to(inside)
        }

    def _record(self, ledger: dict[str, list[str]]) -> None:
        part = self.out / _PRIVATE / "files.part"
        part.write_text(json.dumps(ledger), encoding="utf-8")
        part.replace(part.with_suffix(".json"))

    def _is_ours(self, name: str, ledger: dict[str, list[str]]) -> bool:
        path = self.out / name
        return name in ledger and path.is_file() and file_digest(path) in ledger[name]

    def _require_ours(self, names: Iterable[str], ledger: dict[str, list[str]]) -> None:
        for name in names:
            if (self.out / name).exists() and not self._is_ours(name, ledger):
                how = "was changed after pacore wrote it" if name in ledger else "is not pacore's"
                raise InputError(
                    f"{self.out / name}: {how}, and would be overwritten. "
                    "Move it, or choose another --out."
                )

    def _sweep(self) -> None:
        """Remove what runs that have ended or were killed left staged."""
        for staging in filter(Path.is_dir, (self.out / _PRIVATE).iterdir()):
            claim = staging.with_suffix(".lock")
            with suppress(Timeout):
                with FileLock(claim, timeout=0):
                    shutil.rmtree(staging, ignore_errors=True)
                claim.unlink(missing_ok=True)
