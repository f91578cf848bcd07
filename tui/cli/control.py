"""The commands that act on a running session."""

import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from engine.protocol.errors import InputError, make_unknown_name_error
from tui.cli import options
from tui.cli.options import PATH

if TYPE_CHECKING:
    from engine.app.connection import RunConnection
    from engine.state import RaceState


@click.command("attach")
@click.argument("session", type=PATH, required=False)
@options.output
def attach_command(session: Path | None, headless: bool, as_json: bool, sessions: Path | None) -> None:
    """Watch and steer a running session, by default the latest.

    Without the app, print every result, earlier ones too, and exit with the run's status. Ctrl-C leaves the
    run going.
    """
    from tui.cli.headless import follow_run
    from tui.cli.launch import exit_with_status, has_terminal, show_run

    is_headless = headless or as_json or not has_terminal()
    run = _attach_session(sessions, session, reports_skipped_results=is_headless)
    if not is_headless:
        show_run(run)
    try:
        with closing(run):
            follow_run(run, as_json)
    except KeyboardInterrupt:
        sys.exit(130)
    exit_with_status(run)


@click.command("stop")
@click.argument("session", type=PATH, required=False)
@options.sessions
@options.as_json
def stop_command(session: Path | None, sessions: Path | None, as_json: bool) -> None:
    """End a running session, by default the latest. `solvetop resume` continues it."""
    from tui.cli.streams import print_json, print_stderr

    run = _attach_session(sessions, session)
    was_running = not run.state.ended
    if not (was_running or session):
        raise InputError("no session is running")
    run.stop()
    assert run.state.ended
    if as_json:
        print_json({"session": str(run.session), "status": run.state.ended.outcome})
    else:
        print_stderr(f"{'Stopped' if was_running else 'Not running:'} {run.session}")


@click.command("add")
@click.argument("session", type=PATH)
@click.argument("paths", nargs=-1, type=click.Path(), metavar="[PATH]...")
@options.solver
@options.sessions
@options.as_json
def add_command(
    session: Path, paths: tuple[str, ...], solver: tuple[str, ...], sessions: Path | None, as_json: bool
) -> None:
    """Add instances and solvers to a running batch. A solver also joins the races that have started."""
    from engine.app.additions import create_add_commands
    from engine.app.jobs import resolve_session_directory
    from engine.storage.directory import find_session
    from engine.storage.session import open_session
    from tui.cli.streams import print_json, print_stderr
    from tui.formatting import format_quantity

    if not (paths or solver):
        raise InputError("give a PATH or a --solver to add")
    with open_session(find_session(resolve_session_directory(sessions), session)) as reader:
        if reader.kind == "bench":
            raise InputError(
                "a benchmark is extended after it has ended or stopped: `solvetop resume SESSION --solver` "
                "adds solvers, and `solvetop bench PATH... --reuse SESSION` adds instances"
            )
    with closing(_attach_running_session(sessions, session)) as run:
        commands = create_add_commands(run.job, paths, solver)
        instance_count, solver_count = (
            len(_get_batch_state(run).instances),
            len(_get_batch_state(run).solvers),
        )
        for command in commands:
            run.apply_command(command)
    state = _get_batch_state(run)
    instances, names = (
        state.instances[instance_count:],
        [added.name for added in state.solvers[solver_count:]],
    )
    if as_json:
        print_json({"session": str(run.session), "instances": instances, "solvers": names})
    else:
        solver_text = format_quantity(len(names), "solver") + (f": {', '.join(names)}" if names else "")
        print_stderr(f"Added {format_quantity(len(instances), 'instance')} and {solver_text}")


@click.command("steer")
@click.argument("session", type=PATH, required=False)
@click.option("--front", multiple=True, metavar="INSTANCE", help="Move it to the front of the queue.")
@click.option("--back", multiple=True, metavar="INSTANCE", help="Move it to the back of the queue.")
@click.option("--retry", multiple=True, metavar="INSTANCE", help="Queue an undecided instance again.")
@click.option("--timeout", type=float, metavar="S", help="For --retry (default: twice the last one).")
@click.option("--cores", type=click.IntRange(1), metavar="N", help="Change the number of cores.")
@click.option("--pause/--continue", default=None, help="Stop every solver and the clock, or go on.")
@options.sessions
@options.as_json
def steer_command(
    session: Path | None,
    front: tuple[str, ...],
    back: tuple[str, ...],
    retry: tuple[str, ...],
    timeout: float | None,
    cores: int | None,
    pause: bool | None,
    sessions: Path | None,
    as_json: bool,
) -> None:
    """Manage a running batch, by default the latest. Any run can be paused.

    An INSTANCE is a path, or a name as in the results. Its options may be repeated.
    """
    from engine.protocol.commands import BatchCommand, MoveInstance, RetryInstance, SetCores, SetPaused
    from tui.cli.streams import print_json

    if timeout is not None and not (retry and 0 < timeout < math.inf):
        raise InputError("--timeout needs --retry, and a number of seconds above 0")
    if not (front or back or retry or cores) and pause is None:
        raise InputError("give --front, --back, --retry, --cores, --pause or --continue")
    with closing(_attach_running_session(sessions, session)) as run:
        commands: list[BatchCommand | SetPaused] = [SetPaused(True)] if pause else []
        commands += [RetryInstance(_find_instance(run, name), timeout) for name in retry]
        commands += [MoveInstance(_find_instance(run, name), True) for name in reversed(front)]
        commands += [MoveInstance(_find_instance(run, name), False) for name in back]
        commands += [SetCores(cores)] if cores else []
        commands += [SetPaused(False)] if pause is False else []
        for command in commands:
            run.apply_command(command)
    if as_json:
        print_json({"session": str(run.session), "is_paused": run.state.is_paused})


def _get_batch_state(run: "RunConnection") -> "RaceState":
    """Wait until the engine has listed its instances."""
    from engine.state import RaceState

    while isinstance(run.state, RaceState) and not (run.state.instances or run.state.ended):
        run.poll(1.0)
    if not isinstance(run.state, RaceState):
        raise InputError(f"{run.session}: not a batch of races")
    return run.state


def _find_instance(run: "RunConnection", name: str) -> int:
    state = _get_batch_state(run)
    for names, key in ((state.instances, str(Path(name).absolute())), (state.labels, name)):
        if key in names:
            return names.index(key)
    raise make_unknown_name_error("the batch has no instance", name, state.labels)


def _attach_running_session(directory: Path | None, name: Path | None) -> "RunConnection":
    run = _attach_session(directory, name)
    if run.state.ended:
        raise InputError(f"{run.session} is not running; `solvetop resume` continues a run that has ended")
    return run


def _attach_session(
    directory: Path | None, name: Path | None, reports_skipped_results: bool = False
) -> "RunConnection":
    from engine.app.connection import attach_run
    from engine.app.jobs import resolve_session_directory
    from engine.storage.directory import find_running_session

    path = find_running_session(resolve_session_directory(directory), name)
    return attach_run(path.absolute(), reports_skipped_results)


CONTROL_COMMANDS = (attach_command, add_command, steer_command, stop_command)
