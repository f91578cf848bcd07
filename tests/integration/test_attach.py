"""Runs that outlive their terminal, and their control socket."""

import errno
import fcntl
import os
import shutil
import socket
import sqlite3
import stat
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from benchmarks.detached_runs import (
    GATED_SOLVER,
    find_run_processes,
    run_random_sequence,
    wait_for_state,
    write_gated_instances,
)
from benchmarks.harness import (
    UNSOLVABLE_TRAP,
    has_exited,
    make_race_job,
    make_solve_job,
    observe_run,
    wait_until,
)
from engine.app.additions import create_add_commands
from engine.app.connection import attach_run, start_run
from engine.protocol.commands import MoveInstance, OverrideSolver, Quit, SetCores
from engine.protocol.errors import InputError
from engine.protocol.events.base import CommandReceived
from engine.protocol.events.race import InstanceEnded
from engine.protocol.events.search import PreparationStarted, SearchProgress, SubproblemClosed
from engine.runtime.unix_sockets import connect_socket
from engine.solvers.portfolio_files import choose_portfolio
from engine.storage.locks import get_lock_path, is_session_running, read_run_address
from engine.storage.player import read_final_state
from engine.storage.session import open_session
from tests.support.running import LONG_SEARCH, run_json, run_solvetop

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs SO_PEERCRED")
NOBODY = 65534


@pytest.fixture
def gated_run(start_detached, tmp_path):
    """The session of a batch of one instance, and that instance."""
    (path,) = write_gated_instances(tmp_path, 1)
    session = start_detached("race", path, "--solver", GATED_SOLVER, "--cores", 1)
    wait_for_state(session, lambda state: state.running)
    return session, path


def read_commands(session):
    with open_session(session) as reader:
        return [event.command for event in reader.read_latest(CommandReceived)]


def test_random_clients_lose_no_answer(tmp_path):
    expected, reported = run_random_sequence(tmp_path, seed=0)
    assert reported
    assert reported == [expected] * len(reported)


@pytest.mark.parametrize(("victim", "status"), [(None, "interrupted"), (0, "killed"), (2, "killed")])
def test_nothing_is_left_after_stop_or_a_kill(gated_run, victim, status):
    session, _ = gated_run
    processes, socket_path = find_run_processes(session), read_run_address(session).socket_path
    with closing(attach_run(session)) as client:
        if victim is None:
            run_json("stop")
        else:
            processes[victim].kill()
        wait_until(lambda: client.poll(0.1) is not None and client.state.ended)
    wait_until(lambda: all(map(has_exited, processes)) and not socket_path.parent.exists())
    assert client.state.ended.outcome == run_json("sessions", "list")[0]["status"] == status


def test_malformed_commands_are_refused_and_the_run_goes_on(gated_run):
    session, path = gated_run
    lines = [
        b"\xff\xfe",
        b"[" * 100_000,
        b'{"type": "StartRace"}',
        b'{"type": "Override", "instance": 0, "solver": 1, "action": "raise"}',
        b'{"type": "Override", "instance": 0, "solver": -1, "action": "raise"}',
        b'{"type": "Override", "instance": 0, "solver": 0, "action": "explode"}',
        b'{"type": "SteerSubproblems", "round": 1, "ids": [0], "action": "split"}',
        b'{"type": "SetCores", "count": 0}',
        b'{"type": "RetryInstance", "instance": 0, "timeout": -1}',
        b'{"type": "AddInstances", "instances": ["relative.cnf"], "fingerprints": {}}',
        b'{"type": "AddSolvers", "commands": [{"name": "x", "arguments": [], "family": "x"}]}',
    ]
    with (
        connect_socket(read_run_address(session).socket_path) as connection,
        connection.makefile("rb") as file,
    ):
        connection.sendall(b"\n".join([*lines, b"half a li"]))
        refusals = (line for line in file if msgspec.json.decode(line)["type"] == "Refusal")
        assert all(b"Command refused" in next(refusals) for _ in lines)
    path.write_text("open")
    assert run_json("attach", session)[0]["status"] == "solved"
    assert not read_commands(session)


def test_a_command_is_not_refused_for_an_earlier_one(gated_run):
    with closing(attach_run(gated_run[0])) as run:
        run.send(MoveInstance(0, is_to_front=True))
        run.apply_command(SetCores(1))
        with pytest.raises(InputError, match="only a queued instance"):
            run.apply_command(MoveInstance(0, is_to_front=True))


