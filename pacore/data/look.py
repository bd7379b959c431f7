"""How a map or an image is drawn, where its own kind is not to decide."""

from typing import TYPE_CHECKING, Any, TypeAlias

from pacore.base.errors import InputError, suggest

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

#: The ends of a colour scale.
Ends: TypeAlias = tuple[float, float]

#: The custom of the field for saturation. Its middle is as strong as its ends, so it can be dimmed.
_OWN_MAPS = {"blue-red": ("#1f4fff", "#c040d8", "#ff2a1a")}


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
