"""The panel beside napari's picture, and the ways in which napari reaches it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import napari
import tomlkit
from qtpy.QtCore import Qt
from qtpy.QtGui import QKeySequence, QShortcut
from qtpy.QtWidgets import QComboBox, QFileDialog, QLineEdit, QProgressBar, QSizePolicy, QTabWidget

from pacore import InputError
from pacore_napari import widgets
from pacore_napari.panels.live import Live
from pacore_napari.panels.look import Look
from pacore_napari.panels.mark import Mark
from pacore_napari.panels.teach import Teach
from pacore_napari.panels.tune import Tune
from pacore_napari.recipe import as_toml
from pacore_napari.session import Session
from pacore_napari.widgets import button, column, row

_PLUGIN, _PANEL = "pacore-napari", "Look, mark, teach, tune"
_ERROR = "color: #ff8a80; font-weight: bold"
_WELCOME = "Open a scan, a manifest or a folder of results, or drop one on the picture."
_windows: dict[int, "Window"] = {}


class Window:
    """There is one for each viewer."""

    def __init__(self, viewer: Any) -> None:
        self.session = session = Session(viewer)
        self._asked: Sequence[Path] = ()
        self.cases = QComboBox(toolTip="The cases that are open", minimumContentsLength=10)
        self.cases.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.keys = QLineEdit(placeholderText="What the file does not say, such as: pixel_mm = 0.1")
        self.keys.setToolTip(
            "Keys of [data], with commas between them. Enter opens the file again."
        )
        self.message, self.progress = widgets.label(_WELCOME), QProgressBar(visible=False)
        self.look, self.mark, self.teach = Look(session), Mark(session), Teach(session)
        self.tune, self.live = Tune(session), Live(session, self._typed_keys)
        self.tabs = QTabWidget()
        for panel in (self.look, self.mark, self.teach, self.tune, self.live):
            self.tabs.addTab(panel.widget, type(panel).__name__)
        self.widget = column(
            row(
                button(session, "Open files…", self._choose_files),
                button(session, "Open a folder…", self._choose_folder),
            ),
            self.keys,
            row(
                button(session, "Previous", lambda: self.step(-1), "Page Up"),
                self.cases,
                button(session, "Next", lambda: self.step(1), "Page Down"),
            ),
            self.tabs,
            self.progress,
            self.message,
            margin=4,
        )
        self.widget.setMinimumWidth(370)
        self.widget.layout().setStretchFactor(self.tabs, 1)
        self.cases.activated.connect(
            lambda index: session.work.attempt(lambda: session.go_to(index))
        )
        self.keys.returnPressed.connect(lambda: self.open(self._asked))
        self.tabs.currentChanged.connect(self._enter_tab)
        session.said.connect(self._say)
        session.switched.connect(self._list_cases)
        session.stayed.connect(self._list_cases)
        session.work.on_change = self._show_progress

    @classmethod
    def of(cls, viewer: Any) -> "Window":
        if id(viewer) not in _windows:
            _windows[id(viewer)] = cls(viewer)
        return _windows[id(viewer)]

    @classmethod
    def docked(cls, viewer: Any) -> "Window":
        dock, _ = viewer.window.add_plugin_dock_widget(_PLUGIN, _PANEL)
        dock.show()
        return cls.of(viewer)

    def open(self, paths: Sequence[Path], keys: Mapping[str, Any] | None = None) -> None:
        """Without `keys`, those that are typed in the panel hold."""
        if keys is not None:
            self.keys.setText(", ".join(f"{key} = {as_toml(keys[key])}" for key in keys))
        if paths:
            self._asked = paths
            self.session.work.attempt(lambda: self.session.open(paths, self._typed_keys()))

    def step(self, by: int) -> None:
        """Save the marks, and go to the next case or the one before."""
        self.session.save()
        self.session.go_to(self.session.require()[0].number + by)

    def attach(self, main: Any) -> None:
        self.session.guard(main)
        for key, by in ((Qt.Key.Key_PageUp, -1), (Qt.Key.Key_PageDown, 1)):
            shortcut = QShortcut(QKeySequence(key), main)
            shortcut.activated.connect(
                lambda by=by: self.session.work.attempt(lambda: self.step(by))
            )
        main.destroyed.connect(self._close)

    def _close(self, *_: object) -> None:
        _windows.pop(id(self.session.viewer), None)
        self.session.closed.emit()
        self.session.work.close()

    def _typed_keys(self) -> dict[str, Any]:
        try:
            return dict(tomlkit.loads(f"keys = {{{self.keys.text()}}}").unwrap()["keys"])
        except ValueError:
            example = 'axes = ["z", "x", "wavelength"], pixel_mm = 0.1'
            raise InputError(f"The keys cannot be read. Write them as in: {example}") from None

    def _choose_files(self) -> None:
        names, _ = QFileDialog.getOpenFileNames(None, "Scans, or one manifest")
        self.open([Path(name) for name in names])

    def _choose_folder(self) -> None:
        if folder := widgets.folder(
            "Results, a folder with a cases.csv, or a scan that is a folder"
        ):
            self.open([folder])

    def _enter_tab(self, _index: int) -> None:
        for each in (self.look, self.teach, self.tune):
            each.wake()

    def _list_cases(self) -> None:
        self.cases.clear()
        if opened := self.session.opened:
            cases = opened.study.cases
            self.cases.addItems(f"{n} of {len(cases)}: {c.id}" for n, c in enumerate(cases, 1))
            self.cases.setCurrentIndex(opened.number)

    def _say(self, text: str, is_error: bool) -> None:
        self.message.setText(text)
        self.message.setStyleSheet(_ERROR if is_error else "")

    def _show_progress(self) -> None:
        status = self.session.work.status
        self.progress.setVisible(status is not None)
        if status:
            doing, done, total = status
            self.progress.setRange(0, total or 1)
            self.progress.setValue(done)
            self.progress.setFormat(f"{doing.replace('%', '')}…{' %p%' * bool(total)}")


def panel() -> Any:
    """napari deletes a panel that is closed. Only this holder goes, and the window stays."""
    viewer = napari.current_viewer()
    is_new = id(viewer) not in _windows
    window = Window.of(viewer)
    holder = column(window.widget)
    holder.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
    window.widget.show()
    if is_new:
        window.attach(viewer.window._qt_window)  # napari has no public event for its closing.
    return holder


def reader(path: str | list[str]) -> Callable[[Any], list[tuple[None]]]:
    """For a file that is dropped on napari. The panel adds the layers, so napari is given none."""

    def read(_paths: Any) -> list[tuple[None]]:
        listed = [path] if isinstance(path, str) else path
        Window.docked(napari.current_viewer()).open([Path(each) for each in listed])
        return [(None,)]

    return read
