"""Chooses the reader for a file."""

import csv
import json
import struct
import tomllib
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import attrs

from pacore.base.errors import InputError, explain, located
from pacore.base.notes import note
from pacore.data.case import ScanLike
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.regions import Regions
from pacore.data.scan import Metadata, Scan
from pacore.data.tables import Features
from pacore.plugin import registry
from pacore.plugin.stages import Reader

#: What the standard library raises about a file's content, and about nothing else.
_FORMAT_ERRORS = (
    EOFError,
    UnicodeError,
    csv.Error,
    json.JSONDecodeError,
    struct.error,
    tomllib.TOMLDecodeError,
    zipfile.BadZipFile,
    zlib.error,
    ElementTree.ParseError,
)
_ADVICE: dict[type, str] = {
    FileNotFoundError: "Check that it is still there.",
    PermissionError: "Check that you may read it, and close it in other programs.",
    IsADirectoryError: "Give a file in it instead.",
}


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn errors of input and of format into messages about the file. All others are bugs."""
    with located(where):
        try:
            yield
        except (OSError, *_FORMAT_ERRORS) as error:
            if advice := _ADVICE.get(type(error)):
                raise InputError(f"cannot be opened ({error}). {advice}") from error
            raise InputError(
                f"cannot be read, and may be cut off or damaged ({explain(error)}). "
                "Copy or export it again."
            ) from error


def open_scan(origin: ScanLike, given: Metadata) -> Scan:
    """The header of a scan. Its values stay on disk where the format allows."""
    if isinstance(origin, Path):
        with reading(origin):
            name, reader = _reader_for(origin, given.reader)
            scan = _as_scan(reader(origin, given))
        files = (origin, *scan.files) if origin.is_file() else scan.files

        def signed(one: Scan, **more: Any) -> Scan:
            metadata = attrs.evolve(one.metadata, reader=name)
            return attrs.evolve(one, metadata=metadata, files=files, **more)

        return signed(scan, companions={key: signed(one) for key, one in scan.companions.items()})
    return _as_scan(origin() if callable(origin) else origin)


def open_labels(path: Path, given: Metadata, scan: Path | None) -> Regions | Scan:
    """What a file marks on `scan`, whose keys are `given`."""
    with reading(path):
        found = _reader_for(path, None)[1].labels(path, given, scan)
        return found if isinstance(found, Regions) else _as_scan(found)


def is_scan(path: Path) -> bool:
    """Whether a reader knows the file."""
    with suppress(InputError), reading(path):
        return bool(_reader_for(path, None))
    return False


def _as_scan(found: Scan | ChannelData | Image | Features) -> Scan:
    return Scan.of(found) if isinstance(found, ChannelData | Image | Features) else found


def _reader_for(path: Path, name: str | None) -> tuple[str, Reader]:
    if not path.exists():
        raise InputError("there is no such file. Check the path.")
    if name is not None:
        return name, registry.find(name, "reader").load()()
    readers = _readers()
    doubts = []
    for name_and_reader in sorted(readers, key=lambda pair: pair[1].generic):
        try:
            if name_and_reader[1].accepts(path):
                return name_and_reader
        except Exception as error:  # One reader's trouble must not hide the file from the others.
            doubts.append(error)
    if doubts:
        raise doubts[0]
    suffixes = ", ".join(sorted(readable_suffixes()))
    raise InputError(f"no reader knows this file. Save it as one of: {suffixes}.")


def _readers() -> list[tuple[str, Reader]]:
    entries, readers = registry.entries("reader"), []
    counts = Counter(entry.name for entry in entries)
    for entry in entries:
        try:
            name = entry.name if counts[entry.name] == 1 else entry.qualified_name
            readers.append((name, _reader(entry)))
        except InputError as error:
            note(str(error))
    return readers


@lru_cache(maxsize=256)
def _reader(entry: registry.Entry) -> Reader:
    reader: Reader = entry.load()()
    return reader


def readable_suffixes() -> set[str]:
    return {suffix for _, reader in _readers() for suffix in reader.suffixes}
