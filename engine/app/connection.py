"""A client of a run's server: start a run or attach to one, follow its state, and send it commands."""

import math
import os
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from engine.app.server import serve_run
from engine.protocol.codec import decode_event
from engine.protocol.commands import (
    AddInstances,
    AddSolvers,
    BatchCommand,
    Command,
    MoveInstance,
    Quit,
    RetryInstance,
    SetCores,
    SetPaused,
)
from engine.protocol.control import Detach, EventBatch, Refusal, ServerMessage, Snapshot
from engine.protocol.errors import InputError
from engine.protocol.events import TimedEvent
from engine.protocol.events.base import CommandReceived, CommandRefused, PauseChanged, RunEnded
from engine.protocol.events.batch import BatchExtended, CoresChanged, InstanceMoved, InstanceRetried
from engine.protocol.jobs import Job, get_job_kind
from engine.runtime.line_reader import LineReader
from engine.runtime.resources import get_core_lock_fds
from engine.runtime.unix_sockets import connect_socket
from engine.state import RunState, create_state
from engine.storage.keyframes import STATE_VERSION, decode_state
from engine.storage.locks import is_session_running, read_run_address
from engine.storage.output import OutputWriter
from engine.storage.player import Player
from engine.storage.session import open_session

_ATTACH_TIMEOUT, _RETRY_INTERVAL = 10.0, 0.02
_MAX_READS_PER_POLL = 64
_EFFECTS = {
    AddInstances: BatchExtended,
    AddSolvers: BatchExtended,
    MoveInstance: InstanceMoved,
    RetryInstance: InstanceRetried,
    SetCores: CoresChanged,
    SetPaused: PauseChanged,
}
_decode_message = msgspec.json.Decoder(ServerMessage).decode


class RunConnection:
    """`state` always ends with `RunEnded`, even if the server is killed."""

    def __init__(self, connection: socket.socket | None, state: RunState, session: Path | None) -> None:
        self.state, self.session = state, session
        self.is_detached = False
        self.reports_skipped_results = False
        """Whether `poll` also returns the results among the events that a snapshot stands for."""
        self.wait_for_server: Callable[[], object] | None = None
        """Set for the client that started the run."""
        self._connection = connection
        self._reader = LineReader(connection.fileno()) if connection else None
        self._event_count = 0
        self._records: list[TimedEvent] = []

    @property
    def job(self) -> Job | None:
        return self.state.job

    @property
    def is_owner(self) -> bool:
        """Whether the run ends with this client."""
        return self.wait_for_server is not None and not self.is_detached

    def poll(self, timeout: float = 0) -> list[TimedEvent]:
        """Apply and return the records since the last call, waiting up to `timeout` seconds for the first."""
        self.receive(0 if self._records else timeout)
        records, self._records = self._records, []
        return records

    def receive(self, timeout: float) -> None:
        """Update `state`, and keep the records for `poll`."""
        for _ in range(_MAX_READS_PER_POLL):
            if not self._reader or not select.select([self._reader.fd], [], [], timeout)[0]:
                break
            timeout = 0
            for line in self._reader.read():
                self._handle_message(_decode_message(line))
            if self._reader.at_end:
                self._disconnect()
                if self.wait_for_server:
                    with suppress(ChildProcessError):
                        self.wait_for_server()
        if not (self._reader or self.state.ended or self.is_detached):
            self._read_end_from_session()

    def send(self, command: Command | Detach) -> None:
        """It is dropped if the run has ended."""
        remaining = memoryview(msgspec.json.encode(command) + b"\n")
        with suppress(OSError):
            while remaining and (connection := self._connection):
                select.select([], [connection], [])
                with suppress(BlockingIOError):
                    remaining = remaining[os.write(connection.fileno(), remaining) :]

    def apply_command(self, command: BatchCommand | SetPaused) -> None:
        """Send `command`, and wait until `state` shows its effect. Raise InputError if it is refused."""
        self.poll()
        self.send(command)
        is_received = False
        while not self.state.ended:
            for _, event in self.poll(1.0):
                if isinstance(event, CommandRefused) and event.command in (None, command):
                    raise InputError(event.reason)
                if is_received and isinstance(event, _EFFECTS[type(command)]):
                    return
                is_received |= event == CommandReceived(command)
        raise InputError(f"{self.session}: the run has ended")

    def detach(self) -> None:
        """Leave the run going."""
        if self.state.ended:
            return
        if not self.session:
            raise InputError("this run is not being saved, so it cannot be detached")
        self.send(Detach())
        self.is_detached = True
        self._disconnect()

    def stop(self) -> None:
        """End the run, and wait until its processes are gone."""
        self.send(Quit())
        while self._reader:
            self.receive(1.0)

    def close(self) -> None:
        """Stop the run if this client owns it."""
        if self.is_owner:
            self.stop()
        elif self._connection:
            self.is_detached = not self.state.ended
            self._disconnect()

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._reader = None

    def _handle_message(self, message: ServerMessage) -> None:
        match message:
            case EventBatch():
                if self.wait_for_server:
                    self.session = Path(message.session) if message.session else None
                self._event_count += len(message.records)
                for timestamp, body in message.records:
                    self._apply(TimedEvent(timestamp, decode_event(bytes(body))))
            case Refusal():
                self._records.append(TimedEvent(self.state.time, CommandRefused(message.reason)))
            case Snapshot():
                if not self.session or message.session_name != self.session.resolve().name:
                    raise InputError(f"{self.session}: its lock file names the socket of another run")
                is_compatible = message.state_version == STATE_VERSION
                if not (is_compatible and (state := decode_state(message.state, type(self.state)))):
                    raise InputError(f"{self.session}: another version of solvetop runs it")
                self._skip_to(state, message.event_count)

    def _apply(self, record: TimedEvent) -> None:
        self.state.apply(record)
        self._records.append(record)

    def _skip_to(self, state: RunState, event_count: int) -> None:
        if self.reports_skipped_results and self.session:
            self._records += _read_results(self.session, self._event_count, event_count)
        self.state, self._event_count = state, event_count
        if state.ended:
            self._records.append(TimedEvent(state.time, state.ended))

    def _read_end_from_session(self) -> None:
        if self.session and self.session.is_file():
            (player := Player(self.session)).seek(math.inf)
            if player.applied_count > self._event_count:
                self._skip_to(player.state, player.applied_count)
        if not self.state.ended:
            message = "the run was killed; `solvetop resume` continues it"
            self._apply(TimedEvent(self.state.time, RunEnded("killed", message)))


