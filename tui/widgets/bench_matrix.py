"""The matrix of a benchmark: one row for each instance and repetition, one column for each solver."""

import numpy as np
from rich.cells import cell_len
from textual import events
from textual.message import Message

from engine.protocol.events.bench import Cell
from engine.report.matrix import ResultMatrix
from engine.state import BenchState
from engine.state.outcomes import Outcome
from tui.colours import ERROR, HIGHLIGHT, MUTED, SUCCESS
from tui.escaping import escape_text
from tui.formatting import format_duration, format_objective
from tui.widgets.row_list import RowList
from tui.widgets.solver_names import shorten_solver_name
from tui.widgets.spans import Span, fit_text

_MIN_COLUMN_WIDTH, _MAX_COLUMN_WIDTH, _MAX_LABEL_WIDTH = 9, 20, 40
_SHORT_NAME_WIDTH = 13
_OUTCOME_SPANS = {
    Outcome.MISSING: ("·", MUTED),
    Outcome.NOT_APPLICABLE: ("n/a", MUTED),
    Outcome.TIMEOUT: ("timeout", MUTED),
    Outcome.GAVE_UP: ("gave up", MUTED),
    Outcome.MEMOUT: ("memout", ERROR),
    Outcome.ERROR: ("error", ERROR),
    Outcome.WRONG: ("WRONG", f"bold {ERROR}"),
}


class BenchMatrix(RowList):
    has_header = True

    class SolverClicked(Message):
        def __init__(self, solver: int) -> None:
            super().__init__()
            self.solver = solver

    def __init__(self) -> None:
        super().__init__("CPU time")
        self._state, self._matrix = BenchState(), ResultMatrix([], [], 1, 1.0)
        self._title_name = ""
        self._solver = self._first_column = self._max_label_width = self._max_name_width = 0

    @property
    def selected_cell(self) -> Cell | None:
        return None if self.selected_key is None else self._get_cell(self.selected_key, self._solver)

    def show_state(self, state: BenchState, matrix: ResultMatrix) -> None:
        if matrix is not self._matrix:
            suffix_width = len(self._format_suffix(state, state.repetition_count))
            self._max_label_width = max(map(len, state.labels), default=0) + suffix_width
            self._max_name_width = max((len(solver.name) for solver in state.solvers), default=0)
        self._state, self._matrix = state, matrix
        running = state.running[-1].cell if state.running else None
        default_key = self._get_key(running) if running else None
        self.set_keys(range(len(state.instances) * state.repetition_count), default_key)
        self.select_solver(self._solver)

    def select_row(self, cell: Cell) -> None:
        if (key := self._get_key(cell)) in self.keys:
            self.action_move_cursor(self.keys.index(key) - self.cursor_index)

    def select_solver(self, solver: int) -> None:
        self._solver, solver_count = solver, len(self._state.solvers)
        if (
            solver < solver_count
            and (name := escape_text(self._state.solvers[solver].name)) != self._title_name
        ):
            self._title_name = name
            self.set_title(f"CPU time; selected: {name}")
        columns = self._get_visible_columns()
        is_partial = 0 < len(columns) < solver_count
        self.border_subtitle = (
            f"solvers {columns[0] + 1}-{columns[-1] + 1} of {solver_count}" * is_partial if columns else ""
        )
        self.refresh()

    def format_header(self) -> str:
        solvers, width = self._state.solvers, self._column_width - 1
        names = (shorten_solver_name(solvers[index], width) for index in self._get_visible_columns())
        columns = (" " * (width + 1 - cell_len(name)) + name for name in names)
        return " " * (self._label_width + 1) + "".join(columns)

    def format_row(self, key: int) -> list[Span]:
        state, cell = self._state, self._get_cell(key, 0)
        if cell.instance >= len(state.instances):
            return []
        suffix = self._format_suffix(state, cell.repetition)
        label = fit_text(escape_text(state.labels[cell.instance]), self._label_width - len(suffix)) + suffix
        has_conflict = cell.instance in self._matrix.conflicts
        spans = [(f"!{label}", f"bold {ERROR}") if has_conflict else (f" {label}", "")]
        index = cell.instance, cell.repetition - 1
        best_seconds = self._matrix.seconds[index].min(
            where=self._matrix.outcomes[index] == Outcome.SOLVED, initial=np.inf
        )
        width = self._column_width - 1
        for solver in self._get_visible_columns():
            text, style = self._format_cell(self._get_cell(key, solver), best_seconds)
            is_selected = key == self.selected_key and solver == self._solver
            spans += [(" ", ""), (text.rjust(width), f"{style} reverse" if is_selected else style)]
        return spans

    def get_search_text(self, key: int) -> str:
        """The label, and the words for the row's outcomes."""
        cell = self._get_cell(key, 0)
        outcomes = set(self._matrix.outcomes[cell.instance, cell.repetition - 1].tolist())
        words = [Outcome(outcome).label for outcome in outcomes]
        return " ".join([self._state.labels[cell.instance], *words])

    def on_click(self, event: events.Click) -> None:
        if offset := event.get_content_offset(self):
            position, columns = (
                (offset.x - self._label_width - 2) // self._column_width,
                self._get_visible_columns(),
            )
            if 0 <= position < len(columns):
                self.post_message(self.SolverClicked(columns[position]))

    def _format_cell(self, cell: Cell, best_seconds: float) -> Span:
        outcome, run = self._matrix.get_outcome(cell), self._matrix.get_run(cell)
        if run is None:
            running = self._state.find_running(cell)
            if running and not self._state.ended:
                return f"◐ {format_duration(self._state.time - running.start_time)}", HIGHLIGHT
        elif outcome is Outcome.SOLVED:
            conflict = self._matrix.conflicts.get(cell.instance)
            if conflict and cell in conflict.disputed:
                return f"{run.status}?", f"bold {ERROR}"
            return format_duration(run.cpu_s), f"bold {SUCCESS}" if run.cpu_s == best_seconds else ""
        elif run.objective is not None and outcome is not Outcome.WRONG:
            return f"~{format_objective(run.objective)}", MUTED
        return _OUTCOME_SPANS.get(outcome, (outcome.label, MUTED))

    def _get_key(self, cell: Cell) -> int:
        return cell.instance * self._state.repetition_count + cell.repetition - 1

    def _get_cell(self, key: int, solver: int) -> Cell:
        instance, row = divmod(key, self._state.repetition_count)
        return Cell(instance, solver, row + 1)

    @staticmethod
    def _format_suffix(state: BenchState, repetition: int) -> str:
        return f" #{repetition}" if state.repetition_count > 1 else ""

    @property
    def _label_width(self) -> int:
        spare_width = self.row_width - 1 - len(self._state.solvers) * (self._max_name_width + 1)
        return max(min(self._max_label_width, _MAX_LABEL_WIDTH, max(self.row_width // 3, spare_width)), 8)

    @property
    def _column_width(self) -> int:
        even_width = (self.row_width - self._label_width - 1) // max(len(self._state.solvers), 1)
        return (
            max(
                min(self._max_name_width, _MAX_COLUMN_WIDTH, max(even_width - 1, _SHORT_NAME_WIDTH)),
                _MIN_COLUMN_WIDTH,
            )
            + 1
        )

    def _get_visible_columns(self) -> range:
        """Scroll just far enough to show the selected solver."""
        count = max((self.row_width - self._label_width - 1) // self._column_width, 1)
        last_start = max(len(self._state.solvers) - count, 0)
        self._first_column = min(max(self._first_column, self._solver - count + 1), self._solver, last_start)
        return range(self._first_column, min(self._first_column + count, len(self._state.solvers)))
