"""Prints a report, and writes its files."""

import shutil
import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from engine.app.report import Report
from engine.protocol.errors import InputError
from engine.report.comparison import CHANGE_KINDS
from engine.storage.output import check_writable, write_output
from tui.cli.streams import print_json, print_line, write_stdout
from tui.cli.tables import TableColumn, print_table
from tui.report.summary import describe_scope, list_caveats, list_tables
from tui.report.table import Table, format_table_as_csv, format_table_as_latex
from tui.report.tables import TABLE_FACTORIES

_FORMATTERS = {"csv": format_table_as_csv, "latex": format_table_as_latex}
_FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".csv": "csv", ".tex": "latex"}
_MAX_TEXT_ROWS, _MAX_TEXT_WIDTH = 40, 110


def check_output_paths(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    for path in outputs:
        if not (format_name := _FORMATS_BY_SUFFIX.get(path.suffix.lower())):
            raise InputError(f"--output {path}: the name must end in .html, .csv or .tex")
        if format_name == "html" and not find_spec("matplotlib"):
            raise InputError(
                "an HTML report needs matplotlib; run pip install '.[report]' in solvetop's clone"
            )
        check_writable(path, inputs)


def write_report(report: Report, path: Path, table_name: str | None) -> None:
    if (format_name := _FORMATS_BY_SUFFIX[path.suffix.lower()]) == "html":
        from tui.report.page import format_page

        write_output(path, format_page(report))
    else:
        write_output(path, _FORMATTERS[format_name](TABLE_FACTORIES[table_name or "solvers"](report)))


def print_report(report: Report, table_name: str | None, format_name: str) -> None:
    if format_name != "text":
        write_stdout(_FORMATTERS[format_name](TABLE_FACTORIES[table_name or "solvers"](report)))
    elif table_name:
        _print_table(TABLE_FACTORIES[table_name](report))
    else:
        for text in (describe_scope(report), *list_caveats(report)):
            _print_paragraph(text)
        for table in list_tables(report, _MAX_TEXT_ROWS):
            print_line("")
            _print_table(table)


def print_report_as_json(report: Report) -> None:
    changes_by_solver = {}
    for solver in report.comparison.solvers if report.comparison else ():
        instances = report.comparison.matrix.instances if report.comparison else []
        changes_by_solver[solver.name] = {
            kind: [instances[change.instance] for change in solver.changes if change.kind == kind]
            for kind in CHANGE_KINDS
        }
    for index in report.scores.get_ranking():
        score = report.scores.solvers[index]
        conflicts = [
            report.matrix.instances[instance]
            for instance, conflict in report.matrix.conflicts.items()
            if any(cell.solver == index for cell in (*conflict.wrong, *conflict.disputed))
        ]
        print_json(score, conflicts=conflicts, changes=changes_by_solver.get(score.solver))


def _print_table(table: Table) -> None:
    print_line(table.title)
    columns = [
        TableColumn(column.header, is_right_aligned=column.is_number, gap=2) for column in table.columns
    ]
    print_table(columns, list(table.format_rows()))
    _print_paragraph(table.note if table.rows else "(no rows)")


def _print_paragraph(text: str) -> None:
    for line in textwrap.wrap(text, min(shutil.get_terminal_size().columns, _MAX_TEXT_WIDTH)):
        print_line(line)
