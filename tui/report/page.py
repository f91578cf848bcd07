"""A report as one HTML page, which has no script and loads nothing."""

from collections.abc import Iterator
from html import escape

import numpy as np

from engine.app.report import Report
from engine.protocol.events.bench import Cell
from engine.protocol.values import format_number
from engine.state.outcomes import Outcome
from tui.escaping import escape_text
from tui.report.figures import draw_figures
from tui.report.summary import describe_scope, list_caveats, list_tables
from tui.report.table import Column, Table
from tui.report.tables import format_seconds

_MAX_TABLE_ROWS, _MAX_MATRIX_CELLS = 1000, 20_000
_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<title>solvetop report</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff; max-width: 72rem;
       margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.5rem; } h2 { font-size: 1.15rem; margin: 1.8rem 0 .5rem; }
section { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .2rem .7rem; text-align: left; border-bottom: 1px solid #e4e4e4; }
th { border-bottom-color: #222; }
.number, .runs td + td, .runs th + th { text-align: right; }
p, figcaption { color: #555; margin: .5rem 0; }
.caveat { border-left: 4px solid #e69f00; padding-left: .7rem; color: #222; }
.conflicts { border: 2px solid #c22; background: #fff3f3; padding: 0 1rem 1rem; margin-top: 1rem; }
.conflicts h2 { color: #c22; margin-top: 1rem; }
.figures { display: grid; gap: 1.5rem;
           grid-template-columns: repeat(auto-fill, minmax(min(28rem, 100%), 1fr)); }
figure { margin: 0; } svg { width: 100%; height: auto; }
.fastest { font-weight: 600; background: #e6f6f0; } .unsolved { color: #888; }
.wrong { color: #fff; background: #c22; }
</style>
"""


def format_page(report: Report) -> str:
    parts = [_HEAD, f"<h1>{_escape(describe_scope(report))}</h1>"]
    parts += [f'<p class="caveat">{_escape(text)}</p>' for text in list_caveats(report)]
    for position, table in enumerate(list_tables(report, _MAX_TABLE_ROWS)):
        parts.append(_format_table(table, "conflicts" if report.matrix.conflicts and not position else ""))
    parts.append('<h2>Figures</h2><div class="figures">')
    for caption, svg in draw_figures(report):
        parts.append(f"<figure>{svg}<figcaption>{_escape(caption)}</figcaption></figure>")
    parts += ["</div>", *_format_matrix(report)]
    rows = [[solver.name, solver.description] for solver in report.matrix.solvers]
    note = f"Sessions: {', '.join(path.stem for path in report.paths)}"
    parts.append(_format_table(Table("Setup", [Column("solver"), Column("description")], rows, note)))
    return "\n".join([*parts, "</html>\n"])


def _escape(text: str) -> str:
    return escape(escape_text(text))


def _format_table(table: Table, css_class: str = "") -> str:
    classes = [' class="number"' if column.is_number else "" for column in table.columns]

    def format_row(tag: str, cells: list[str]) -> str:
        pairs = zip(classes, cells, strict=True)
        return f"<tr>{''.join(f'<{tag}{name}>{escape(cell)}</{tag}>' for name, cell in pairs)}</tr>"

    rows = [format_row("th", [column.header for column in table.columns])]
    rows += [format_row("td", cells) for cells in table.format_rows()]
    note = f"<p>{_escape(table.note)}</p>" if table.note else ""
    heading = f'<section class="{css_class}"><h2>{_escape(table.title)}</h2>'
    return "\n".join([heading, "<table>", *rows, f"</table>{note}</section>"])


def _format_matrix(report: Report) -> Iterator[str]:
    matrix, ranking = report.matrix, report.scores.get_ranking()
    yield '<section class="runs"><h2>Runs</h2>'
    if matrix.outcomes.size > _MAX_MATRIX_CELLS:
        yield f"<p>{matrix.outcomes.size:,} runs are too many to show; --table runs has them.</p></section>"
        return
    headers = ["instance", *(matrix.solvers[index].name for index in ranking)]
    yield f"<table><tr>{''.join(f'<th>{_escape(header)}</th>' for header in headers)}</tr>"
    best_times = matrix.get_solve_times().min(axis=2)
    for instance, row in np.ndindex(best_times.shape):
        label = matrix.labels[instance] + (f" #{row + 1}" if best_times.shape[1] > 1 else "")
        cells = (
            _format_cell(report, Cell(instance, index, row + 1), best_times[instance, row])
            for index in ranking
        )
        yield f"<tr><td>{_escape(label)}</td>{''.join(cells)}</tr>"
    yield "</table><p>Seconds, the fastest in bold; objectives in brackets. Hover for details.</p></section>"


def _format_cell(report: Report, cell: Cell, best_seconds: float) -> str:
    matrix = report.matrix
    if not (run := matrix.get_run(cell)):
        return "<td></td>"
    outcome, seconds = matrix.get_outcome(cell), run.wall_s if matrix.uses_wall_time else run.cpu_s
    text, css_class = outcome.label, "wrong" if outcome is Outcome.WRONG else "unsolved"
    if outcome is Outcome.SOLVED:
        text, css_class = format_seconds(seconds), "fastest" if seconds == best_seconds else ""
    elif outcome is Outcome.CENSORED:
        text = f"censored at {format_seconds(seconds)}"
    if run.objective is not None:
        text += f" [{format_number(float(f'{run.objective:.9g}'))}]"
    title = matrix.get_wrong_cause(cell) or run.reason or run.status
    return f'<td class="{css_class}" title="{_escape(title)}">{text}</td>'
