"""`solvetop report`."""

import gc
import sys
from pathlib import Path

import click

from tui.cli import options
from tui.cli.options import PATH

TABLE_NAMES = (
    *("solvers", "directories", "conflicts", "comparison", "changes"),
    *("race", "runs", "cactus", "curves"),
)


@click.command("report")
@click.argument("names", nargs=-1, type=PATH, metavar="[SESSION]...")
@click.option(
    "--output",
    "outputs",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Write a page with figures (.html), or one table (.csv, .tex). May be repeated.",
)
@click.option(
    "--table", type=click.Choice(TABLE_NAMES), help="The table to print or write (default: solvers)."
)
@click.option(
    "--format", "format_name", type=click.Choice(["text", "csv", "latex"]), default="text", help="For stdout."
)
@click.option("--wall", is_flag=True, help="Compare wall time, in place of CPU time.")
@click.option(
    "--simulate",
    "sample_size",
    type=click.IntRange(0),
    metavar="N",
    help="Simulate a race on at most N instances (default: fewer for more solvers).",
)
@options.expected
@options.sessions
@options.as_json
def report_command(
    names: tuple[Path, ...],
    outputs: tuple[Path, ...],
    table: str | None,
    format_name: str,
    wall: bool,
    sample_size: int | None,
    expected: Path | None,
    sessions: Path | None,
    as_json: bool,
) -> None:
    """Compare the solvers of sessions, by default the latest.

    Given two sessions, it also shows what got faster, slower or wrong from the first to the second.
    """
    import engine.runtime.environment  # noqa: F401
    from engine.app.report import Report
    from tui.cli.sessions import resolve_session_paths
    from tui.cli.streams import print_stderr
    from tui.report.output import check_output_paths, print_report, print_report_as_json, write_report

    # A large matrix is many long-lived objects, which the default threshold would scan repeatedly.
    gc.set_threshold(100_000)
    paths = resolve_session_paths(sessions, names or (None,))
    check_output_paths(outputs, [*paths, *filter(None, [expected])])
    report = Report(paths, expected, wall, sample_size)
    for path in outputs:
        write_report(report, path, table)
        print_stderr(f"wrote {path}")
    if as_json:
        print_report_as_json(report)
    elif not (outputs and table):
        print_report(report, table, format_name)
    if expected and report.matrix.conflicts:
        sys.exit(1)
