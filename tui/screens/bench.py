"""The screen of a benchmark."""

from typing import ClassVar, Literal

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Static

from engine.protocol.commands import ShowOutput
from engine.protocol.events.bench import Cell, CellDetails, CellMeasured
from engine.protocol.values import format_number
from engine.report.grids import Grid, find_grids
from engine.report.matrix import Floats, ResultMatrix, get_array_index
from engine.report.quality import SolutionQuality
from engine.report.scores import compute_scores
from engine.state import BenchState
from engine.storage.curves import read_cell_details
from tui.cli.bench_results import describe_bench_progress
from tui.colours import MUTED
from tui.dialogs.cell import CellDialog, CellView
from tui.escaping import escape_text
from tui.feeds import Feed, LiveFeed
from tui.formatting import format_duration, format_quantity, format_size
from tui.notifications import report_input_errors
from tui.screens.run import RunScreen
from tui.widgets.bench_chart import BenchChart
from tui.widgets.bench_matrix import BenchMatrix
from tui.widgets.bench_ranking import BenchRanking
from tui.widgets.spans import Span

ChartKind = Literal["cactus", "scatter", "heat map"]


class BenchScreen(RunScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "show_cell", "Details", tooltip="Show the run's curve and output"),
        Binding("c", "show_chart('cactus')", "Cactus", tooltip="Show the sorted times of every solver"),
        Binding(
            "s", "show_chart('scatter')", "Scatter", tooltip="Plot this solver against the next selected"
        ),
        Binding("g", "show_chart('heat map')", "Grid", tooltip="Show PAR2 by two parameters"),
        Binding("n", "select_next_conflict", "Conflict", tooltip="Go to the next instance with a conflict"),
        Binding("left", "move_column(-1)", "Previous solver", priority=True, show=False),
        Binding("right", "move_column(1)", "Next solver", priority=True, show=False),
        Binding("shift+left", "seek_step(-1)", "Back", priority=True, show=False),
        Binding("shift+right", "seek_step(1)", "Seek", priority=True, key_display="⇧←→"),
    ]
    AUTO_FOCUS = "BenchMatrix"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self._matrix_state: BenchState | None = None
        self._reset_matrix(BenchState())
        self._solver = self._scatter_solver = 0
        """The selected solver, and the one on the x axis of the scatter plot."""
        self._chart_kind: ChartKind = "cactus"
        self._banner = Static(id="conflicts")

    @property
    def state(self) -> BenchState:
        assert isinstance(self.feed.state, BenchState)
        return self.feed.state

    def compose_panels(self) -> ComposeResult:
        yield self._banner
        yield BenchMatrix()
        yield Horizontal(BenchRanking(), BenchChart(), id="bottom")

    def get_header_fields(self) -> list[Span]:
        state, job = self.state, self.state.job
        return [
            ("bench", "bold"),
            (describe_bench_progress(state) if state.cell_count else "", "bold"),
            (f"timeout {job.timeout:g}s" if job else "", ""),
            (f"total {format_duration(state.time)}", ""),
            (format_quantity(len(state.cores), "core"), MUTED),
        ]

    def draw_panels(self) -> None:
        if self._update_matrix():
            self.query_one(BenchRanking).show_scores(self._matrix.solvers, self._scores)
            self._draw_banner()
            self._draw_chart()
        matrix = self.query_one(BenchMatrix)
        matrix.show_state(self.state, self._matrix)
        matrix.styles.max_height = max(len(matrix.keys), 1) + 3
        self.query_one(BenchRanking).select_solver(self._solver)

    def _reset_matrix(self, state: BenchState) -> None:
        timeout = (state.job and state.job.timeout) or 1.0
        self._matrix = ResultMatrix(state.instances, state.solvers, state.repetition_count, timeout)
        self._quality = SolutionQuality(self._matrix, state.expected)
        self._scores, self._grids = compute_scores(self._matrix), find_grids(state.solvers)
        self._cactus: list[Floats] = []

    def _update_matrix(self) -> bool:
        """Add the new runs, and return whether anything has changed. A seek may replace the state."""
        state = self.state
        if is_replaced := state is not self._matrix_state or state.instances is not self._matrix.instances:
            self._matrix_state = state
            self._reset_matrix(state)
            self._solver = min(self._solver, max(len(state.solvers) - 1, 0))
        if not (new_runs := state.runs[len(self._matrix.runs) :]) and not is_replaced:
            return False
        conflict_count = len(self._matrix.conflicts)
        self._matrix.add_runs(new_runs)
        self._quality.update_instances({run.cell.instance for run in new_runs})
        self._scores, self._cactus = compute_scores(self._matrix), self._matrix.compute_cactus()
        self._quality.add_to_scores(self._scores)
        if is_replaced or conflict_count != len(self._matrix.conflicts):
            self.refresh_bindings()
        return True

    def _draw_banner(self) -> None:
        """Describe the selected instance's conflict, or else the first."""
        conflicts, cell = self._matrix.conflicts, self.query_one(BenchMatrix).selected_cell
        self._banner.display = bool(conflicts)
        if conflicts:
            instance = cell.instance if cell and cell.instance in conflicts else min(conflicts)
            text = f"{self.state.labels[instance]}: {conflicts[instance].description}"
            count = format_quantity(len(conflicts), "conflict")
            self._banner.update(Content(escape_text(f" {count}. {text}")), layout=False)

    def _draw_chart(self) -> None:
        chart, grid = self.query_one(BenchChart), self._find_grid()
        if not self.state.solvers:
            chart.show_placeholder("")
        elif self._chart_kind == "heat map" and grid:
            chart.show_heat_map(grid, self._scores, self._solver)
        elif self._chart_kind == "scatter":
            others = (index for index in self._scores.get_ranking() if index != self._scatter_solver)
            y_solver = next(others, self._solver) if self._solver == self._scatter_solver else self._solver
            chart.show_scatter(self._matrix, self._scatter_solver, y_solver)
        else:
            chart.show_cactus(self._cactus, self._scores.get_ranking(), self._solver)

    def _find_grid(self) -> Grid | None:
        """Prefer the grid of the selected solver."""
        return min(self._grids, key=lambda grid: self._solver not in grid.solvers.values(), default=None)

    def _select_solver(self, solver: int) -> None:
        if solver != self._solver and 0 <= solver < len(self._matrix.solvers):
            self._solver = solver
            self.query_one(BenchMatrix).select_solver(solver)
            self.query_one(BenchRanking).select_solver(solver)
            self._request_chart_draw()

    def _request_chart_draw(self) -> None:
        self.defer_draw(self._draw_chart)

    def on_row_list_cursor_moved(self) -> None:
        ranking = self.query_one(BenchRanking)
        if ranking.has_focus and ranking.selected_key is not None:
            self._select_solver(ranking.selected_key)
        self._draw_banner()

    def on_bench_matrix_solver_clicked(self, message: BenchMatrix.SolverClicked) -> None:
        self._select_solver(message.solver)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "select_next_conflict":
            return bool(self._matrix.conflicts)
        if parameters == ("heat map",):
            return bool(self._grids)
        if parameters == ("scatter",):
            return len(self._matrix.solvers) > 1
        return super().check_action(action, parameters)

    def action_move_column(self, column_count: int) -> None:
        self._select_solver(self._solver + column_count)

    def action_show_chart(self, kind: ChartKind) -> None:
        self._chart_kind, self._scatter_solver = kind, self._solver
        self._draw_chart()

    def action_select_next_conflict(self) -> None:
        matrix, conflicts = self.query_one(BenchMatrix), self._matrix.conflicts
        current = matrix.selected_cell.instance if matrix.selected_cell else -1
        conflict = conflicts[min(conflicts, key=lambda instance: (instance <= current, instance))]
        cell = next(iter((*conflict.wrong, *conflict.disputed)))
        matrix.select_row(cell)
        self._select_solver(cell.solver)

    def action_show_cell(self) -> None:
        if not (cell := self.query_one(BenchMatrix).selected_cell):
            return
        final_views: list[CellView] = []

        def read_view() -> CellView:
            if running := self.state.find_running(cell):
                self.send_command(ShowOutput(cell.instance, cell.solver))
                summary = f"running for {format_duration(self.state.time - running.start_time)}"
                return CellView(
                    summary, CellDetails(cell, running.curve_label, running.curve, running.output)
                )
            if not final_views and (run := self._matrix.get_run(cell)):
                final_views.append(CellView(self._describe_run(run), self._read_details(cell)))
            return final_views[0] if final_views else CellView("not run yet", CellDetails(cell))

        title = f"{self.state.solvers[cell.solver].name} on {self.state.labels[cell.instance]}"
        self.app.push_screen(CellDialog(title, read_view))

    def _read_details(self, cell: Cell) -> CellDetails:
        path = self.feed.run.session if isinstance(self.feed, LiveFeed) else self.feed.player.path
        assert self._matrix_state
        end_time = self._matrix_state.end_times[self._matrix.run_indices[get_array_index(cell)]]
        with report_input_errors(self):
            if path:
                return read_cell_details(path, cell, end_time)
        return CellDetails(cell)

    def _describe_run(self, run: CellMeasured) -> str:
        cause = self._matrix.get_wrong_cause(run.cell)
        fields = [
            run.status + (" (checked)" if run.verified else ""),
            "" if run.objective is None else f"objective {format_number(run.objective)}",
            "" if run.bound is None else f"bound {format_number(run.bound)}",
            f"CPU {format_duration(run.cpu_s)}, wall {format_duration(run.wall_s)}",
            f"memory {format_size(1024 * run.memory_kb)}" if run.memory_kb else "",
            f"WRONG: {cause}" if cause else run.reason or "",
        ]
        return ", ".join(filter(None, fields))
