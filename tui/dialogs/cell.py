"""One run of a benchmark: its result, its learning curve and its output."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Static

from engine.protocol.events.bench import CellDetails
from tui.colours import HIGHLIGHT
from tui.dialogs.output import OutputDialog
from tui.escaping import escape_text
from tui.formatting import format_duration, format_objective
from tui.widgets.axis import Axis
from tui.widgets.chart import Chart, Line, Marker


class CellView(NamedTuple):
    summary: str
    details: CellDetails


class CellDialog(OutputDialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "dismiss", "Close", show=False)]
    AUTO_FOCUS = "VerticalScroll"

    def __init__(self, title: str, read_view: Callable[[], CellView]) -> None:
        super().__init__(title, self._draw_view)
        self._read_view, self._summary, self._chart = read_view, Static(markup=False), Chart("")

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title, dialog.border_subtitle = Content(escape_text(self._title)), "Esc closes"
            yield self._summary
            yield self._chart
            yield VerticalScroll(self._text)

    def _draw_view(self) -> str:
        """Draw the summary and the curve, and return the output."""
        summary, details = self._read_view()
        self._summary.update(Content(escape_text(summary)))
        self._chart.display = bool(details.curve)
        if points := [(max(cpu, 1e-3), value) for cpu, value in details.curve]:
            self._chart.border_title = Content(escape_text(f"by CPU time: {details.curve_label}"))
            x_axis = Axis.from_values((cpu for cpu, _ in points), format_duration, is_log=True)
            y_axis = Axis.from_values((value for _, value in points), format_objective)
            self._chart.plot_lines(
                x_axis, y_axis, [Line(points, HIGHLIGHT)], [Marker(points[-1], "●", HIGHLIGHT)]
            )
        return details.output
