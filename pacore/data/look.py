"""How a map or an image is drawn, where its own kind is not to decide."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs

from pacore.base.checks import Array
from pacore.base.errors import InputError, suggest
from pacore.data.image import Image
from pacore.data.tables import Labels

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

RANGE_DB = 40
#: The ends of a colour scale.
Ends: TypeAlias = tuple[float, float]

#: The custom of the field for saturation. Its middle is as strong as its ends, so it can be dimmed.
_OWN_MAPS = {"blue-red": ("#1f4fff", "#c040d8", "#ff2a1a")}


@attrs.frozen(kw_only=True, eq=False)
class Look:
    """How a picture is drawn, and what is drawn with it."""

    range_db: float = RANGE_DB
    #: The name of a colour map, and the ends of its scale.
    colours: str | None = None
    span: Ends | None = None
    #: An image of the same scene, in grey underneath.
    backdrop: Image | None = None
    #: The true classes on a table's own rows, by which its wrong pixels are marked.
    truth: Labels | None = None
    #: The pixels `[z, x]` of each region, and of each true class.
    regions: Sequence[tuple[str, Array]] = ()
    true_regions: Sequence[tuple[str, Array]] = ()
    axes: bool = True


def colour_map(name: str) -> "Colormap":
    """One of matplotlib's, or `blue-red`."""
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap

    if name in _OWN_MAPS:
        return LinearSegmentedColormap.from_list(name, _OWN_MAPS[name])
    if name not in colormaps:
        raise InputError(f"colour_map is {name!r}. {suggest(name, [*_OWN_MAPS, *colormaps])}")
    return colormaps[name]


def _each(stated: Any) -> list[Any]:
    return [] if stated is None else list(stated.values()) if isinstance(stated, dict) else [stated]


def known_colours(_owner: Any, _field: Any, stated: Any) -> None:
    for name in _each(stated):
        colour_map(name)


def rising_ends(_owner: Any, _field: Any, stated: Any) -> None:
    for low, high in _each(stated):
        if not low < high:
            raise InputError(f"range is {[low, high]}. Put the lower end first.")
