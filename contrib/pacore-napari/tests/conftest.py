"""A real window, driven by its buttons, its keys and the mouse."""

import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

os.environ["NAPARI_CONFIG"] = ""  # The user's own settings are neither read nor written.

import napari
from qtpy.QtCore import QEvent, QPointF, Qt
from qtpy.QtGui import QMouseEvent
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QFileDialog, QMessageBox

from pacore_napari.window import Window


class User:
    def __init__(self, monkeypatch):
        self.viewer = napari.Viewer()
        self.viewer.window.resize(1300, 800)
        self.window = Window.docked(self.viewer)
        self.main = self.window.widget.window()
        self.layers, self.questions, self._monkeypatch = self.viewer.layers, [], monkeypatch
        self.answers("Discard")

    @property
    def message(self):
        return self.window.message.text()

    def wait(self, until=None):
        """Until that holds, or else until nothing more is being done."""
        deadline, quiet = time.monotonic() + 120, 0
        while not (until() if until else quiet > 25):
            assert time.monotonic() < deadline, self.message
            QApplication.processEvents()
            time.sleep(0.004)
            quiet = quiet + 1 if self.window.session.work.is_idle else 0

    def opens(self, *paths, **keys):
        self.window.open([Path(path) for path in paths], keys)
        self.wait()

    def goes_to(self, panel):
        self.window.tabs.setCurrentWidget(panel.widget)
        self.wait()
        return panel

    def clicks(self, button):
        QTest.mouseClick(button, Qt.MouseButton.LeftButton)
        self.wait()

    def types(self, field, text):
        field.clear()
        QTest.keyClicks(field, text)
        QTest.keyClick(field, Qt.Key.Key_Return)
        self.wait()

    def presses(self, key):
        self.main.activateWindow()
        self.wait(self.main.isActiveWindow)
        QTest.keyClick(self.main, getattr(Qt.Key, f"Key_{key}"))
        self.wait()

    def slides(self, axis, step):
        self.viewer.dims.set_current_step(self.viewer.dims.axis_labels.index(axis), step)
        self.wait()

    def drags(self, *points):
        """With the left button down, through these (z, x)."""
        canvas = self.viewer.window._qt_viewer.canvas.native
        camera, left = self.viewer.scene.camera, Qt.MouseButton.LeftButton
        middle = np.array([canvas.height(), canvas.width()]) / 2
        places = (np.array(points) - camera.center[-2:]) * camera.zoom + middle
        kinds = QEvent.Type
        moves = [(kinds.MouseMove, place) for place in places[1:]]
        for kind, (y, x) in (
            (kinds.MouseButtonPress, places[0]),
            *moves,
            (kinds.MouseButtonRelease, places[-1]),
        ):
            changed = Qt.MouseButton.NoButton if kind == kinds.MouseMove else left
            held = Qt.MouseButton.NoButton if kind == kinds.MouseButtonRelease else left
            at, plain = QPointF(x, y), Qt.KeyboardModifier.NoModifier
            QApplication.sendEvent(canvas, QMouseEvent(kind, at, at, changed, held, plain))
            QTest.qWait(30)  # napari drops moves that come too fast.
        self.wait()

    def answers(self, choice):
        def question(_parent, _title, text, *_):
            self.questions.append(text)
            return getattr(QMessageBox.StandardButton, choice)

        self._monkeypatch.setattr(QMessageBox, "question", question)

    def saves(self, button, name):
        self._monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (name, ""))
        self.clicks(button)

    def sees(self, name):
        """The values that napari has drawn for a layer."""
        return np.array(self.layers[name]._slice.image.raw)


@pytest.fixture
def workdir(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def user(workdir, monkeypatch):
    errors = []  # Qt would end the process for them.
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: errors.append(error))
    yield (user := User(monkeypatch))
    user.answers("Discard")
    user.viewer.close()
    QTest.qWait(150)
    if errors:
        raise errors[0]


@pytest.fixture
def real_data():
    """The folder of public scans that lies beside the checkout, where there is one."""
    folder = Path(__file__).resolve().parents[4] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample scans are not here")
    return folder
