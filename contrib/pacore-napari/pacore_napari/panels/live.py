"""Follows a folder with a model, and shows each map as its scan arrives."""

import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QFormLayout, QLineEdit, QListWidget, QWidget

import pacore
from pacore import InputError
from pacore_napari import stacks, widgets
from pacore_napari.planes import Extent, Planes, planes_of
from pacore_napari.session import SCAN, Session
from pacore_napari.widgets import button, label, row


class Live:
    def __init__(self, session: Session, keys: Callable[[], dict[str, Any]]) -> None:
        self._session, self._keys = session, keys
        self.model = QLineEdit(placeholderText="model.npz, or a recipe")
        self.folder, self.out = QLineEdit(), QLineEdit("live-results")
        form = QFormLayout(fields := QWidget())
        for text, field, choose in (
            ("Model", self.model, partial(widgets.file_to_open, "A model", "*.npz *.toml")),
            ("Scans", self.folder, partial(widgets.folder, "Where the scans arrive")),
            ("Results", self.out, partial(widgets.folder, "Where the results go")),
        ):
            form.addRow(text, row(field, button(session, "…", partial(_fill, field, choose))))
        self.switch = button(session, "Start", self._toggle)
        self.log = QListWidget()
        self.widget = widgets.column(
            label("Each scan that arrives in the folder is analysed, saved and shown."),
            fields,
            self.switch,
            self.log,
            margin=6,
        )
        self._stop: threading.Event | None = None
        session.closed.connect(self._halt)

    def _halt(self) -> None:
        if self._stop:
            self._stop.set()

    def _toggle(self) -> None:
        session = self._session
        if self._stop:
            self._halt()
            self.switch.setEnabled(False)  # Until the report is written.
            return
        name, folder, out = (
            str(each.text()).strip() for each in (self.model, self.folder, self.out)
        )
        if not (name and out and folder and Path(folder).is_dir()):
            raise InputError(
                "Choose a model, an existing folder of scans, and one for the results."
            )
        changes = {f"data.{key}": value for key, value in self._keys().items()}
        self._stop = stop = threading.Event()
        self.switch.setText("Stop")

        def follow(_progress: Any) -> object:
            model = pacore.load(name)
            arrived = partial(self._arrived, [step.name for step in model.pipeline.steps])
            given = name if Path(name).suffix == ".npz" else model  # A run spares its inputs.
            return pacore.watch(given, folder, out=out, set=changes, stop=stop, on_scan=arrived)

        def finish(result: object) -> None:
            self._reset()
            session.said.emit(f"The report is in {out}." if result else "No scan came.", False)

        session.work.start(self, f"Watching {Path(folder).name}", follow, finish, self._reset)

    def _reset(self) -> None:
        self._stop = None
        self.switch.setText("Start")
        self.switch.setEnabled(True)

    def _arrived(self, steps: list[str], scan: pacore.WatchedScan) -> None:
        """On the watch's thread."""
        outputs = {} if scan.error else scan.outputs
        names = {name: name for name in steps if name in outputs}
        named = {
            shown: outputs[name] for shown, name in ({"scan": "data"} | names).items() if names
        }
        found = [stacks.in_memory(*each) for each in stacks.last_pictures(named).items()]
        shown = planes_of(found, Extent.of(found), self._session.display.position) if found else []
        self._session.work.post(partial(self._show, scan, shown))

    def _show(self, scan: pacore.WatchedScan, shown: list[Planes]) -> None:
        session, answer = self._session, scan.predicted
        answer = f"{answer:.3g}" if isinstance(answer, float) else answer or "done"
        self.log.insertItem(0, f"{scan.id}: {'failed' if scan.error else answer}")
        session.said.emit(scan.error or f"Showing {scan.id}.", bool(scan.error))
        if session.marking and session.marking.changed:
            session.said.emit(f"{scan.id} is not shown, since the marks here are not saved.", False)
        elif shown:
            is_first = session.opened is not None or not list(session.display)
            if is_first:
                session.leave()
            session.show(SCAN, shown)
            if is_first:
                session.display.face((0, 0, 0))


def _fill(field: Any, choose: Any) -> None:
    if path := choose():
        field.setText(str(path))
