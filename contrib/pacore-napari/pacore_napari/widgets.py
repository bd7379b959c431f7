"""Small parts that the panels share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QPixmap
from qtpy.QtWidgets import (
    QFileDialog,
    QHBoxLayout,
    QLabel,
    QListWidgetItem,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from pacore_napari.session import Session


def label(text: str = "") -> Any:
    """Its text is never taken for HTML, since it may hold a user's names."""
    made = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    return made


def button(session: Session, text: str, action: Callable[[], object], tip: str = "") -> Any:
    made = QPushButton(text, toolTip=tip)
    made.clicked.connect(lambda: session.work.attempt(action))
    return made


def row(*parts: Any) -> Any:
    return _laid_out(QHBoxLayout, parts, 0)


def column(*parts: Any, margin: int = 0) -> Any:
    """None stands for the space that is left."""
    return _laid_out(QVBoxLayout, parts, margin)


def _laid_out(kind: Any, parts: tuple[Any, ...], margin: int) -> Any:
    layout = kind(made := QWidget())
    layout.setContentsMargins(*[margin] * 4)
    for part in parts:
        if part is None:
            layout.addStretch()
        else:
            layout.addWidget(part)
    return made


def list_colours(listing: Any, colours: dict[str, str]) -> None:
    listing.clear()
    for name, colour in colours.items():
        (swatch := QPixmap(14, 14)).fill(QColor(colour))
        (icon := QIcon(swatch)).addPixmap(swatch, QIcon.Mode.Selected)
        listing.addItem(QListWidgetItem(icon, name))


def file_to_open(title: str, kinds: str) -> Path | None:
    name, _ = QFileDialog.getOpenFileName(None, title, "", kinds)
    return Path(name) if name else None


def file_to_save(title: str, suggested: str) -> Path | None:
    name, _ = QFileDialog.getSaveFileName(None, title, suggested, f"*{Path(suggested).suffix}")
    return Path(name) if name else None


def folder(title: str) -> Path | None:
    name = QFileDialog.getExistingDirectory(None, title)
    return Path(name) if name else None
