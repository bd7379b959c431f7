"""What the user says about the scans and their companions, in `[data]`."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import attrs

from pacore.base.errors import located
from pacore.base.parameters import build, convert, parameters
from pacore.base.state import digest
from pacore.data.scan import Metadata
from pacore.plugin.companions import Companion
from pacore.reading.keys import metadata_from


@attrs.frozen(kw_only=True)
class TableColumns:
    """Which columns of a table of features are which. A number counts columns from 1."""

    label_column: str | int | None = None
    value_column: str | int | None = None
    feature_columns: tuple[str | float, ...] | None = None


@attrs.frozen(kw_only=True, eq=False)
class DataSettings:
    """The keys of `[data]` that describe the scans."""

    #: These override the files.
    given: Metadata = attrs.field(factory=Metadata)
    #: These only fill in what a file leaves out.
    defaults: Metadata = attrs.field(factory=Metadata)
    #: The keys that replaced what a file said. A saved model goes on overriding those.
    overriding: tuple[str, ...] = ()
    #: From `[data.NAME]`: keys for one companion alone.
    companions: dict[str, Metadata] = attrs.field(factory=dict)
    #: From `NAME = "file"`: a companion for the cases without their own. No model keeps them.
    files: dict[str, Path] = attrs.field(factory=dict)
    columns: TableColumns = attrs.field(factory=TableColumns)

    @classmethod
    def parse(cls, table: Mapping[str, Any], companion_names: Collection[str]) -> Self:
        keys, companions, files = dict(table), {}, {}
        for name in sorted(keys.keys() & companion_names):
            stated = convert(name, keys.pop(name), Path | dict[str, Any])
            own = {"file": stated} if isinstance(stated, Path) else stated
            with located(name):
                if "file" in own:
                    files[name] = convert("file", own.pop("file"), Path)
                if own:
                    companions[name] = metadata_from(own)
        columns = {key: keys.pop(key) for key in keys.keys() & parameters(TableColumns)}
        return cls(
            given=metadata_from(keys),
            companions=companions,
            files=files,
            columns=build(TableColumns, columns),
        )

    def claimed_by(self, companions: Iterable[Companion]) -> Self:
        """With the keys that can only be meant for one of these companions handed over to it."""
        settings = self
        for companion in (each for each in companions if each.claims):
            stated = settings.defaults.under(settings.given)
            claimed = Metadata(**{key: getattr(stated, key) for key in companion.claims})
            own = claimed.under(settings.companions.get(companion.name, Metadata()))
            settings = attrs.evolve(
                settings,
                given=settings.given.without(*companion.claims),
                defaults=settings.defaults.without(*companion.claims),
                companions=settings.companions | {companion.name: own},
            )
        return settings

    @cached_property
    def key(self) -> str:
        """Leaves out the choice of bands, so that a sweep over wavelengths shares its work."""
        return digest(self.given.without_selection(), self.defaults, self.companions, self.files)