def run_as_nobody(function):
    """Return the name of the exception that `function` raises in a child of another user, or its result."""
    read_fd, write_fd = os.pipe()
    if not (pid := os.fork()):
        try:
            os.setgid(NOBODY)
            os.setuid(NOBODY)
            os.write(write_fd, repr(function()).encode())
        except Exception as error:
            os.write(write_fd, f"{type(error).__name__}: {error}".encode())
        finally:
            os._exit(0)
    os.close(write_fd)
    with os.fdopen(read_fd) as file:
        outcome = file.read()
    os.waitpid(pid, 0)
    return outcome


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to switch users")
def test_another_user_can_neither_steer_nor_add_a_solver(start_detached, monkeypatch, request):
    public = Path(tempfile.mkdtemp(dir="/tmp"))
    request.addfinalizer(lambda: shutil.rmtree(public))
    public.chmod(0o755)
    monkeypatch.setenv("TMPDIR", str(public))
    session = start_detached("race", __file__, "--solver", "sh -c 'sleep 999'", "--sessions", public)
    state, socket_path = (
        wait_for_state(session, lambda state: state.running),
        read_run_address(session).socket_path,
    )
    assert [stat.S_IMODE(path.stat().st_mode) for path in (socket_path.parent, socket_path)] == [0o700, 0o600]
    commands = [OverrideSolver(0, 0, "drop"), *create_add_commands(state.job, [], ["true"]), Quit()]

    def send_commands():
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(socket_path))
            connection.sendall(b"".join(msgspec.json.encode(command) + b"\n" for command in commands))
            return connection.recv(1)

    assert "another user runs it" in run_as_nobody(lambda: attach_run(session))
    assert run_as_nobody(send_commands).startswith("PermissionError")
    socket_path.parent.chmod(0o755)
    socket_path.chmod(0o666)
    assert run_as_nobody(send_commands).startswith(("b''", "ConnectionResetError", "BrokenPipeError"))
    attach_run(session).stop()
    assert read_commands(session) == [Quit()]
    assert len(read_final_state(session).solvers) == 1


def test_long_paths_and_a_file_system_without_locks(start_detached, tmp_path, monkeypatch):
    (directory := tmp_path / ("x" * 200)).mkdir()
    monkeypatch.setenv("TMPDIR", str(directory))
    session = start_detached("race", __file__, "--solver", "sh -c 'sleep 999'", "--sessions", directory)
    assert not any(path.is_socket() for path in directory.iterdir())

    def refuse_lock(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse_lock)
    wait_for_state(session, lambda state: state.running)
    find_run_processes(session)[0].kill()
    wait_until(lambda: not is_session_running(session))


def test_a_foreign_session_cannot_steer_another_run(gated_run, tmp_path):
    session, _ = gated_run
    foreign = Path(shutil.copy(Path(__file__).parents[2] / "sessions/race.solvetop", tmp_path))
    shutil.copy(get_lock_path(session), get_lock_path(foreign))
    assert "is not running" in run_solvetop("add", foreign, "--solver", "true").stderr
    with get_lock_path(foreign).open("rb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with pytest.raises(InputError, match="another run"):
            attach_run(foreign)
    assert not read_commands(session)


def test_a_client_that_falls_behind_catches_up_from_a_snapshot(sessions, monkeypatch):
    monkeypatch.setattr("engine.app.server._MAX_BACKLOG_BYTES", 0)
    monkeypatch.setattr("threading.active_count", lambda: 1)
    with closing(
        start_run(make_race_job(sessions, *(f"trap:2x{size}" for size in range(1, 61)), UNSOLVABLE_TRAP))
    ) as owner:
        wait_until(lambda: owner.poll(0.1) is not None and owner.session)
        with closing(attach_run(owner.session, reports_skipped_results=True)) as client:
            wait_until(lambda: owner.poll(0.1) is not None and len(owner.state.results) == 60)
            initial_state, events = client.state, []
            wait_until(lambda: events.extend(client.poll(0.1)) or len(client.state.results) == 60)
    assert client.state is not initial_state
    assert sorted(event.instance for _, event in events if isinstance(event, InstanceEnded)) == list(
        range(60)
    )


def test_a_reader_that_holds_the_session_loses_no_event(sessions, tmp_path):
    paths = write_gated_instances(tmp_path, 2)
    with observe_run(
        make_race_job(sessions, *paths, portfolio=choose_portfolio(None, [GATED_SOLVER]))
    ) as live:
        live.wait_until(lambda: live.state.running)
        with closing(sqlite3.connect(live.run.session)) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT count(*) FROM events").fetchall()
            paths[0].write_text("open")
            live.wait_until(lambda: live.state.results)
        paths[1].write_text("open")
        live.wait_for_end()
    assert read_final_state(live.run.session) == live.state


def test_a_resumed_search_starts_from_its_saved_bound_and_progress(sessions):
    job = make_solve_job(sessions, **LONG_SEARCH, frontier=12)
    with observe_run(job) as live:
        live.wait_until(lambda: any(event.outcome == "solved" for event in live.get_events(SubproblemClosed)))
    saved = read_final_state(live.run.session)
    assert 0 < saved.progress.fraction < 1
    with observe_run(msgspec.structs.replace(job, resumes=str(live.run.session))) as resumed:
        for event_type in (PreparationStarted, SearchProgress):
            resumed.wait_until(lambda event_type=event_type: resumed.get_events(event_type))
            assert resumed.state.upper_bound <= saved.upper_bound + 1e-6
            assert resumed.state.progress.fraction >= saved.progress.fraction
