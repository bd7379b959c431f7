"""Pictures of the data types, in the report's style. Plugins use them for their own figures."""

from pacore.data.plots import (
    COLOURS,
    NONE_COLOUR,
    WRONG_COLOUR,
    class_colours,
    colour_bar,
    decibels,
    figure,
    legend_beside,
    pseudo_colour,
    show,
    show_estimates,
    show_image,
    show_labels,
    spread,
    style,
)

__all__ = [
    "COLOURS",
    "NONE_COLOUR",
    "WRONG_COLOUR",
    "class_colours",
    "colour_bar",
    "decibels",
    "figure",
    "legend_beside",
    "pseudo_colour",
    "show",
    "show_estimates",
    "show_image",
    "show_labels",
    "spread",
    "style",
]
