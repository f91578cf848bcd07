"""Runs a job, in the app or headless."""

import os
import shlex
import sys
from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from engine.app.connection import RunConnection, start_run
from engine.app.jobs import resolve_session_directory
from engine.protocol.events.base import PhaseChanged, RunEnded, RunStarted, WarningIssued
from engine.protocol.events.bench import CellMeasured
from engine.protocol.events.race import Result
from engine.protocol.jobs import Job
from engine.state import BenchState, RaceState, RunState
from engine.storage.output import create_output_writer
from engine.storage.session import open_session
from tui.cli.headless import follow_run
from tui.cli.results import print_results
from tui.cli.streams import print_json, print_line, print_stderr
from tui.feeds import Feed, LiveFeed
from tui.job_descriptions import describe_excluded_files


def has_terminal() -> bool:
    return sys.stdout.isatty() and sys.stdin.isatty()


def run_app(source: Feed | Path, startup_message: str | None = None) -> int:
    """Return the app's exit status."""
    from tui.app import SolvetopApp

    app = SolvetopApp(source, startup_message)
    try:
        app.run()
    finally:
        app.close_runs()
    return app.return_code or 0


def launch_job(
    job: Job,
    headless: bool,
    as_json: bool,
    output: Path | None = None,
    startup_message: str | None = None,
    detach: bool = False,
) -> NoReturn:
    """Run `job`, and exit once it is detached, or its results are printed and its processes have exited."""
    writer = create_output_writer(output, job, is_resumed=bool(job.resumes)) if output else None
    # The engine imports its libraries while this process imports Textual.
    run, excluded = start_run(job, writer), describe_excluded_files(job)
    if not (detach or headless or as_json) and has_terminal():
        show_run(run, startup_message or describe_excluded_files(job, max_names=5), excluded)
    with closing(run):
        for message in filter(None, (startup_message, excluded)):
            print_stderr(message)
        if detach:
            _detach_once_started(run, as_json)
        follow_run(run, as_json)
    exit_with_status(run)


def show_run(run: RunConnection, startup_message: str | None = None, footnote: str | None = None) -> NoReturn:
    """Show `run` in the app. Unless the user detaches, print its results afterwards."""
    with closing(run):
        run_app(LiveFeed(run), startup_message)
    if not run.is_detached:
        if footnote:
            print_stderr(footnote)
        print_results(run.state, run.session)
    exit_with_status(run)


def exit_with_status(run: RunConnection) -> NoReturn:
    if run.is_detached:
        _print_attach_hint(run)
        sys.exit(0)
    sys.exit(_get_exit_status(run.state))


def _detach_once_started(run: RunConnection, as_json: bool) -> None:
    """Wait until the engine has accepted its input. Return only if it has refused it."""
    has_started = False
    while not (has_started or run.state.ended):
        for _, event in run.poll(1.0):
            if isinstance(event, WarningIssued):
                print_stderr(event.text)
            elif not isinstance(event, RunStarted | PhaseChanged | RunEnded):
                has_started = True
    if not has_started or (run.state.ended and run.state.ended.outcome == "refused"):
        return
    run.detach()
    if as_json:
        print_json({"session": run.session and str(run.session)})
    else:
        print_line(str(run.session))
        _print_attach_hint(run)
    sys.exit(0)


def _print_attach_hint(run: RunConnection) -> None:
    assert run.session
    directory = os.environ.get("SOLVETOP_SESSIONS")
    is_listed = run.session.parent == resolve_session_directory(Path(directory) if directory else None)
    name = shlex.quote(run.session.stem if is_listed else str(run.session))
    print_stderr(f"The run goes on. To return to it: solvetop attach {name}")


def write_session_output(session_path: Path, output: Path) -> None:
    """Write the solution files of a complete session to `output`."""
    with open_session(session_path) as session:
        writer = create_output_writer(output, session.read_latest(RunStarted, 1)[0].job, is_resumed=True)
        for record in session.read_events():
            writer.write(record.event)


def _get_exit_status(state: RunState) -> int:
    if state.ended and state.ended.has_lost_output:
        return 2
    outcome = state.ended.outcome if state.ended else "interrupted"
    if outcome == "interrupted" and not state.is_decided:
        return 130
    results: Collection[Result | CellMeasured] = ()
    if isinstance(state, RaceState | BenchState):
        results = state.runs if isinstance(state, BenchState) else state.results.values()
    if outcome == "refused" or any(result.bad_input for result in results):
        return 2
    if any(result.wrong for result in results) or (isinstance(state, BenchState) and state.find_conflicts()):
        return 1
    return 0 if state.is_decided else 1
