"""How a value introduces itself: in one line, and as HTML in a notebook."""

import base64
from pathlib import Path
from typing import Any

import numpy as np

from pacore.base.arguments import explaining

_MOST_LISTED = 6
_LONGEST_NAME = 30


class Shown:
    """A base for the attrs classes that users meet. It also checks their arguments."""

    __slots__ = ()

    @classmethod
    def __attrs_init_subclass__(cls) -> None:
        explaining(cls)
        cls.__repr__ = Shown.__repr__  # type: ignore[method-assign]  # attrs prints every field.

    def _facts(self) -> dict[str, str | None]:
        """Short texts that can be read without their headings. Empty ones are left out."""
        raise NotImplementedError

    def _picture(self) -> bytes | None:
        """A small PNG."""
        return None

    def __repr__(self) -> str:
        line = "; ".join(filter(None, self._facts().values()))
        return f"<{type(self).__name__}: {' '.join(line.split())}>"

    def _repr_html_(self) -> str:
        import jinja2

        source = Path(__file__).with_name("shown.html.jinja").read_text("utf-8")
        picture = self._picture()
        template: jinja2.Template = jinja2.Template(source, autoescape=True)
        return template.render(
            name=type(self).__name__,
            facts={heading: text for heading, text in self._facts().items() if text},
            png=picture and base64.b64encode(picture).decode(),
        )


def counted(sizes: dict[str, int]) -> str:
    """Such as `1 frame, 128 elements`."""
    nouns = {"time": "sample", "z": "row", "x": "column"}
    return ", ".join(f"{n:,} {nouns.get(axis, axis)}{'s' * (n != 1)}" for axis, n in sizes.items())


def span(name: str, values: Any, unit: str) -> str | None:
    """Such as `x -19 to 19 mm`."""
    if values is None or not np.size(values):
        return None
    ends = dict.fromkeys(f"{end:.4g}" for end in (np.min(values), np.max(values)))
    return f"{name} {' to '.join(ends)} {unit}".strip()


def listed(names: Any) -> str:
    short = [n if len(n) <= _LONGEST_NAME else f"{n[:_LONGEST_NAME]}..." for n in map(str, names)]
    return ", ".join(short if len(short) <= _MOST_LISTED else [*short[:2], "...", short[-1]])
