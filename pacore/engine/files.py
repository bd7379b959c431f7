"""A case's scan and companions, opened and fingerprinted."""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from pacore.base.checks import Array
from pacore.base.errors import InputError
from pacore.base.notes import collecting_notes, note
from pacore.base.state import digest
from pacore.data.case import Case, Origin
from pacore.data.channels import ChannelData
from pacore.data.image import Image
from pacore.data.scan import LazyArray, Metadata
from pacore.engine.store import Store
from pacore.pipeline.settings import DataSettings
from pacore.plugin import registry
from pacore.reading.opening import open_scan, reading
from pacore.reading.source import Source
from pacore.reading.truth import PixelTruth, read_truth

_OPTICAL_KEYS: dict[str, Any] = dict.fromkeys(("wavelengths_nm", "exposure_ms", "pulse_energy"))


@attrs.frozen
class _Reopened:
    """A scan's values, which are opened again when needed, so that a header is light to keep."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    _open: Callable[[], LazyArray]

    def __getitem__(self, index: tuple[slice, ...]) -> Array:
        return self._open()[index]


@attrs.frozen(kw_only=True, eq=False)
class CaseFiles:
    case: Case
    store: Store
    #: By name: `data`, and the companions other than the mask.
    sources: dict[str, Source]
    header: ChannelData | Image
    notes: tuple[str, ...]

    def hashes(self, name: str) -> list[str]:
        """The SHA-256 of each file that the scan or a companion is read from."""
        source = self.sources[name]
        with reading(source.name):
            return [self.store.hash(path) for path in source.scan.files]

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each file, a key for its bytes and for all that is said about them."""
        case, keys = self.case, {}
        origins = {"data": case.data, "truth": case.truth, **case.companions}
        for name, origin in origins.items():
            if source := self.sources.get(name):
                made_by = "" if isinstance(origin, Path) else f"{case.provenance}/{name}"
                stated, reader = source.metadata.without_selection(), source.scan.metadata.reader
                keys[name] = digest(
                    self.hashes(name), made_by, _reader_key(reader), stated, source.layout
                )
            elif marked := label_file(case, name, self.store):
                keys[name] = digest(marked.classes, marked.picture, marked.rectangles)
        return keys


def _reader_key(name: str | None) -> str | None:
    if name is None:
        return None
    entry = registry.find(name, "reader")
    return entry.version + registry.source_digest(entry.load().__module__)


def open_files(case: Case, settings: DataSettings, store: Store) -> CaseFiles:
    def opened() -> CaseFiles:
        with collecting_notes() as notes:
            sources = _open_sources(case, settings, store)
            header, *_ = (source.header() for source in sources.values())
        return CaseFiles(case=case, store=store, sources=sources, header=header, notes=tuple(notes))

    return store.headers.get((case.id, case.provenance, settings.key), opened)


def _open_sources(case: Case, settings: DataSettings, store: Store) -> dict[str, Source]:
    def opened(origin: Origin, given: Metadata, defaults: Metadata, of: Source | None) -> Source:
        try:
            source = Source.open(origin, given, defaults, companion_of=of)
        except InputError:
            if of is None or defaults.under(given).variable is None:
                raise
            # The scan's variable need not be the name of a companion's only array.
            given, defaults = (attrs.evolve(keys, variable=None) for keys in (given, defaults))
            source = Source.open(origin, given, defaults, companion_of=of)
        if isinstance(origin, ChannelData | Image):
            return source
        shape, dtype, ticket = source.scan.values.shape, source.scan.values.dtype, object()
        size = store.scan_size(math.prod(shape) * dtype.itemsize)
        store.scans.put(ticket, source.scan.values, size)

        def reopen() -> LazyArray:
            return open_scan(origin, defaults.under(given)).values

        lazy = _Reopened(shape, dtype, lambda: store.scans.get(ticket, reopen, lambda _: size))
        return attrs.evolve(source, scan=attrs.evolve(source.scan, values=lazy))

    settings = attrs.evolve(settings, given=settings.given.under(case.metadata))
    settings = settings.with_echoes() if "ultrasound" in case.companions else settings
    given, defaults = settings.given, settings.defaults
    scan = opened(case.data, given, defaults, None)
    sources = {"data": scan}
    for name, origin in case.companions.items():
        if name == "mask":
            continue
        unshared = _OPTICAL_KEYS if name == "ultrasound" else {}
        own = attrs.evolve(given, **unshared).under(settings.companions.get(name, Metadata()))
        source = opened(origin, own, attrs.evolve(defaults, **unshared), scan)
        sources[name] = _as_pulse_echo(source) if name == "ultrasound" else source
    return sources


def _as_pulse_echo(source: Source) -> Source:
    if source.type is Image or source.metadata.transmit_angles_deg is not None:
        return source
    note(
        "The ultrasound's transmit_angles_deg are not stated, so one plane wave at 0° was assumed."
    )
    return attrs.evolve(source, metadata=attrs.evolve(source.metadata, transmit_angles_deg=0.0))


def label_file(case: Case, name: str, store: Store) -> PixelTruth | None:
    """The case's `truth` or `mask`, if it has one."""
    origin = case.truth if name == "truth" else case.companions.get(name)
    if origin is None:
        return None
    key = case.id, case.provenance, name, origin if isinstance(origin, Path) else None

    def size(truth: PixelTruth) -> int:
        return 1000 if truth.picture is None else truth.picture.nbytes

    return store.labels.get(key, lambda: store.recent.get(key, lambda: read_truth(origin), size))
