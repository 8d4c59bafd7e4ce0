"""The atlas pane: draws a projection, and turns keys and the mouse into another view of it."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from rich.text import Text
from textual import events
from textual.binding import Binding, BindingType
from textual.geometry import Offset
from textual.message import Message
from textual.strip import Strip
from textual.widget import Widget

from aporia.analysis.report import LabelledCell, Report
from aporia.evidence.space import Axis
from aporia.findings.number_text import apart
from aporia.render.diagnostics import printable
from aporia.render.picture import MAP_FRAME_LINES, STRIP_FRAME_LINES, Drawing, caption, draw
from aporia.render.projection import Projection, View
from aporia_tui.strips import strips

# The cell under the mouse is described in place of the legend.
_CELL_LINES = 2
_SLICE_HINT = "  w slices"
_STRIP_ROWS = 3
_WHEEL_ZOOM = 1.5
# Key presses that take a slice from one end of its input to the other.
_SLICE_STEPS = 20


class AtlasPane(Widget, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "pan(-0.25, 0)", show=False),
        Binding("right", "pan(0.25, 0)", show=False),
        Binding("up", "pan(0, 0.25)", show=False),
        Binding("down", "pan(0, -0.25)", show=False),
    ]
    ALLOW_SELECT = False

    class Picked(Message):
        """A click on a cell of this finding."""

        def __init__(self, finding: int) -> None:
            super().__init__()
            self.finding = finding

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.projection: Projection | None = None
        self.view: View | None = None
        self._chosen: int | None = None
        self._placeholder = ""
        self._steered = False  # until then, the view follows the findings
        self._sliding = 0  # which of the hidden inputs the slice keys move
        self._drawing: Drawing | None = None
        self._pointed: LabelledCell | None = None
        self._lines: list[Strip] | None = None
        self._press: Offset | None = None
        self._dragged = False

    @property
    def is_map(self) -> bool:
        return self.view is not None and self.view.y is not None

    def show(self, report: Report | None, chosen: int | None, placeholder: str) -> None:
        """A later report on the same inputs keeps the view."""
        before = self.projection.report if self.projection else None
        if report is before and (chosen, placeholder) == (self._chosen, self._placeholder):
            return
        self._chosen, self._placeholder = chosen, placeholder
        if report is not before:
            self._steered &= report is not None and before is not None and _domain(report) == _domain(before)
            self.projection = Projection(report) if report else None
            if not self._steered:
                self.view = self.projection.first_view() if self.projection else None
        self._redraw()

    def jump_to(self, index: int) -> None:
        if self.projection and self.view:
            self._steer(self.projection.focus(self.view, self.projection.report.findings[index]))

    def action_zoom(self, factor: float, about: dict[str, float] | None = None) -> None:
        if self.projection and self.view:
            self._steer(self.projection.zoom(self.view, factor, about or self._chosen_place()))

    def action_pan(self, across: float, up: float) -> None:
        if self.projection and (view := self.view):
            for name, share in zip(view.shown, (across, up), strict=False):
                view = self.projection.pan(view, name, share) if share else view
            self._steer(view)

    def action_whole(self) -> None:
        if self.view:
            self._steer(replace(self.view, windows={}))

    def action_turn(self, across: bool) -> None:
        """Put the next input on one axis. With two inputs, they swap."""
        if not (self.projection and self.view and self.view.y):
            return
        names, x, y = self.projection.free, self.view.x, self.view.y
        own, other = (x, y) if across else (y, x)
        after = names.index(own) + 1
        following = next((name for name in names[after:] + names[: after - 1] if name != other), None)
        x, y = (y, x) if following is None else (following, y) if across else (x, following)
        view = replace(self.view, x=x, y=y)
        self._steer(replace(view, slices=self._slices(view) if view.slices else {}))

    def action_toggle_slices(self) -> None:
        if self.view:
            self._steer(replace(self.view, slices={} if self.view.slices else self._slices(self.view)))

    def action_next_slice(self) -> None:
        self._sliding += 1
        self._redraw()

    def action_slide(self, direction: int) -> None:
        if not (self.projection and self.view and (hidden := self._hidden(self.view))):
            return
        slices, name = self._slices(self.view), hidden[self._sliding % len(hidden)]
        axis = Axis(self.projection.inputs[name])
        moved = float(axis.values_at(axis.positions(np.array([slices[name]])) + direction / _SLICE_STEPS)[0])
        slices[name] = axis.step(moved, direction) if moved == slices[name] else moved
        self._steer(replace(self.view, slices=slices))

    def on_resize(self) -> None:
        self._redraw()

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        self.action_zoom(1 / _WHEEL_ZOOM, self._place(event))

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        self.action_zoom(_WHEEL_ZOOM, self._place(event))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._press, self._dragged = event.offset, False
        self.capture_mouse()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._press is None:
            self._point_at(self._cell_under(event))
        elif self._drawing and (moved := event.offset - self._press):
            self._press, self._dragged = event.offset, True
            self.action_pan(-moved.x / self._drawing.columns, moved.y / self._drawing.rows)

    def on_mouse_up(self, event: events.MouseUp) -> None:
        self.release_mouse()
        self._press = None
        if not self._dragged and (cell := self._cell_under(event)) and cell.findings:
            self.post_message(self.Picked(cell.findings[0]))

    def on_leave(self) -> None:
        self._point_at(None)

    def render_line(self, y: int) -> Strip:
        if self._lines is None:
            self._lines = strips(self, [*self._compose_lines(), Text()])
        return self._lines[min(y, len(self._lines) - 1)]

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._lines = None

    def _steer(self, view: View) -> None:
        self.view, self._steered = view, True
        self._redraw()

    def _redraw(self) -> None:
        self._drawing = self._pointed = self._lines = None
        self.set_class(self.is_map, "map")
        self.refresh()

    def _point_at(self, cell: LabelledCell | None) -> None:
        if cell is not self._pointed:
            self._pointed, self._lines = cell, None
            self.refresh()

    def _compose_lines(self) -> list[Text]:
        width, height = self.size
        if not (self.projection and self.view):
            words = "No input varies, so there is nothing to map." if self.projection else self._placeholder
            return [Text(), *Text(printable(words), "dim").wrap(self.app.console, width)]
        under = self._caption(self.projection, self.view, width)
        room = height - max(len(under), _CELL_LINES) - (MAP_FRAME_LINES if self.view.y else STRIP_FRAME_LINES)
        rows = max(room if self.view.y else min(room, _STRIP_ROWS), 1)
        self._drawing = self._drawing or draw(self.projection, self.view, width, rows, self._chosen)
        if cell := self._pointed:
            bounds = {name: " to ".join(dict.fromkeys(apart(*cell.bounds[name]))) for name in self.projection.free}
            where = Text(printable(", ".join(f"{name} {ends}" for name, ends in bounds.items())), "dim")
            why = Text.assemble((cell.label, "bold"), f": {printable(cell.reason)}")
            under = [why, *where.wrap(self.app.console, width)]
        return [*self._drawing.lines, *under]

    def _caption(self, projection: Projection, view: View, width: int) -> list[Text]:
        lines = caption(projection, view, width)
        if (hidden := self._hidden(view)) and view.slices:
            lines[-1] += Text(printable(f"  [ ] moves {hidden[self._sliding % len(hidden)]}"), "dim")
        elif hidden and lines[-1].cell_len + len(_SLICE_HINT) <= width:
            lines[-1] += Text(_SLICE_HINT, "dim")
        return [row for line in lines for row in line.wrap(self.app.console, width)]

    def _hidden(self, view: View) -> list[str]:
        return [name for name in self.projection.free if name not in view.shown] if self.projection else []

    def _slices(self, view: View) -> dict[str, float]:
        """Where they were, else through the chosen finding, else through the middle."""
        assert self.projection
        axes = {name: Axis(self.projection.inputs[name]) for name in self._hidden(view)}
        witness = {} if self._chosen is None else self.projection.report.findings[self._chosen].witness
        known = {**witness, **view.slices}
        return {name: known.get(name, axis.between(axis.lo, axis.hi, 0.5)) for name, axis in axes.items()}

    def _chosen_place(self) -> dict[str, float]:
        """A zoom by key closes in on the chosen finding, if that is in view."""
        if not (self.projection and self.view) or self._chosen is None:
            return {}
        return self.projection.place_of(self.view, self.projection.report.findings[self._chosen].witness) or {}

    def _pixel(self, event: events.MouseEvent) -> tuple[int, int] | None:
        offset, drawing = event.get_content_offset(self), self._drawing
        if offset is None or drawing is None:
            return None
        column, row = offset.x - drawing.left, offset.y - drawing.top
        return (column, row) if 0 <= column < drawing.columns and 0 <= row < drawing.rows else None

    def _place(self, event: events.MouseEvent) -> dict[str, float]:
        if not (self.view and self._drawing and (pixel := self._pixel(event))):
            return {}
        shares = (pixel[0] + 0.5) / self._drawing.columns, 1 - (pixel[1] + 0.5) / self._drawing.rows
        return dict(zip(self.view.shown, shares, strict=False))

    def _cell_under(self, event: events.MouseEvent) -> LabelledCell | None:
        if not (self.projection and self.view and self._drawing and (pixel := self._pixel(event))):
            return None
        return self.projection.cell_at(self.view, self._drawing.columns, self._drawing.rows, *pixel)


def _domain(report: Report) -> object:
    return report.path, [(spec.name, spec.kind, spec.log, spec.lo, spec.hi, spec.values) for spec in report.inputs]
