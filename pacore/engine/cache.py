"""What one worker remembers during a run, within fixed bounds."""

from typing import Self

import attrs

from pacore.base.recent import Recent
from pacore.data.tables import Features
from pacore.engine.disk import Disk
from pacore.engine.history import Computed
from pacore.reading.files import Files

_DRAWN_BYTES = 8_000_000


@attrs.define
class Cache:
    """Without a `disk` nothing is keyed or hashed, which suits live use."""

    disk: Disk | None = None
    #: Whether steps call their hooks.
    announces: bool = False
    files: Files = attrs.field(factory=Files)
    #: Wirings and fitted pipelines, by their number.
    plans: Recent = attrs.field(factory=lambda: Recent(1000))
    #: Decoded pictures, masks and feature rows, which every fit and every fold asks for again.
    values: Recent = attrs.field(factory=lambda: Recent(0))
    #: Outlines as pictures, which they ask for too.
    drawn: Recent = attrs.field(factory=lambda: Recent(0))
    #: The plugins that have been called once, and so are compiled and imported.
    warm: set[type] = attrs.field(factory=set)

    @classmethod
    def for_run(cls, disk: Disk, memory_bytes: int) -> Self:
        values = Recent(memory_bytes)
        files, drawn = Files(labels=values), Recent(_DRAWN_BYTES)
        return cls(disk, announces=True, files=files, values=values, drawn=drawn)

    def end_setting(self) -> None:
        """Let go of the pixels' features that a benchmark's last setting did not use.

        They are large, and only neighbours in a sweep share them.
        """
        self.values.drop_unused(_is_of_pixels)


def _is_of_pixels(kept: object) -> bool:
    value = kept.value if isinstance(kept, Computed) else None
    return isinstance(value, Features) and value.rows.shape is not None
