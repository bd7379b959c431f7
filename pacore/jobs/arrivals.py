"""Tells when a scan in a folder is new or has changed, and all of its files have come to rest."""

import math
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import attrs

from pacore.base.errors import InputError, caught
from pacore.base.notes import collecting_notes
from pacore.data.scan import Metadata
from pacore.output.growing import read_log
from pacore.reading.files import stamp
from pacore.reading.opening import open_scan, readable_suffixes

#: By the name of each file or subfolder that a scan is made of.
Stamps: TypeAlias = Mapping[str, tuple[int, ...]]

_REST_S = 0.3


@attrs.define
class Arrivals:
    folder: Path
    _keys: Metadata
    #: Files and folders that are no scans, such as a shared white reference or the results.
    _ignored: Collection[Path]
    #: Each name's stamp at the last look, and for those yet to be dealt with, when it changed.
    _stamps: dict[str, tuple[int, ...]] = attrs.field(factory=dict)
    _changed_s: dict[str, float] = attrs.field(factory=dict)
    #: The scan that each name belongs to, as the data do to their header.
    _owners: dict[str, str] = attrs.field(factory=dict)
    #: Scans that would not open. They cannot say which files they are waiting for.
    _unopened: dict[str, None] = attrs.field(factory=dict)
    _suffixes: set[str] = attrs.field(factory=readable_suffixes)

    def remember(self, scan: str, stamps: Stamps) -> None:
        """This version of a scan has been dealt with."""
        self._stamps |= stamps
        self._owners |= dict.fromkeys(stamps, scan)

    def look(self, again: Iterable[str] = ()) -> list[str]:
        """The names that have changed and then come to rest, oldest first, and those `again`."""
        try:
            names = self._followed(path.name for path in self.folder.iterdir())
        except OSError:  # A network drive is away for a moment.
            return []
        now_s = time.monotonic()
        for name in self._stamps.keys() - names:
            for each in (self._stamps, self._changed_s, self._owners, self._unopened):
                each.pop(name, None)
        for name in names:
            if (now := _stamp(self.folder / name)) and now != self._stamps.get(name):
                self._stamps[name], self._changed_s[name] = now, now_s
        for name in self._stamps.keys() & again:
            self._changed_s.setdefault(name, -math.inf)
        rested = (name for name, then_s in self._changed_s.items() if now_s - then_s >= _REST_S)
        return sorted(rested, key=lambda name: (self._stamps[name][1], name))

    def scans(self, rested: list[str]) -> Iterator[tuple[str, Stamps]]:
        """The scans that those names are part of, each with all of its files at rest."""
        waiting = list(self._unopened)
        resting, loose = set(rested), []
        for name in (name for name in rested if self._changed_s.pop(name, None) is not None):
            scan = owner if (owner := self._owners.get(name)) in self._stamps else name
            if scan.lower().endswith(tuple(self._suffixes)) or (self.folder / scan).is_dir():
                yield from self._if_at_rest(scan, resting)
            else:
                loose.append(name)
        if any(name not in self._owners for name in loose):
            for scan in (scan for scan in waiting if scan in self._unopened):
                yield from self._if_at_rest(scan, resting)

    def _if_at_rest(self, scan: str, resting: set[str]) -> Iterator[tuple[str, Stamps]]:
        names, self._unopened[scan] = {scan}, None
        with caught(), collecting_notes():  # Its failure is found again when it is analysed.
            names |= self._followed(self._names(open_scan(self.folder / scan, self._keys).files))
            for name in names:
                self._owners[name] = scan
                self._unopened.pop(name, None)
        stamps = {name: self._stamps.get(name, ()) for name in sorted(names)}
        # A file that is still being written brings its scan back here once it rests.
        if still_there(self.folder, stamps) and (names & self._changed_s.keys()) <= resting:
            for name in names:
                self._changed_s.pop(name, None)
            yield scan, stamps

    def _followed(self, names: Iterable[str]) -> set[str]:
        """Without hidden and temporary files."""
        return {name for name in names if name[0] not in ".~"} - set(self._names(self._ignored))

    def _names(self, paths: Iterable[Path]) -> Iterator[str]:
        """The entries of the folder that these paths lie in."""
        for path in paths:
            for form in (Path.absolute, Path.resolve):  # A link may lead out of it, or into it.
                with suppress(ValueError, IndexError):
                    yield form(path).relative_to(form(self.folder)).parts[0]


def still_there(folder: str | Path, stamps: Stamps) -> bool:
    return all(_stamp(Path(folder, name)) == then for name, then in stamps.items())


def require_scans_remain(out: Path) -> None:
    """Refuse to replace a watch's results, if they are all that is left of some scan."""
    for each in read_log(out)[1]:
        if not still_there(each.folder, each.stamps):
            raise InputError(
                f"{out}: holds a watch's results for scans that have since been saved over or "
                f"removed, such as {each.id}. Only a watch with the same model and settings can "
                "add to them. Move that folder, or choose another --out."
            )


def _stamp(path: Path) -> tuple[int, ...]:
    """Of a subfolder: its files' sizes added up, their latest time, and what else tells them."""
    if not path.is_dir():
        return stamp(path) or ()
    inside = sorted(filter(None, map(stamp, [path, *path.rglob("*")])))
    if not inside:
        return ()
    return sum(each[0] for each in inside), max(each[1] for each in inside), hash(tuple(inside))
