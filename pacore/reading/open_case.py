"""A case's scan and companions, opened, fingerprinted, and read a block at a time."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import attrs
import numpy as np

from pacore.base.errors import InputError
from pacore.base.notes import collecting_notes, note
from pacore.base.state import digest
from pacore.data.axes import Data
from pacore.data.case import Case, ScanLike
from pacore.data.channels import ChannelData
from pacore.data.image import Image, Mask
from pacore.data.regions import Regions
from pacore.data.scan import RIVALS, Metadata, Scan
from pacore.data.tables import Features, Labels
from pacore.plugin import registry, sources
from pacore.plugin.companions import Companion, registered
from pacore.reading.blocks import Block
from pacore.reading.feature_table import read_features
from pacore.reading.files import Files
from pacore.reading.open_scan import OpenScan
from pacore.reading.opening import open_scan, reading
from pacore.reading.settings import DataSettings

_OPTICAL_KEYS = ("wavelengths_nm", "exposure_ms", "pulse_energy")
#: What holds for any array of the scan's own type that is saved beside it.
_LAYOUT_KEYS = ("variable", "axes", "pixel_mm", "grid")
_INSTRUMENT_KEYS = attrs.fields_dict(Metadata).keys() - set(_LAYOUT_KEYS)


@attrs.frozen(kw_only=True, eq=False)
class OpenCase:
    case: Case
    files: Files
    #: By name: `data`, and the companions that are not label files.
    scans: dict[str, OpenScan]
    #: The type of `data` and of each companion.
    types: dict[str, type]
    #: The companions whose bands have nothing to do with the scan's.
    own_bands: frozenset[str]
    notes: tuple[str, ...]
    _digests: dict[str, str] = attrs.field(factory=dict, init=False)

    @classmethod
    def open(
        cls, case: Case, settings: DataSettings, wanted: Mapping[str, Sequence[type]], files: Files
    ) -> Self:
        """`wanted` gives the types that each companion may have. Other companions stay shut."""
        companions = {**settings.files, **case.companions}
        types = {name: tuple(kinds) for name, kinds in wanted.items()}

        def opened() -> Any:
            own = attrs.evolve(
                case, companions={n: one for n, one in companions.items() if n in types}
            )
            return cls._open(own, settings, types, files)

        key = case.id, case.provenance, *types.items()
        # Data in memory, as in live use, are not met again.
        found: Self = files.cases.get((*key, settings.key), opened) if case.provenance else opened()
        return found

    @classmethod
    def _open(
        cls, case: Case, settings: DataSettings, wanted: Mapping[str, Sequence[type]], files: Files
    ) -> Self:
        known = {n: each for n, each in registered().items() if n in wanted} if wanted else {}
        settings = attrs.evolve(settings, given=settings.given.under(case.metadata))
        settings = settings.claimed_by(known[name] for name in known if name in case.companions)
        with collecting_notes() as notes:
            scan = _open_scan(case.data, settings.given, settings.defaults, None, files)
            inside = {
                name: partial(_inside, case.data, scan.given, name)
                for name in scan.scan.companions
                if name in wanted
            }
            case = attrs.evolve(case, companions={**inside, **case.companions})
            # Their values are opened again when needed, so that a header is light to keep.
            scan = attrs.evolve(scan, scan=attrs.evolve(scan.scan, companions={}))
            scans, types = {"data": scan}, dict[str, type](data=scan.type)
            for name, origin in case.companions.items():
                if marked := _label_type(wanted[name]):
                    types[name] = marked
                    continue
                if isinstance(origin, Regions | tuple):
                    raise InputError(f"Its {name} must be a scan, and not a list of regions.")
                if Features in wanted[name] and isinstance(origin, Path):
                    origin = read_features(origin)
                keys = _inherited(settings, known.get(name), scan.type in wanted[name])
                own = keys[0].under(settings.companions.get(name, Metadata()))
                scans[name] = _assuming(
                    _open_scan(origin, own, keys[1], scan, files), known.get(name)
                )
                types[name] = scans[name].type
            for each in scans.values():
                each.check()
        return cls(
            case=case,
            files=files,
            scans=scans,
            types=types,
            own_bands=frozenset(name for name, each in known.items() if not each.shares_bands),
            notes=tuple(notes),
        )

    @property
    def scan(self) -> OpenScan:
        return self.scans["data"]

    def marks(self, name: str = "truth") -> Regions | None:
        """The case's `truth`, or a companion that is a label file, as it lies on the scan."""
        return self.files.marks(self.case, name, self.scan)

    def hashes(self, name: str = "data") -> list[str]:
        """The SHA-256 of each file that a scan is read from, or of values in memory."""
        opened = self.scans[name]
        if opened.type is Features:
            return [digest(opened.scan.values)]
        origin = self.case.data if name == "data" else self.case.companions[name]
        if isinstance(origin, Data):
            return [self._digests.get(name) or self._digests.setdefault(name, origin.digest())]
        with reading(opened.name):
            return [self.files.hash(path) for path in opened.scan.files]

    @cached_property
    def keys(self) -> dict[str, str]:
        """For each file, a key for its bytes and for all that is said about them."""
        case, keys = self.case, {}
        for name in ("data", "truth", *case.companions):
            if opened := self.scans.get(name):
                hashes, scan = self.hashes(name), opened.scan
                made_by = "" if hashes else f"{case.provenance}/{name}"
                stated = opened.metadata.without_selection(), opened.layout, scan.feature_names
                keys[name] = digest(hashes, made_by, _reader_key(scan.metadata.reader), stated)
            elif marked := self.marks(name):
                keys[name] = digest(attrs.evolve(marked, name=""))
        return keys

    def shares_bands(self, name: str) -> bool:
        """Whether what is read of it depends on the choice of the scan's bands."""
        if name == "data":
            return True
        opened, scan = self.scans.get(name), self.scan
        if opened is None or name in self.own_bands or opened.shape[1] == 1:
            return False
        stated = opened.wavelengths_nm is not None and scan.wavelengths_nm is not None
        return stated or opened.shape[1] == scan.shape[1]

    def read(self, name: str, block: Block, bands: Sequence[int]) -> ChannelData | Image:
        """A block of the scan's `bands`, or what goes with that of a companion."""
        opened, scan = self.scans[name], self.scan
        if opened is not scan:
            alike = np.delete(np.equal(opened.shape, scan.shape), 1)
            parts = zip((block.frames, block.z, block.x), alike, strict=True)
            frames, z, x = (part if same else slice(None) for part, same in parts)
            block = Block(frames=frames, z=z, x=x)
            if not self.shares_bands(name):
                bands = opened.find_bands(None)
            elif opened.wavelengths_nm is not None and scan.wavelengths_nm is not None:
                bands = opened.find_bands(scan.wavelengths_nm[list(bands)])
        self.files.require_unchanged(opened.scan.files)
        try:
            return opened.read(block, bands, mapped=True)  # A caller's own map is not copied.
        finally:
            self.files.require_unchanged(opened.scan.files)


