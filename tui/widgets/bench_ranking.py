"""The solvers of a benchmark, the best first."""

from collections.abc import Sequence

from engine.protocol.events.bench import BenchSolver
from engine.report.scores import Score, Scores
from tui.colours import ERROR, MUTED, get_solver_colour
from tui.formatting import format_duration
from tui.widgets.row_list import RowList
from tui.widgets.solver_names import shorten_solver_name
from tui.widgets.spans import Span, fit_text

_MIN_NAME_WIDTH, _COLUMN_WIDTH = 14, 7


class BenchRanking(RowList):
    has_header = True

    def __init__(self) -> None:
        super().__init__("ranking")
        self._solvers: Sequence[BenchSolver] = []
        self._scores: list[Score] = []
        self._headers: list[str] = []
        self.is_cursor_manual = True

    def show_scores(self, solvers: Sequence[BenchSolver], scores: Scores) -> None:
        self._solvers = solvers
        self._scores, ranking, best = scores.solvers, scores.get_ranking(), scores.virtual_best
        optional_headers = {
            "wrong": any(score.wrong for score in scores.solvers),
            "gap": any(score.gap is not None for score in scores.solvers),
        }
        self._headers = ["solved", "PAR2", *filter(optional_headers.get, optional_headers), "wins", "unique"]
        self.set_keys(ranking + sorted(set(range(len(scores.solvers))) - set(ranking)))
        self.border_subtitle = f"virtual best: {best.solved:,}, {format_duration(best.par2 or 0)}" * bool(
            best.runs
        )

    def select_solver(self, solver: int) -> None:
        if solver in self.keys and solver != self.selected_key:
            self.cursor_index = self.keys.index(solver)
            self._scroll_to_cursor()
            self.refresh()

    def format_header(self) -> str:
        return fit_text("solver", self._name_width) + "".join(
            header.rjust(_COLUMN_WIDTH) for header in self._get_visible_headers()
        )

    def format_row(self, key: int) -> list[Span]:
        score = self._scores[key]
        values = {
            "solved": (str(score.solved), ""),
            "PAR2": ("" if score.par2 is None else format_duration(score.par2), ""),
            "wrong": (str(score.wrong), f"bold {ERROR}" if score.wrong else MUTED),
            "gap": ("" if score.gap is None else f"{score.gap:.1%}", ""),
            "wins": (str(score.wins), ""),
            "unique": (str(score.unique), ""),
        }
        name = shorten_solver_name(self._solvers[key], self._name_width)
        spans = [(fit_text(name, self._name_width), get_solver_colour(key))]
        return spans + [
            (values[header][0].rjust(_COLUMN_WIDTH), values[header][1])
            for header in self._get_visible_headers()
        ]

    def _get_visible_headers(self) -> list[str]:
        return self._headers[: max((self.row_width - _MIN_NAME_WIDTH) // _COLUMN_WIDTH, 1)]

    @property
    def _name_width(self) -> int:
        return self.row_width - _COLUMN_WIDTH * len(self._get_visible_headers())
