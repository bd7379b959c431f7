"""The text of an ENVI header.

Spectral Python's parser is not used. It refuses a byte order mark and text from Windows in another
encoding than the locale's, and loses a list that starts on the line after its key.
"""

import math
import re
from typing import Self

import attrs
import numpy as np

from pacore import Array, InputError

_MEND = "Mend the header in a text editor, or export the cube again."
_LAYOUT_KEYS = ("samples", "lines", "bands", "data type", "interleave", "byte order")


@attrs.frozen
class Header:
    """Each key, in lower case, with its text. Keys with an empty value are left out."""

    entries: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> Self:
        stripped = (line.strip() for line in text.lstrip("\ufeff").splitlines())
        lines = (line for line in stripped if line and not line.startswith(";"))
        if not next(lines, "").upper().startswith("ENVI"):
            raise InputError(
                "the header does not start with ENVI. Check that it is the right file."
            )
        entries: dict[str, str] = {}
        for line in lines:
            key, _, value = (part.strip() for part in line.partition("="))
            key = re.sub(r"[\s_]+", " ", key.lower())
            if line.startswith("{") or value.startswith("{"):
                if line.startswith("{"):  # The list of the key on the line before.
                    key, value = next(reversed(entries), ""), line
                parts = [value[1:]]
                while "}" not in parts[-1]:
                    if (following := next(lines, None)) is None:
                        raise InputError(f"the header is cut off: {key} has no closing }}. {_MEND}")
                    parts.append(following)
                value = "\n".join(parts).partition("}")[0].strip()
            if key in _LAYOUT_KEYS and entries.get(key, value).lower() != value.lower():
                raise InputError(f"the header gives {key} twice, with different values. {_MEND}")
            entries[key] = value
        return cls({key: value for key, value in entries.items() if value})

    def text(self, key: str, default: str | None = None) -> str:
        if (value := self.entries.get(key, default)) is None:
            raise InputError(f"the header has no line `{key} = ...`. {_MEND}")
        return value

    def items(self, key: str) -> list[str]:
        text = self.text(key, "").strip(", \n")
        return [item.strip() for item in text.split(",")] if text else []

    def numbers(self, key: str) -> Array | None:
        words = self.text(key, "").replace(",", " ").split()
        return np.array([self._parsed(key, word) for word in words]) if words else None

    def per_band(self, key: str) -> Array | None:
        """A finite number for each band. A single one serves them all."""
        values, bands = self.numbers(key), self.count("bands")
        if values is None:
            return None
        if len(values) not in (1, bands) or not np.isfinite(values).all():
            raise self.mistake(key, f"a number for each of its {bands} bands")
        return np.broadcast_to(values, bands)

    def number(self, key: str) -> float | None:
        return self._parsed(key, self.entries[key]) if key in self.entries else None

    def count(self, key: str, default: int | None = None) -> int:
        """A whole number, not below 0."""
        text = self.text(key, None if default is None else str(default))
        value = self._parsed(key, text)
        if not (math.isfinite(value) and value >= 0 and value.is_integer()):
            raise self.mistake(key, "a whole number")
        return int(value)

    def mistake(self, key: str, expected: str) -> InputError:
        return InputError(
            f"the header's {key} is {self.text(key)[:40]!r}, expected {expected}. {_MEND}"
        )

    def _parsed(self, key: str, text: str) -> float:
        try:
            return float(text)
        except ValueError:
            raise InputError(
                f"the header's {key} holds {text[:40]!r}, expected a number such as 0.5. {_MEND}"
            ) from None
