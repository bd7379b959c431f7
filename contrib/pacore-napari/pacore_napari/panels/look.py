"""Says what is in view, and plots what lies under the cursor or in a region."""

from functools import partial
from typing import Any

from matplotlib.backends.backend_qtagg import FigureCanvasQTAgg
from matplotlib.figure import Figure
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox, QListWidget

from pacore import Estimates, Image, Labels, plots
from pacore_napari import probes, widgets
from pacore_napari.probes import Curve
from pacore_napari.session import Session

_HINT = "Point at the picture, or select a region."
_INK = "#d8dadd"
#: The plots wait until the cursor or a slider has rested so long, so as not to slow it.
_REST_MS = 60


class Look:
    def __init__(self, session: Session) -> None:
        self._session, viewer = session, session.viewer
        self.facts, self.where = widgets.label(), widgets.label()
        self.legend = QListWidget(visible=False, maximumHeight=110)
        self.in_colour = QCheckBox("In colour", visible=False)
        self.in_3d = QCheckBox("In 3-D", visible=False)
        self.spectrum, self.course = _Plot(), _Plot()
        self.widget = widgets.column(
            self.facts,
            widgets.row(self.in_colour, self.in_3d, None),
            self.legend,
            self.where,
            self.spectrum.canvas,
            self.course.canvas,
            None,
            margin=6,
        )
        self._point: tuple[float, float] | None = None
        self._band = 0
        self._rest = QTimer(self.widget, singleShot=True, interval=_REST_MS)
        self._rest.timeout.connect(self._probe)
        self.in_colour.clicked.connect(self._colour)
        self.in_3d.clicked.connect(lambda on: setattr(viewer.dims, "ndisplay", 3 if on else 2))
        viewer.dims.events.ndisplay.connect(lambda e: self.in_3d.setChecked(e.value == 3))
        viewer.cursor.events.position.connect(self._follow)
        viewer.dims.events.current_step.connect(self._slide)
        session.redrawn.connect(self._describe)
        viewer.dims.events.ndisplay.connect(self._caption)
        session.switched.connect(self._switch)
        session.marked.connect(self.wake)

    def wake(self) -> None:
        self._rest.start()

    def _switch(self) -> None:
        self._point = None
        self._session.work.cancel(self.where, self.spectrum, self.course)
        self.spectrum.show(None)
        self.course.show(None)
        self._describe()

    def _describe(self) -> None:
        session = self._session
        opened, layers = session.opened, list(session.display)
        facts = repr(opened.scan.header).strip("<>") if opened and opened.scan else ""
        self.facts.setText(facts.partition(": ")[2].replace("; ", " · "))
        coloured = [layer for layer in layers if layer.data.in_colour]
        self.in_colour.setVisible(bool(coloured))
        self.in_colour.setChecked(any(layer.visible for layer in coloured))
        self.in_3d.setVisible(any(layer.data.shape[2] > 1 for layer in layers))
        top = session.display.top(Labels)
        widgets.list_colours(
            self.legend, plots.class_colours(top.data.stack.like.classes) if top else {}
        )
        self.legend.setVisible(top is not None)
        stacks = [
            layer.data.stack
            for layer in layers
            if isinstance(layer.data.stack.like, Image | Estimates)
        ]
        self.spectrum.canvas.setVisible(
            any(s.bands > 1 and isinstance(s.like, Image) for s in stacks)
        )
        self.course.canvas.setVisible(any(len(stack.layout) > 1 for stack in stacks))
        session.viewer.canvas.overlays.scale_bar.visible = any(stack.in_mm for stack in stacks)
        self._caption()

    def _slide(self, *_: object) -> None:
        """The colours would hide the band that the slider has moved to."""
        band, self._band = self._band, self._session.display.position[1]
        if self._session.opened and band != self._band:
            self._colour(on=False)
        self._caption()

    def _colour(self, on: bool) -> None:
        self.in_colour.setChecked(on)
        for layer in self._session.display:
            if layer.data.in_colour:
                layer.visible = on
        self._caption()

    def _caption(self, *_: object) -> None:
        """The sliders count frames and bands, so the picture says what they stand for."""
        display, parts = self._session.display, []
        if layer := display.top(Image) or next(iter(display), None):
            stack, (moment, band, place) = layer.data.stack, display.position
            if len(stack.layout) > 1 and stack.frames.times_s is not None:
                parts.append(f"{stack.frames.times_s[stack.frame_at(moment, place)]:.4g} s")
            if stack.wavelengths_nm is not None and band < stack.bands and not layer.data.in_colour:
                parts.append(f"{stack.wavelengths_nm[band]:.4g} nm")
            if place < len(stack.slices_mm) > 1 and self._session.viewer.dims.ndisplay == 2:
                parts.append(f"y = {stack.slices_mm[place]:.4g} mm")
        overlay = self._session.viewer.canvas.overlays.text
        overlay.text, overlay.visible = "   ".join(parts), bool(parts)
        self._session.work.cancel(self.course)  # The picture comes first.
        self._rest.start()

    def _follow(self, event: Any) -> None:
        if len(event.value) > 1 and self._session.viewer.dims.ndisplay == 2:
            self._point = float(event.value[-2]), float(event.value[-1])
            self._rest.start()

    def _probe(self) -> None:
        session, display = self._session, self._session.display
        where = (session.marking and session.marking.chosen_region()) or self._point
        image, top = display.top(Image), display.top(Image, Estimates)
        if where is None or top is None or not self.widget.isVisible():
            self.where.setText(_HINT if top else "")
            return
        at, say = display.position, partial(probes.reading, top.data, where)
        session.work.start(self.where, "Reading", lambda _: say(at), self.where.setText)
        if image:
            read = partial(probes.spectrum, image.data, where, at)
            session.work.start(self.spectrum, "Spectrum", lambda _: read(), self.spectrum.show)
        follow = partial(probes.course, top.data, where, at)
        session.work.start(self.course, "Time course", follow, self.course.show)


class _Plot:
    def __init__(self) -> None:
        figure = Figure(layout="constrained", facecolor="none")
        self.canvas: Any = FigureCanvasQTAgg(figure)  # type: ignore[no-untyped-call]
        self.canvas.setFixedHeight(190)
        self.canvas.setVisible(False)
        self._panel = panel = figure.add_subplot(facecolor="none")
        (self.line,) = panel.plot([], [], color=plots.COLOURS[1])
        panel.spines[["top", "right"]].set_visible(False)
        panel.spines[:].set_color(_INK)
        panel.tick_params(colors=_INK, labelsize=8)

    def show(self, curve: Curve | None) -> None:
        self.line.set_data((curve.along, curve.values) if curve else ([], []))
        self._panel.set_visible(curve is not None)
        if curve:
            self.line.set_marker("o" if len(curve.along) < 30 else "")
            style: dict[str, Any] = {"color": _INK, "fontsize": 9, "parse_math": False}
            self._panel.set_xlabel(curve.x_label, **style)
            self._panel.set_ylabel(curve.y_label, **style)
            self._panel.relim()
            self._panel.update_datalim([(curve.along[0], 0)])
            self._panel.autoscale_view()
        self.canvas.draw_idle()
