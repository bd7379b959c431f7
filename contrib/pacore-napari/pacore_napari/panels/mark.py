"""Draw and name regions, or paint classes, and save them for `pacore run`."""

from functools import partial

from qtpy.QtWidgets import QLineEdit

from pacore import InputError
from pacore_napari import widgets
from pacore_napari.marking import TOOLS
from pacore_napari.panels.brushes import Brushes
from pacore_napari.session import Session
from pacore_napari.study import REGIONS
from pacore_napari.widgets import button, label, row


class Mark:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.name = QLineEdit(placeholderText="A region, such as spleen")
        self.tools = {
            text: button(session, text, partial(self._draw, mode)) for text, mode in TOOLS.items()
        }
        self.select = button(
            session,
            "Select",
            lambda: session.require()[1].take_up(REGIONS, "select"),
            "Click a region to move it, rename it or plot it. Delete removes it.",
        )
        self.rename = button(
            session, "Rename", lambda: session.require()[1].rename_chosen(self._name())
        )
        self.name.textEdited.connect(self._retitle)
        self.brushes = Brushes(session)
        self.save = button(session, "Save the marks", session.save)
        self.widget = widgets.column(
            label("Regions say where to measure. Type a name, and draw."),
            self.name,
            row(*self.tools.values()),
            row(self.select, self.rename),
            label("\nClasses say what the tissue is. Add one, and paint."),
            self.brushes.widget,
            self.save,
            label("Page Down saves them too, and opens the next case."),
            None,
            margin=6,
        )

    def _retitle(self, name: str) -> None:
        """With a tool in hand, the next shape takes the name that is typed now."""
        marking = self._session.marking
        if marking and marking.is_drawing and name.strip():
            marking.name_next_region(name.strip())

    def _name(self) -> str:
        if not (name := str(self.name.text()).strip()):
            raise InputError("Type the name of the region first.")
        return name

    def _draw(self, mode: str) -> None:
        _, marking = self._session.require()
        marking.name_next_region(self._name())
        marking.take_up(REGIONS, mode)
