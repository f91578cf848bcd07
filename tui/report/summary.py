"""What a report says in words, and which tables it shows, in the terminal and on the page."""

from collections.abc import Iterator

import numpy as np

from engine.app.report import Report
from engine.state.outcomes import Outcome
from tui.formatting import format_quantity
from tui.report import tables
from tui.report.table import Table

_MIN_CPU_FRACTION = 0.9


def describe_scope(report: Report) -> str:
    matrix, timeout = report.matrix, report.measurements.timeout
    repetition_count = matrix.outcomes.shape[1]
    return (
        f"{format_quantity(len(report.scores.get_ranking()), 'solver')} on "
        f"{format_quantity(len(matrix.instances), 'instance')}"
        + (f", {repetition_count} repetitions" if repetition_count > 1 else "")
        + (f", timeout {timeout:g} s" if timeout else "")
        + (" (simulated)" if report.measurements.is_simulated else "")
    )


def list_caveats(report: Report) -> Iterator[str]:
    matrix = report.matrix
    if (matrix.outcomes == Outcome.CENSORED).any():
        yield "A race gives only lower bounds for its losers' times. `solvetop bench` measures them."
    if missing_count := int((matrix.outcomes == Outcome.MISSING).sum()):
        yield f"Missing runs: {missing_count:,}. Each solver is scored on the runs that it has."
    if report.measurements.has_search:
        yield "The times of `solvetop solve` are wall seconds."
    if report.has_mixed_timeouts:
        yield f"The sessions' timeouts differ. All runs are judged at {matrix.cutoff:g} s."
    if report.comparison:
        yield "Where both sessions have a run, the ranking takes that of the second."
    timeout_seconds = matrix.seconds[matrix.outcomes == Outcome.TIMEOUT]
    if len(timeout_seconds) and (fraction := np.median(timeout_seconds) / matrix.cutoff) < _MIN_CPU_FRACTION:
        yield (
            f"Runs that timed out got a median of {fraction:.0%} of the timeout as CPU time: the machine was "
            "busy, or the solvers were waiting."
        )


def list_tables(report: Report, max_row_count: int) -> Iterator[Table]:
    """Yield the tables that have rows. All but the ranking are cut to `max_row_count` rows."""
    names = ["conflicts", "solvers", "comparison", "changes", "directories", "race"]
    if len(report.instances_by_directory) == 1:
        names.remove("directories")
    for name in names:
        table = tables.TABLE_FACTORIES[name](report)
        if name not in ("solvers", "comparison") and len(table.rows) > max_row_count:
            note = f"Only some of {len(table.rows):,} rows; --table {name} has them all."
            if name == "directories":
                leader_count = max(max_row_count // len(report.instances_by_directory) - 1, 1)
                table = tables.make_directory_table(report, leader_count)
            table = table._replace(rows=table.rows[:max_row_count], note=note)
        if table.rows:
            yield table
