"""What is open in one viewer. It outlives the panel, so that marks stay guarded."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
from psygnal import Signal
from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QMessageBox

from pacore import InputError
from pacore_napari.display import Display
from pacore_napari.marking import Marking
from pacore_napari.opened import Opened
from pacore_napari.planes import Planes
from pacore_napari.study import Study
from pacore_napari.work import Work

SCAN = "scan"
Answer = QMessageBox.StandardButton


class Session:
    #: A text, and whether it is an error.
    said = Signal(str, bool)
    #: Another case is shown, or none.
    switched = Signal()
    #: Another case was asked for, and this one stays.
    stayed = Signal()
    #: The layers show something else.
    redrawn = Signal()
    #: Something was painted, drawn or selected.
    marked = Signal()
    closed = Signal()

    def __init__(self, viewer: Any) -> None:
        self.viewer = viewer
        self.work = Work(self.said.emit)
        self.display = Display(viewer, self.work)
        self.opened: Opened | None = None
        self.marking: Marking | None = None
        self._guard: Any = None

    def guard(self, window: Any) -> None:
        """Ask about unsaved marks before this window closes."""
        if self._guard is None:
            self._guard = _Guard(window, self)

    def require(self) -> tuple[Opened, Marking]:
        if self.opened is None or self.marking is None:
            raise InputError("Open a scan first.")
        return self.opened, self.marking

    def open(self, paths: Sequence[Path], keys: Mapping[str, Any]) -> None:
        self._load(paths[0].name, lambda: Opened.load(*Study.open(paths, keys)))

    def go_to(self, number: int) -> None:
        def load() -> Opened:
            return Opened.load(self.require()[0].study, number)  # As it is after any saving.

        cases = self.require()[0].study.cases
        if 0 <= number < len(cases):
            self._load(cases[number].id, load)
        else:
            self.said.emit(f"This is the {'first' if number < 0 else 'last'} case.", False)

    def save(self) -> None:
        opened, marking = self.require()
        if unsaved := marking.unsaved:
            study, manifest = opened.study.saved(opened.number, unsaved)
            self.opened = attrs.evolve(opened, study=study)
            marking.note_saved()
            self.said.emit(f"Saved beside the scan, and entered in {manifest}.", False)

    def show(self, group: str, shown: list[Planes]) -> None:
        self.display.show(group, shown)
        self.redrawn.emit()

    def may_leave(self) -> bool:
        """Whether the marks are saved, or the user has given them up."""
        if not (self.opened and self.marking and self.marking.changed):
            return True
        question = f"Save the marks on {self.opened.case.id}?"
        answer = QMessageBox.question(
            None, "pacore", question, Answer.Save | Answer.Discard | Answer.Cancel, Answer.Save
        )
        return bool(
            answer == Answer.Discard or (answer == Answer.Save and self.work.attempt(self.save))
        )

    def leave(self) -> None:
        """Take the case out of view."""
        if self.marking:
            self.marking.remove()
        self.opened = self.marking = None
        self.display.clear()
        self.switched.emit()

    def _load(self, name: str, load: Callable[[], Opened]) -> None:
        def deliver(opened: Opened) -> None:
            before = self.opened
            if not self.may_leave():
                self.stayed.emit()
            elif self.opened is before:
                self._enter(opened)
            else:  # Marks were saved, which what was loaded knows nothing of.
                self._load(name, load)

        self.work.start(self, f"Opening {name}", lambda _: load(), deliver, self.stayed.emit)

    def _enter(self, opened: Opened) -> None:
        alike = self.opened and self.opened.study.visit is opened.study.visit
        classes = self.marking.classes if alike and self.marking else []
        self.leave()
        self.said.emit("", False)
        self.display.show(SCAN, opened.shown)
        self.marking = Marking(self.viewer, opened.marks, classes, self.marked.emit)
        self.display.face(opened.position)
        self.opened = opened
        self.switched.emit()
        self.redrawn.emit()


class _Guard(QObject):  # type: ignore[misc]
    def __init__(self, window: Any, session: Session) -> None:
        super().__init__(window)
        self._session = session
        window.installEventFilter(self)

    def eventFilter(self, _watched: Any, event: Any) -> bool:  # noqa: N802
        if event.type() != QEvent.Type.Close:
            return False
        if self._session.may_leave():
            return False
        event.ignore()
        return True
