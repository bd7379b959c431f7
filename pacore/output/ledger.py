"""Which files in a result folder are pacore's own, and still as it wrote them."""

import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Self

import attrs

from pacore.base.errors import InputError
from pacore.base.state import file_digest
from pacore.reading.files import stamp

#: Each line maps names to the checksums that they may have, so that a claim costs one short write.
LEDGER = ".pacore/files.json"


def checksum(path: Path) -> str:
    """It only has to notice an edit, and a CRC is several times quicker than a hash."""
    found = "0 0"
    with path.open("rb") as file:
        while data := file.read(1 << 18):
            found = extended(found, data)
    return found


def extended(earlier: str, data: bytes) -> str:
    """The checksum of a file once `data` is appended to it."""
    size, crc = map(int, earlier.split())
    return f"{size + len(data)} {zlib.crc32(data, crc)}"


@lru_cache(maxsize=4096)
def _checksum_at(path: Path, _stamp: object) -> str:
    """A run looks at the earlier results both before its work and after it."""
    return checksum(path)


@attrs.frozen
class Ledger:
    out: Path
    checksums: dict[str, set[str]]

    @classmethod
    def read(cls, out: Path) -> Self:
        checksums: dict[str, set[str]] = defaultdict(set)
        with suppress(FileNotFoundError):  # Without it, no file counts as ours.
            for line in (out / LEDGER).read_bytes().splitlines():
                with suppress(ValueError):  # Its writer was killed.
                    for name, found in json.loads(line).items():
                        checksums[name].update(found)
        inside = out.resolve()
        ours = (name for name in checksums if (out / name).parent.resolve().is_relative_to(inside))
        return cls(out, {name: checksums[name] for name in ours})

    def holds(self, name: str) -> bool:
        path, known = self.out / name, self.checksums.get(name)
        if not (known and path.is_file()):
            return False
        # Release 0.2.0 noted the SHA-256 instead.
        return _checksum_at(path.absolute(), stamp(path)) in known or file_digest(path) in known

    def require_ours(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.out / name).exists() and not self.holds(name):
                edited = name in self.checksums
                how = "was changed after pacore wrote it" if edited else "is not pacore's"
                raise InputError(
                    f"{self.out / name}: {how}, and would be overwritten. "
                    "Move it, or choose another --out."
                )

    def claim(self, checksums: Mapping[str, str]) -> None:
        """Count these contents as ours too. It comes before the writing, in case we are killed."""
        with (self.out / LEDGER).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({name: [each] for name, each in checksums.items()}))
        for name, each in checksums.items():
            self.checksums.setdefault(name, set()).add(each)

    def write(self, folder: Path) -> None:
        (folder / LEDGER).parent.mkdir(exist_ok=True)
        text = json.dumps({name: sorted(found) for name, found in self.checksums.items()})
        (folder / LEDGER).write_text(text, encoding="utf-8")
