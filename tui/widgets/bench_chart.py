"""The chart of a benchmark: a cactus plot, a scatter plot of two solvers, or a heat map of a grid."""

import numpy as np
from textual.content import Content

from engine.report.grids import Grid
from engine.report.matrix import Floats, ResultMatrix
from engine.report.scores import Scores
from tui.colours import MUTED, get_solver_colour
from tui.escaping import escape_text
from tui.formatting import format_count, format_duration
from tui.widgets.axis import Axis
from tui.widgets.chart import Chart, Line, Marker

_MIN_SECONDS = 1e-3
_MAX_COLOURED_LINES, _VIRTUAL_BEST_STYLE = 6, "bold"
_CACTUS_POINT_BUDGET, _MIN_LINE_POINTS = 400, 8
"""The points of all lines together, which bound the time that a redraw takes."""
_HEAT_COLOURS = ("#fde725", "#b5de2b", "#6ece58", "#35b779", "#26828e", "#31688e", "#3e4989", "#482878")
"""Viridis, from the best to the worst."""


class BenchChart(Chart):
    def __init__(self) -> None:
        super().__init__("cactus")

    def show_cactus(self, cactus: list[Floats], ranking: list[int], selected_solver: int) -> None:
        """Only the leaders and `selected_solver` have their colours, and the rest are grey."""
        self._set_titles("cactus: time by runs solved", "● selected  ★ virtual best")
        if not len(cactus[-1]):
            self.show_placeholder("No run has solved its instance.")
            return
        max_count = max(_CACTUS_POINT_BUDGET // len(cactus), _MIN_LINE_POINTS)
        lines = []
        colours = {
            index: get_solver_colour(index) for index in (*ranking[:_MAX_COLOURED_LINES], selected_solver)
        }
        others = [index for index in reversed(ranking) if index != selected_solver]
        for index in (*others, -1, selected_solver):
            times = cactus[index].clip(_MIN_SECONDS)
            positions = np.linspace(0, len(times) - 1, min(len(times), max_count)).astype(int)
            points = list(zip((positions + 1).tolist(), times[positions].tolist(), strict=True))
            lines.append(Line(points, _VIRTUAL_BEST_STYLE if index < 0 else colours.get(index, MUTED)))
        y_axis = Axis.from_values((time for line in lines for _, time in line.points), format_duration, True)
        markers = [
            Marker(point, glyph, line.colour)
            for line, glyph in zip(lines[-2:], "★●", strict=True)
            for point in line.points[-1:]
        ]
        self.plot_lines(Axis(0, max(len(cactus[-1]), 2), format_count), y_axis, lines, markers)

    def show_scatter(self, matrix: ResultMatrix, x_solver: int, y_solver: int) -> None:
        """A point has the colour of the faster solver."""
        x_name, y_name = matrix.solvers[x_solver].name, matrix.solvers[y_solver].name
        self._set_titles(f"↑ {y_name}, × unsolved", f"{x_name} →")
        if not len(times := matrix.compute_paired_times(x_solver, y_solver)):
            self.show_placeholder("These solvers have no instance in common yet.")
            return
        limit = 1.5 * max(matrix.cutoff, times[np.isfinite(times)].max(initial=0.0))
        times = times.clip(_MIN_SECONDS, limit)
        axis = Axis.from_values((min(times.min(), limit / 10), limit), format_duration, is_log=True)
        # At most one point for each half of a terminal cell.
        fractions = np.log(times / axis.low) / np.log(axis.high / axis.low)
        bins = (fractions * (self.size.width, self.size.height * 2)).astype(int)
        markers = [
            Marker(
                (x, y),
                "×" if max(x, y) >= limit else "•",
                MUTED if x == y else get_solver_colour(x_solver if x < y else y_solver),
            )
            for x, y in times[np.unique(bins @ (1, 2**16), return_index=True)[1]].tolist()
        ]
        self.plot_lines(axis, axis, [Line([(axis.low, axis.low), (limit, limit)], MUTED)], markers)

    def show_heat_map(self, grid: Grid, scores: Scores, selected_solver: int) -> None:
        self._set_titles(f"PAR2 by {grid.row_parameter} ↓", f"{grid.column_parameter} →")
        self.set_draw_callback(lambda: self._draw_heat_map(grid, scores, selected_solver))

    def _draw_heat_map(self, grid: Grid, scores: Scores, selected_solver: int) -> None:
        """If the grid is too large, the part around `selected_solver` is shown."""
        row_labels, column_labels = (
            [*map(escape_text, values)] for values in (grid.row_values, grid.column_values)
        )
        margin = min(max(map(len, row_labels)), 12) + 1
        width = max(min((self.size.width - margin) // len(column_labels), 16), 1)
        height = max(min((self.size.height - 1) // len(row_labels), 5), 1)
        selected = next(
            (position for position, index in grid.solvers.items() if index == selected_solver), (0, 0)
        )
        first_row = max(selected[0] - (self.size.height - 1) // height + 1, 0)
        first_column = max(selected[1] - (self.size.width - margin) // width + 1, 0)
        par2s = {position: scores.solvers[index].par2 for position, index in grid.solvers.items()}
        axis = Axis.from_values(
            [value for value in par2s.values() if value is not None] or [0], format_duration
        )
        for row, label in enumerate(row_labels[first_row:]):
            self.draw_text(0, 1 + row * height + height // 2, label[: margin - 1].rjust(margin - 1), MUTED)
        for column, label in enumerate(column_labels[first_column:]):
            self.draw_text(margin + column * width, 0, label[: max(width - 1, 1)].center(width), MUTED)
        for (row, column), par2 in par2s.items():
            text, style = "·", MUTED
            if par2 is not None:
                level = round(axis.normalise_value(par2) * (len(_HEAT_COLOURS) - 1))
                text = format_duration(par2)
                style = (
                    f"{'#000000' if level < len(_HEAT_COLOURS) / 2 else '#ffffff'} on {_HEAT_COLOURS[level]}"
                )
            text = text if len(text) <= width else ""
            if grid.solvers[row, column] == selected_solver:
                text, style = f"▸{text}"[-width:], f"bold {style}"
            x, y = margin + (column - first_column) * width, 1 + (row - first_row) * height
            for line in range(height) if row >= first_row and column >= first_column else ():
                self.draw_text(x, y + line, (text if line == height // 2 else "").center(width), style)

    def _set_titles(self, title: str, subtitle: str) -> None:
        self.border_title, self.border_subtitle = Content(escape_text(title)), Content(escape_text(subtitle))
