"""Chooses the reader for a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import attrs

from pacore.base.errors import InputError, explain, located
from pacore.base.notes import note
from pacore.data.case import Origin
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.scan import Metadata, Scan
from pacore.plugin import registry
from pacore.plugin.stages import Reader


@contextmanager
def reading(where: object) -> Iterator[None]:
    """Turn whatever a library raises about a damaged file into one message."""
    with located(where):
        try:
            yield
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise InputError(
                f"cannot be read, and may be cut off or damaged ({explain(error)}). "
                "Copy or export it again."
            ) from error


def open_scan(origin: Origin, given: Metadata) -> Scan:
    """The header of a scan. Its values stay on disk where the format allows."""
    if isinstance(origin, Path):
        with reading(origin):
            name, reader = _reader_for(origin, given.reader)
            scan = _as_scan(reader(origin, given))
        files = (origin, *scan.files) if origin.is_file() else scan.files
        return attrs.evolve(scan, metadata=attrs.evolve(scan.metadata, reader=name), files=files)
    return _as_scan(origin() if callable(origin) else origin)


def _as_scan(found: Scan | ChannelData | Image) -> Scan:
    return Scan.of(found) if isinstance(found, ChannelData | Image) else found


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
    readers = []
    for entry in (entries := registry.entries("reader")):
        try:
            unique = sum(other.name == entry.name for other in entries) == 1
            readers.append((entry.name if unique else entry.qualified_name, entry.load()()))
        except InputError as error:
            note(str(error))
    return readers


def readable_suffixes() -> set[str]:
    return {suffix for _, reader in _readers() for suffix in reader.suffixes}
