"""Which files in a result folder are pacore's own, and still as it wrote them."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Self

import attrs

from pacore.base.errors import InputError
from pacore.base.state import file_digest

#: Each line maps names to the hashes that they may have, so that a claim costs one short write.
LEDGER = ".pacore/files.json"


@attrs.frozen
class Ledger:
    out: Path
    hashes: dict[str, set[str]]

    @classmethod
    def read(cls, out: Path) -> Self:
        hashes: dict[str, set[str]] = defaultdict(set)
        with suppress(FileNotFoundError):  # Without it, no file counts as ours.
            for line in (out / LEDGER).read_bytes().splitlines():
                with suppress(ValueError):  # Its writer was killed.
                    for name, found in json.loads(line).items():
                        hashes[name].update(found)
        inside = out.resolve()
        ours = (name for name in hashes if (out / name).parent.resolve().is_relative_to(inside))
        return cls(out, {name: hashes[name] for name in ours})

    def holds(self, name: str) -> bool:
        path = self.out / name
        return name in self.hashes and path.is_file() and file_digest(path) in self.hashes[name]

    def require_ours(self, names: Iterable[str]) -> None:
        for name in names:
            if (self.out / name).exists() and not self.holds(name):
                edited = name in self.hashes
                how = "was changed after pacore wrote it" if edited else "is not pacore's"
                raise InputError(
                    f"{self.out / name}: {how}, and would be overwritten. "
                    "Move it, or choose another --out."
                )

    def claim(self, hashes: Mapping[str, str]) -> None:
        """Count these contents as ours too. It comes before the writing, in case we are killed."""
        with (self.out / LEDGER).open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps({name: [each] for name, each in hashes.items()}))
        for name, each in hashes.items():
            self.hashes.setdefault(name, set()).add(each)

    def write(self, folder: Path) -> None:
        (folder / LEDGER).parent.mkdir(exist_ok=True)
        text = json.dumps({name: sorted(found) for name, found in self.hashes.items()})
        (folder / LEDGER).write_text(text, encoding="utf-8")
