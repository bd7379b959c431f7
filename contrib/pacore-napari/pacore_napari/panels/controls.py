"""A control for any plugin's parameter, from its type, its range and its help."""

from collections.abc import Callable
from typing import Any, Literal, get_args, get_origin

import attrs
import numpy as np
import tomlkit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QCheckBox, QComboBox, QLineEdit, QSlider

from pacore import InputError
from pacore_napari import widgets
from pacore_napari.recipe import as_toml

_STEPS = 500


@attrs.frozen
class Control:
    widget: Any
    #: Its value. None leaves the parameter out, for the plugin's default.
    get: Callable[[], Any]
    text: Any = None
    slider: Any = None


def control(
    name: str,
    kind: Any,
    value: Any,
    ends: tuple[float, float] | None,
    changed: Callable[[], object],
) -> Control:
    if kind is bool:
        box = QCheckBox(checked=value)
        box.clicked.connect(lambda: changed())
        return Control(box, box.isChecked)
    if get_origin(kind) is Literal:
        choices, menu = get_args(kind), QComboBox()
        menu.addItems(map(str, choices))
        menu.setCurrentIndex(choices.index(value))
        menu.currentIndexChanged.connect(lambda: changed())
        return Control(menu, lambda: choices[menu.currentIndex()])
    text = QLineEdit(_written(value), placeholderText="automatic")
    text.editingFinished.connect(changed)
    kinds = {kind, *get_args(kind)} if get_origin(kind) not in (tuple, dict) else set()
    if not (ends and np.isfinite(ends).all() and kinds & {int, float}):
        return Control(text, lambda: _read(name, text.text()), text)
    marks = _marks(*ends, whole=float not in kinds)
    slider = QSlider(Qt.Orientation.Horizontal, maximum=len(marks) - 1)

    def follow() -> None:
        """The slider goes where the text says."""
        try:
            place = int(np.abs(marks - float(text.text())).argmin())
        except ValueError:
            place = 0
        slider.blockSignals(True)
        slider.setValue(place)
        slider.blockSignals(False)

    def slide(place: int) -> None:
        text.setText(_written(marks[place].item()))
        changed()

    follow()
    text.setFixedWidth(76)
    text.editingFinished.connect(follow)
    slider.valueChanged.connect(slide)
    return Control(widgets.row(slider, text), lambda: _read(name, text.text()), text, slider)


def _marks(low: float, high: float, *, whole: bool) -> Any:
    """Round values for a slider. They crowd towards zero where the range spans decades."""
    if (low <= 0 and high - low <= 2 * _STEPS) or high <= 10 * low or low < 0:
        step = 10.0 ** np.ceil(np.log10((high - low or 1) / _STEPS))
        marks = np.round(np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step, 12)
    else:
        spread = np.geomspace(low or (1 if whole else high * 1e-6), high, _STEPS)
        marks = np.clip([low, *(float(f"{each:.2g}") for each in spread)], low, high)
    return np.unique(np.rint(marks).astype(int) if whole else marks)


def _written(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    if value is None or isinstance(value, str):
        return value or ""
    return as_toml(value)


def _read(name: str, text: str) -> Any:
    """As on the command line: what is not TOML is plain text."""
    if not text.strip():
        return None
    try:
        return tomlkit.loads(f"value = {text}").unwrap()["value"]
    except ValueError:
        if text.lstrip().startswith(("[", "{")):
            raise InputError(f"{name} is {text!r}, which is not closed or lacks quotes.") from None
        return text.strip()
