"""The list of classes to paint with, which Mark and Teach both show."""

from qtpy.QtWidgets import QLineEdit, QListWidget

from pacore_napari import widgets
from pacore_napari.session import Session
from pacore_napari.study import TRUTH
from pacore_napari.widgets import button


class Brushes:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.name = QLineEdit(placeholderText="A class, such as tumour")
        self.add = button(session, "Add", self._add)
        self.classes = QListWidget(maximumHeight=130, toolTip="Click a class to paint with it.")
        erase = button(session, "Erase", lambda: session.require()[1].take_up(TRUTH, "erase"))
        self.widget = widgets.column(widgets.row(self.name, self.add, erase), self.classes)
        self.name.returnPressed.connect(self.add.click)
        self.classes.itemClicked.connect(
            lambda item: session.work.attempt(lambda: session.require()[1].paint(item.text()))
        )
        session.switched.connect(self._list)
        session.marked.connect(self._list)

    def _add(self) -> None:
        self._session.require()[1].paint(self.name.text())
        self.name.clear()
        self._session.marked.emit()

    def _list(self) -> None:
        marking = self._session.marking
        colours = marking.colours if marking else {}
        if list(colours) != [self.classes.item(n).text() for n in range(self.classes.count())]:
            widgets.list_colours(self.classes, colours)