def _inside(origin: ScanLike, given: Metadata, name: str) -> Scan:
    """A companion that lies in the scan's own file."""
    with collecting_notes():  # They were made when the scan was opened.
        return open_scan(origin, given).companions[name]


def _label_type(types: Sequence[type]) -> type | None:
    return None if Image in types else next((t for t in types if t in (Mask, Labels)), None)


def _reader_key(name: str | None) -> str | None:
    if name is None:
        return None
    entry = registry.find(name, "reader")
    return entry.version + sources.source_digest(entry.load().__module__)


def _inherited(
    settings: DataSettings, companion: Companion | None, like_scan: bool
) -> tuple[Metadata, Metadata]:
    """The scan's given and default keys that hold for a companion too.

    One that a plugin has registered comes from the scan's instrument. Of any other, such as a map
    of fluence, we only know that it was saved like the scan, if it is of the same type.
    """
    if companion is None:
        unshared = _INSTRUMENT_KEYS if like_scan else attrs.fields_dict(Metadata).keys()
    else:
        unshared = {"times_s", "y_mm", *(() if companion.shares_bands else _OPTICAL_KEYS)}
    return settings.given.without(*unshared), settings.defaults.without(*unshared)


def _open_scan(
    origin: ScanLike, given: Metadata, defaults: Metadata, of: OpenScan | None, files: Files
) -> OpenScan:
    files.require_unchanged([origin] if isinstance(origin, Path) and origin.is_file() else [])
    try:
        opened = OpenScan.open(origin, given, defaults, companion_of=of)
    except InputError:
        if of is None or defaults.under(given).variable is None:
            raise
        # The scan's variable need not be the name of a companion's only array.
        given, defaults = given.without("variable"), defaults.without("variable")
        opened = OpenScan.open(origin, given, defaults, companion_of=of)
    if isinstance(origin, Data):
        return opened
    files.require_unchanged(opened.scan.files)
    keys = defaults.under(given)
    values = files.kept_open(opened.scan.values, lambda: open_scan(origin, keys).values)
    return attrs.evolve(opened, scan=attrs.evolve(opened.scan, values=values))


def _assuming(opened: OpenScan, companion: Companion | None) -> OpenScan:
    """With what its registration assumes, of the keys that its type has."""
    stated = opened.metadata.stated().keys()
    own = set(attrs.fields_dict(opened.type)).difference(stated, *(r for r in RIVALS if r & stated))
    if companion is None or not (keys := sorted(own & companion.assumes.keys())):
        return opened
    for key in keys:
        note(
            f"The {companion.name}'s {key} is not stated, so {companion.assumes[key]} was assumed."
        )
    assumed = {key: companion.assumes[key] for key in keys}
    return attrs.evolve(opened, metadata=attrs.evolve(opened.metadata, **assumed))
