"""`solvetop sessions`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.protocol.errors import InputError
from tui.cli import options
from tui.cli.options import PATH

if TYPE_CHECKING:
    from engine.storage.directory import SessionSummary


@click.group("sessions", invoke_without_command=True)
@options.sessions
@options.as_json
@click.pass_context
def sessions_group(context: click.Context, sessions: Path | None, as_json: bool) -> None:
    """List, show, export or delete saved sessions."""
    if not context.invoked_subcommand:
        context.invoke(list_command, sessions=sessions, as_json=as_json)


@sessions_group.command("list")
@click.argument("text", default="")
@options.sessions
@options.as_json
def list_command(text: str, sessions: Path | None, as_json: bool) -> None:
    """List sessions, the latest first. With TEXT, only those that contain it."""
    from engine.app.jobs import resolve_session_directory
    from engine.storage.directory import find_all_sessions, list_sessions
    from tui.cli.streams import print_stderr

    directory = resolve_session_directory(sessions)
    summaries = list_sessions(find_all_sessions(directory), print_stderr)
    matches = [summary for summary in summaries if text.lower() in summary.search_text.lower()]
    _print_sessions(matches, directory, as_json)


@sessions_group.command()
@click.argument("session", type=PATH, required=False)
@options.sessions
@options.as_json
def show_command(session: Path | None, sessions: Path | None, as_json: bool) -> None:
    """Print a session's results, by default the latest's."""
    from tui.cli.results import print_session_results

    print_session_results(resolve_session_paths(sessions, (session,))[0], as_json)


@sessions_group.command()
@click.argument("names", nargs=-1, type=PATH, metavar="[SESSION]...")
@click.option("--format", "format_", type=click.Choice(["csv", "json", "aslib"]), default="csv")
@click.option("--output", type=PATH, metavar="PATH", help="A file; for aslib, a directory (default: stdout).")
@options.sessions
@options.as_json
def export_command(
    names: tuple[Path, ...], format_: str, output: Path | None, sessions: Path | None, as_json: bool
) -> None:
    """Export the results of sessions, by default the latest's."""
    from engine.storage.export import export_sessions
    from tui.cli.streams import write_stdout

    if format_ == "aslib" and output is None:
        raise InputError("an ASlib scenario is a directory: specify it with --output")
    write_stdout(
        export_sessions(
            resolve_session_paths(sessions, names or (None,)), "json" if as_json else format_, output
        ).encode()
    )


@sessions_group.command()
@click.argument("names", nargs=-1, required=True, type=PATH, metavar="SESSION...")
@click.option("--yes", is_flag=True, help="Do not ask for confirmation.")
@options.sessions
@options.as_json
def rm_command(names: tuple[Path, ...], yes: bool, sessions: Path | None, as_json: bool) -> None:
    """Delete sessions. The models no longer learn from them."""
    from engine.storage.directory import check_deletable, delete_session
    from tui.cli.streams import print_json, require_confirmation

    paths = list(dict.fromkeys(map(check_deletable, resolve_session_paths(sessions, names))))
    if not yes:
        require_confirmation("\n".join(map(str, paths)), "Delete?")
    for path in paths:
        delete_session(path)
        if as_json:
            print_json({"deleted": str(path)})


def _print_sessions(summaries: "list[SessionSummary]", directory: Path, as_json: bool) -> None:
    from tui.cli.streams import print_json, print_stderr
    from tui.cli.tables import TableColumn, print_table
    from tui.formatting import format_duration, format_quantity
    from tui.progress import describe_session, describe_session_status

    if as_json:
        for summary in summaries:
            print_json(summary)
        return
    columns = [
        TableColumn("session", 34),
        TableColumn("status", 11),
        TableColumn("time", 6, is_right_aligned=True, gap=2),
        TableColumn("instances"),
    ]
    rows = [
        (
            str(Path(summary.session).relative_to(directory).with_suffix("")),
            describe_session_status(summary),
            format_duration(summary.wall_s),
            describe_session(summary),
        )
        for summary in summaries
    ]
    print_table(columns, rows, show_header=False)
    print_stderr(f"{format_quantity(len(summaries), 'session')} in {directory}")


def resolve_session_paths(sessions: Path | None, names: tuple[Path | None, ...]) -> list[Path]:
    from engine.app.jobs import resolve_session_directory
    from engine.storage.directory import find_session

    return [find_session(resolve_session_directory(sessions), name) for name in names]
