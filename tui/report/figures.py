"""The figures of a report, as SVG."""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from engine.app.report import Report
from engine.report.grids import Grid, find_grids
from engine.report.matrix import ResultMatrix
from engine.report.scores import CONFIDENCE_LEVEL, VIRTUAL_BEST, Scores
from tui.colours import MUTED, get_solver_colour
from tui.escaping import escape_text
from tui.report.tables import format_seconds

# Names stay text: no `$...$` is parsed, and the SVG writer escapes the rest.
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "solvetop",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_MIN_SECONDS = 1e-3
_MAX_LEGEND_SIZE, _MAX_LABEL_LENGTH, _MAX_LINE_POINTS, _MAX_REPEATED_FIGURES = 12, 32, 300, 4
_MAX_ANNOTATED_CELLS = 150


class SvgFigure(NamedTuple):
    caption: str
    svg: str


def draw_figures(report: Report) -> Iterator[SvgFigure]:
    matrix, scores = report.matrix, report.scores
    ranking = scores.get_ranking()
    if scores.virtual_best.solved:
        yield _render("Cactus plot: the sorted times of solved runs.", partial(_draw_cactus, matrix, ranking))
    if scored := [index for index in ranking if scores.solvers[index].par2 is not None]:
        caption = f"PAR2, with its {CONFIDENCE_LEVEL:.0%} bootstrap interval."
        yield _render(caption, partial(_draw_par2, scores, scored), max(3.8, 0.16 * len(scored)))
    pairs = [(matrix, ranking[0], other) for other in ranking[1:3]]
    if comparison := report.comparison:
        pairs = [(comparison.matrix, *solver.columns) for solver in comparison.solvers]
    for pair_matrix, first, second in pairs[:_MAX_REPEATED_FIGURES]:
        if len(pair_matrix.compute_paired_times(first, second)):
            caption = "One point for each run. Those beyond a dashed line are unsolved."
            yield _render(caption, partial(_draw_scatter, pair_matrix, first, second))
    for grid in find_grids(matrix.solvers)[:_MAX_REPEATED_FIGURES]:
        yield _render(
            f"PAR2 of {escape_text(grid.family)}, by parameter.", partial(_draw_heat_map, scores, grid)
        )


def _render(caption: str, draw: Callable[[Axes], None], height: float = 3.8) -> SvgFigure:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure((5.6, height), layout="constrained")
        draw(figure.subplots())
        figure.savefig(
            text := io.StringIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type", "Format"))
        )
    svg = text.getvalue()
    return SvgFigure(caption, svg[svg.index("<svg") :])


def _make_label(name: str) -> str:
    name, half = escape_text(name), _MAX_LABEL_LENGTH // 2
    return name if len(name) <= _MAX_LABEL_LENGTH else f"{name[: half - 1]}…{name[-half:]}"


def _set_log_labels(axis: matplotlib.axis.Axis) -> None:
    """The default labels are math text."""
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_locator(NullLocator())


def _draw_cactus(matrix: ResultMatrix, ranking: list[int], axes: Axes) -> None:
    cactus, lines, labels = matrix.compute_cactus(), [], list[str]()
    for index in [-1] * (len(ranking) > 1) + ranking:
        times = cactus[index].clip(_MIN_SECONDS)
        positions = np.unique(np.linspace(0, len(times) - 1, min(len(times), _MAX_LINE_POINTS)).astype(int))
        is_named = len(labels) < _MAX_LEGEND_SIZE
        colour = "black" if index < 0 else get_solver_colour(index) if is_named else "#cccccc"
        style = "--" if index < 0 else ".-" if len(times) < _MAX_LINE_POINTS / 3 else "-"
        [line] = axes.plot(
            positions + 1, times[positions], style, color=colour, zorder=2 + is_named, linewidth=1.2
        )
        if is_named:
            lines.append(line)
            labels.append(VIRTUAL_BEST if index < 0 else _make_label(matrix.solvers[index].name))
    axes.set(xlabel="solved", ylabel="seconds", yscale="log")
    axes.set_ylim(top=max(axes.get_ylim()[1], 11 * axes.get_ylim()[0]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    _set_log_labels(axes.yaxis)
    axes.grid(alpha=0.25)
    axes.legend(lines, labels, loc="lower right", fontsize="small", edgecolor="none")


def _draw_par2(scores: Scores, solvers: list[int], axes: Axes) -> None:
    for row, index in enumerate(solvers):
        score, colour = scores.solvers[index], get_solver_colour(index)
        if score.par2_interval:
            axes.plot(score.par2_interval, [row, row], color=colour, linewidth=2)
        axes.plot([score.par2 or 0.0], [row], "o", color=colour)
    if scores.virtual_best.par2 is not None and len(solvers) > 1:
        line = axes.axvline(scores.virtual_best.par2, color="black", linestyle="--", linewidth=1)
        axes.legend([line], [VIRTUAL_BEST], loc="upper right", frameon=False)
    axes.set_yticks(range(len(solvers)), [_make_label(scores.solvers[index].solver) for index in solvers])
    axes.set(xlabel="PAR2 (seconds)", xlim=(0, None), ylim=(len(solvers) - 0.5, -0.8))
    axes.grid(axis="x", alpha=0.25)


def _draw_scatter(matrix: ResultMatrix, first: int, second: int, axes: Axes) -> None:
    times = matrix.compute_paired_times(first, second)
    cutoff = max(matrix.cutoff, times[np.isfinite(times)].max(initial=0.0))
    times = times.clip(_MIN_SECONDS, 1.5 * cutoff)
    limits = (min(times.min(), cutoff / 10) / 1.5, 2 * cutoff)
    axes.plot(limits, limits, color=MUTED, linewidth=0.8)
    for draw_line in (axes.axhline, axes.axvline):
        draw_line(cutoff, color=MUTED, linestyle="--", linewidth=0.8)
    axes.plot(*times.T, "o", markersize=4, alpha=0.55, markeredgewidth=0, color=get_solver_colour(0))
    axes.set(xscale="log", yscale="log", xlim=limits, ylim=limits, aspect="equal")
    for axis, index in ((axes.xaxis, first), (axes.yaxis, second)):
        axis.set_label_text(f"{_make_label(matrix.solvers[index].name)}, seconds")
        _set_log_labels(axis)


def _draw_heat_map(scores: Scores, grid: Grid, axes: Axes) -> None:
    values = np.full((len(grid.row_values), len(grid.column_values)), np.nan)
    for position, index in grid.solvers.items():
        values[position] = np.nan if (par2 := scores.solvers[index].par2) is None else par2
    mesh = axes.pcolormesh(np.arange(values.shape[1]), np.arange(values.shape[0]), values, cmap="viridis_r")
    if values.size <= _MAX_ANNOTATED_CELLS:
        for row, column in np.argwhere(~np.isnan(values)).tolist():
            colour = "white" if values[row, column] > np.mean(mesh.get_clim()) else "black"
            axes.text(
                column, row, format_seconds(values[row, column]), ha="center", va="center", color=colour
            )
    axes.set_xticks(range(values.shape[1]), list(map(_make_label, grid.column_values)))
    axes.set_yticks(range(values.shape[0]), list(map(_make_label, grid.row_values)))
    axes.set(xlabel=_make_label(grid.column_parameter), ylabel=_make_label(grid.row_parameter))
    axes.invert_yaxis()
    axes.figure.colorbar(mesh, label="PAR2 (seconds)")
