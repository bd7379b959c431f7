"""What one worker remembers during a run, within fixed bounds."""

from typing import Self

import attrs

from pacore.base.recent import Recent
from pacore.engine.disk import Disk
from pacore.reading.files import Files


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
    #: The plugins that have been called once, and so are compiled and imported.
    warm: set[type] = attrs.field(factory=set)

    @classmethod
    def for_run(cls, disk: Disk, memory_bytes: int) -> Self:
        values = Recent(memory_bytes)
        return cls(disk, announces=True, files=Files(labels=values), values=values)
