"""Traces that an oscilloscope has exported as CSV."""

import re
from pathlib import Path

import attrs
import numpy as np

from pacore import Array, InputError, Metadata, Reader, Scan, read_columns
from pacore_plugins.readers import choice, units

_TIME_NAMES = ("time", "t")
_VOLTS_IN = {"v": 1, "mv": 1e-3, "uv": 1e-6, "µv": 1e-6, "μv": 1e-6}


@attrs.frozen(kw_only=True)
class Oscilloscope(Reader):
    """One trace in an oscilloscope's CSV: a column of times, and a column for each channel.

    The times give the sampling rate, and the trigger is time 0. `variable` names the channel where
    there are several. Millivolts become volts.
    """

    def accepts(self, path: Path) -> bool:
        if path.suffix.lower() not in (".csv", ".tsv", ".txt") or not path.is_file():
            return False
        above, _ = read_columns(path)
        # With a stray row under its header too, so that the error can name that row.
        headings = _Headings.of(above) or _Headings.beside(above) or _Headings.of(above[:-1])
        return headings is not None and "file" not in map(str.lower, headings.names)  # A manifest.

    def __call__(self, path: Path, given: Metadata) -> Scan:
        above, numbers = read_columns(path)
        if (headings := _Headings.of(above) or _Headings.beside(above)) is None:
            row = ", ".join(above[-1]) if above else ""
            raise InputError(
                f"the row above its numbers, {row!r:.60}, does not start with a time such as "
                "`time (s)`. Mend or delete that row."
            )
        if min((columns := numbers()).shape) < 2:
            raise InputError("has no column of samples beside its times. Export it again.")
        times_s = headings.start_s + headings.unit_s * columns[:, 0]
        names = [*headings.names[1 : columns.shape[1]]]
        name = choice.named(names, given.variable, "channel")
        place = 1 + names.index(name)
        trace = columns[:, place] * _VOLTS_IN.get(headings.units[place].lower(), 1)
        metadata = Metadata(
            variable=name,
            axes=("time",),
            sampling_rate_hz=_rate_hz(times_s),
            start_time_s=float(times_s[0]),
        )
        return Scan(values=trace, metadata=metadata)


@attrs.frozen(kw_only=True)
class _Headings:
    names: list[str]
    units: list[str]
    #: What turns the first column into seconds after the trigger.
    unit_s: float
    start_s: float = 0

    @classmethod
    def of(cls, above: list[list[str]]) -> "_Headings | None":
        """From the last row above the numbers, or the last two if that one holds the units."""
        if not above or len(above[-1]) < 2:
            return None
        last, before = above[-1], above[-2] if len(above) > 1 else []
        bare = [cell.strip("()[]") for cell in last]
        # Rigol's first column counts the samples, whose clock stands beside the units.
        clock = dict(zip(map(str.lower, before), last, strict=False))
        if {"start", "increment"} <= clock.keys():
            try:
                start_s, step_s = float(clock["start"]), float(clock["increment"])
            except ValueError:
                raise InputError("its Start or Increment is no number. Export it again.") from None
            return cls(names=before[: len(bare)], units=bare, unit_s=step_s, start_s=start_s)
        if unit_s := units.seconds(1, bare[0]):
            return cls(
                names=before if len(before) == len(last) else last, units=bare, unit_s=unit_s
            )
        names, stated = zip(*map(_name_and_unit, last), strict=True)
        unit_s = units.seconds(1, stated[0] or ("s" if names[0].lower() in _TIME_NAMES else ""))
        return cls(names=list(names), units=list(stated), unit_s=unit_s) if unit_s else None

    @classmethod
    def beside(cls, rows: list[list[str]]) -> "_Headings | None":
        """Many Tektronix models write no headings, and their settings left of the numbers."""
        settings = {row[0]: row[1] for row in rows if len(row) > 1}
        unit_s = units.seconds(1, settings.get("Horizontal Units", "s"))
        if not (unit_s and "Sample Interval" in settings and {len(row) for row in rows} == {3}):
            return None
        name, unit = settings.get("Source", "CH1"), settings.get("Vertical Units", "")
        return cls(names=["time", name], units=["", unit], unit_s=unit_s)


def _name_and_unit(heading: str) -> tuple[str, str]:
    if found := re.fullmatch(r"(.*?)\s*[(\[（](.+)[)\]）]", heading):
        return found[1], found[2]
    name, _, unit = heading.replace("_", " ").rpartition(" ")
    is_unit = units.seconds(1, unit) or unit.lower() in _VOLTS_IN
    return (name.removesuffix(" in"), unit) if is_unit else (heading, "")


def _rate_hz(times_s: Array) -> float:
    """Times are printed with few digits, so each may lie up to half a step from its place."""
    step_s = (times_s[-1] - times_s[0]) / (len(times_s) - 1)
    astray = ~(np.abs(times_s - times_s[0] - step_s * np.arange(len(times_s))) < 0.45 * step_s)
    if astray.any():
        raise InputError(
            f"its times do not rise evenly, from sample {astray.argmax() + 1} on. Export one whole "
            "record, with enough digits."
        )
    return float(f"{1 / step_s:.9g}")