def _read_results(path: Path, after: int, up_to: int) -> list[TimedEvent]:
    """Wait for the events up to `up_to`, which a reader that holds the session's lock can delay."""
    while True:
        is_running = is_session_running(path)
        with open_session(path) as session:
            if not is_running or session.count_events_until(math.inf) >= up_to:
                return session.read_results(after, up_to)
        time.sleep(_RETRY_INTERVAL)


def start_run(job: Job, output: OutputWriter | None = None) -> RunConnection:
    """Start a server for `job`. A fork saves its imports, but is safe only without other threads."""
    client_end, server_end = socket.socketpair()
    run = RunConnection(client_end, create_state(get_job_kind(job)), None)
    run.state.job, run.reports_skipped_results = job, True
    with server_end:
        if threading.active_count() > 1 and not output:
            run.wait_for_server = _spawn_server(job, server_end).wait
        elif pid := os.fork():
            run.wait_for_server = lambda: os.waitpid(pid, 0)
        else:
            os.setsid()
            client_end.close()
            serve_run(job, output, server_end)
    return run


def _spawn_server(job: Job, owner: socket.socket) -> "subprocess.Popen[bytes]":
    with tempfile.TemporaryFile() as job_file:
        job_file.write(msgspec.json.encode(job))
        job_file.seek(0)
        fds = job_file.fileno(), owner.fileno()
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "engine.app.server", *map(str, fds)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[*fds, *get_core_lock_fds()],
            start_new_session=True,
        )


def attach_run(path: Path, reports_skipped_results: bool = False) -> RunConnection:
    """Return a connection that has the present state. A session that is not running has its final state."""
    with open_session(path) as session:
        state = create_state(session.kind)
    deadline = time.monotonic() + _ATTACH_TIMEOUT
    run = RunConnection(_connect_to_server(path, deadline), state, path)
    run.reports_skipped_results = reports_skipped_results
    try:
        while not (run.state.job or run.state.ended):
            if time.monotonic() > deadline:
                raise InputError(f"{path}: its run does not answer")
            run.receive(_RETRY_INTERVAL)
    except BaseException:
        run.close()
        raise
    return run


def _connect_to_server(path: Path, deadline: float) -> socket.socket | None:
    """The socket is missing for a moment at the start of a run, and at its end."""
    while is_session_running(path):
        if not (address := read_run_address(path)):
            raise InputError(f"{path}: its run has no control socket; `solvetop replay` can watch it")
        if not address.is_local:
            raise InputError(f"{path} runs on {address.host}; log in there, or watch with `solvetop replay`")
        try:
            return connect_socket(address.socket_path)
        except PermissionError as error:
            raise InputError(f"{path}: another user runs it; `solvetop replay` can watch it") from error
        except (OSError, ValueError) as error:
            if time.monotonic() > deadline:
                raise InputError(f"{path}: cannot reach its control socket ({error})") from error
        time.sleep(_RETRY_INTERVAL)
    return None
