"""Lines and markers on labelled axes."""

from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from tui.colours import MUTED
from tui.widgets.axis import Axis
from tui.widgets.canvas_panel import CanvasPanel

Point = tuple[float, float]


class Line(NamedTuple):
    points: Sequence[Point]
    colour: str


class Marker(NamedTuple):
    point: Point
    text: str
    colour: str


def make_step_points(history: list[Point], end_time: float) -> list[Point]:
    """Return the vertices of the step function through `history`, extended to `end_time`."""
    ends = [time for time, _ in history[1:]] + [end_time]
    return [
        point
        for (time, value), end in zip(history, ends, strict=False)
        for point in ((time, value), (end, value))
    ]


class Chart(CanvasPanel):
    def plot_lines(
        self, x_axis: Axis, y_axis: Axis, lines: Sequence[Line], markers: Sequence[Marker] = ()
    ) -> None:
        """Later lines are drawn over earlier ones."""
        self.set_draw_callback(lambda: self._draw_chart(x_axis, y_axis, lines, markers))

    def _draw_chart(
        self, x_axis: Axis, y_axis: Axis, lines: Sequence[Line], markers: Sequence[Marker]
    ) -> None:
        height = self.size.height - 1
        y_labels = {tick: y_axis.format_label(tick) for tick in y_axis.compute_ticks(max(height // 2 + 1, 2))}
        margin = max(3, *map(len, y_labels.values())) + 1
        width = self.size.width - margin
        if width < 4 or height < 2:
            return

        def project_point(point: Point) -> Point:
            """Return the position in terminal cells, rounded to a braille dot."""
            x = margin + round(x_axis.normalise_value(point[0]) * (2 * width - 1)) / 2
            y = round((1 - y_axis.normalise_value(point[1])) * (4 * height - 1)) / 4
            return x, y

        for row in range(height):
            self.draw_text(margin - 1, row, "│", MUTED)
        for tick, label in y_labels.items():
            self.draw_text(0, int(project_point((x_axis.low, tick))[1]), f"{label:>{margin - 1}}┤", MUTED)
        for tick in x_axis.compute_ticks(max(width // 8, 2)):
            label = x_axis.format_label(tick)
            column = int(project_point((tick, y_axis.low))[0]) - len(label) // 2
            self.draw_text(min(column, self.size.width - len(label)), height, label, MUTED)
        # Each call scans the bounding box of its segments, so lines of one colour share a call.
        for colour, group in groupby(lines, lambda line: line.colour):
            segments = []
            for positions in (list(map(project_point, line.points)) for line in group):
                steps = [(*start, *end) for start, end in pairwise(positions) if start != end]
                segments += steps or [(*point, *point) for point in positions[:1]]
            self.draw_hires_lines(segments, style=colour)
        for point, text, colour in markers:
            x, y = project_point(point)
            self.draw_text(min(int(x), self.size.width - len(text)), int(y), text, colour)
