"""The contracts of readers and datasets."""

import pickle
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pacore.authoring.checks import common
from pacore.authoring.checks.common import (
    UnusableError,
    agree,
    failing_with,
    identical,
    require,
)
from pacore.base.state import files_digest
from pacore.data.case import Case, ScanLike
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.scan import Metadata, Scan
from pacore.plugin.stages import Dataset, Reader
from pacore.reading.blocks import Block
from pacore.reading.open_scan import OpenScan
from pacore.reading.truth import read_truth

_JUNK = b"These bytes are in no format at all.\n" * 40


def checks_for_reader(reader: Reader) -> Iterator[tuple[str, Callable[[], None]]]:
    checks = {"declared": _reader_declared, "other-files": _other_files, "junk": _junk}
    if hasattr(reader, "samples"):
        checks |= {"types-and-shapes": _reads, "inputs-unchanged": _files_unchanged}
        checks |= {"same-twice": _reads_the_same, "cut-off-file": _cut_off}
    return ((name, partial(check, reader)) for name, check in checks.items())


def checks_for_dataset(dataset: Dataset) -> Iterator[tuple[str, Callable[[], None]]]:
    yield "declared", partial(common.declared, dataset)
    yield "parameters-saved", partial(common.parameters_survive, dataset)
    yield "types-and-shapes", partial(_cases_open, dataset)
    yield "same-twice", partial(_same_cases, dataset)
    yield "reaches-workers", partial(_reaches_workers, dataset)
    if type(dataset).write is not Dataset.write:
        yield "written-scans", partial(_written_scans, dataset)


@contextmanager
def _folder() -> Iterator[Path]:
    # Windows cannot remove a file that is still mapped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield Path(folder)


def _reader_declared(reader: Reader) -> None:
    common.declared(reader)
    endings = reader.suffixes
    require(
        isinstance(endings, tuple) and all(s[:1] == "." and s == s.lower() for s in endings),
        f'suffixes is {endings!r}. Make it a tuple in lower case with dots, such as (".abc",).',
    )
    require(
        endings or type(reader).accepts is not Reader.accepts,
        "It accepts no file. Give it suffixes, or a method accepts(path).",
    )


def _other_files(reader: Reader) -> None:
    advice = "Every reader is asked about every file: have accepts return False for others' files."
    with _folder() as folder:
        (folder / "other.format").write_bytes(_JUNK)
        if not reader.generic:  # A generic reader is asked last, so it hides nothing.
            (folder / "empty").mkdir()
        for path in folder.iterdir():
            with failing_with(advice):
                require(not reader.accepts(path), f"It accepts {path.name!r}. {advice}")


def _values(reader: Reader, path: Path) -> Any:
    values = reader(path, Metadata()).values
    return np.array(values[(slice(None),) * len(values.shape)])


def _is_read(reader: Reader, path: Path) -> bool:
    with suppress(Exception):  # The core turns any error into a message about the file.
        return reader.accepts(path) and _values(reader, path) is not None
    return False


def _junk(reader: Reader) -> None:
    with _folder() as folder:
        for path in (folder / f"junk{suffix}" for suffix in reader.suffixes):
            path.write_bytes(_JUNK)
            require(
                not _is_read(reader, path),
                f"It reads a scan from a {path.suffix} file of junk. Check the file's signature or "
                "size, and raise pacore.InputError.",
            )


def _samples(reader: Any) -> Iterator[Path]:
    with _folder() as folder:
        with failing_with("samples(self, folder) must write files and yield them.", UnusableError):
            paths = list(reader.samples(folder))
        yield from paths


def _first_frame(origin: ScanLike, given: Metadata | None = None) -> Any:
    source = OpenScan.open(origin, given or Metadata())
    source.check()
    return source.read(Block(frames=slice(0, 1)), source.find_bands(None))


def _reads(reader: Reader) -> None:
    for path in _samples(reader):
        require(reader.accepts(path), f"It does not accept its own {path.name}. Check suffixes.")
        with failing_with("State the axes and units of the values in the Scan's Metadata."):
            scan = reader(path, Metadata())
            if not isinstance(scan, Scan | ChannelData | Image):
                raise UnusableError(f"It returned {type(scan).__name__}. Return a pacore.Scan.")
            _first_frame(scan)


def _files_unchanged(reader: Reader) -> None:
    for path in _samples(reader):
        files = sorted(each for each in path.parent.rglob("*") if each.is_file())
        before = files_digest(files)
        _values(reader, path)
        require(files_digest(files) == before, f"It changed {path.name}. Open files read-only.")


def _reads_the_same(reader: Reader) -> None:
    for path in _samples(reader):
        require(
            identical(_values(reader, path), _values(reader, path)),
            f"A second reading of {path.name} gave other values. Keep no state between calls.",
        )


def _cut_off(reader: Reader) -> None:
    for path in _samples(reader):
        if path.is_file():
            content = path.read_bytes()
            path.write_bytes(content[: len(content) // 2])
            require(
                not _is_read(reader, path),
                f"It reads half of {path.name} without complaint. Compare the file's size with "
                "its header, and raise pacore.InputError.",
            )


def _cases(dataset: Dataset) -> Sequence[Case]:
    cases = dataset()
    if not (isinstance(cases, Sequence) and cases and all(isinstance(c, Case) for c in cases)):
        raise UnusableError("It gave no cases. Return a list of pacore.Case.")
    return cases


def _cases_open(dataset: Dataset) -> None:
    cases = _cases(dataset)
    require(len({c.id for c in cases}) == len(cases), "Two cases share an id. Give each its own.")
    for case in (cases[0], cases[-1]):
        require(
            all(isinstance(cell, str) for cell in case.columns.values()),
            f"A column of {case.id} is not text. Write numbers as str(number).",
        )
        with failing_with(f"Give {case.id} data and truth as pacore.Case describes them."):
            _first_frame(case.data, case.metadata)
            if case.truth is not None:
                read_truth(case.truth)


def _same_cases(dataset: Dataset) -> None:
    def glance() -> Any:
        cases = _cases(dataset)
        return [case.row for case in cases], _first_frame(cases[0].data, cases[0].metadata)

    require(
        identical(glance(), glance()),
        "A second call gave other cases. Draw each from np.random.default_rng([self.seed, index]).",
    )


def _reaches_workers(dataset: Dataset) -> None:
    case = _cases(dataset)[0]
    with failing_with(
        "Make a case's data a functools.partial of a method or a top-level function."
    ):
        pickle.dumps(case)


def _written_scans(dataset: Dataset) -> None:
    case = _cases(dataset)[0]
    data = _first_frame(case.data, case.metadata)
    advice = "Have write save the scan, in a format that states its axes, and return the path."
    with _folder() as folder, failing_with(advice):
        again = _first_frame(dataset.write(data, folder / "scan"))
        require(agree(data.values, again.values), f"Its file reads back changed. {advice}")
