"""The process that owns a run: it records the session, and serves clients on a Unix socket.

It never blocks on a client. `python -m engine.app.server JOB_FD OWNER_FD` starts it without a fork.
"""

import os
import selectors
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import NoReturn

import msgspec

from engine.app.client import LiveRun
from engine.app.validation import validate_command
from engine.protocol.commands import Quit, UserCommand
from engine.protocol.control import Detach, EventBatch, Refusal, ServerMessage, Snapshot
from engine.protocol.errors import InputError
from engine.protocol.jobs import Job
from engine.runtime.descendants import TERMINATION_SIGNALS
from engine.runtime.line_reader import LineReader
from engine.runtime.unix_sockets import create_listener, is_same_user
from engine.storage.keyframes import STATE_VERSION, encode_state
from engine.storage.output import OutputWriter

_MAX_BACKLOG_BYTES = 2**23
"""A client that is further behind gets no events until it has caught up, and then a snapshot."""
_MAX_COMMAND_BYTES = 2**26
_FLUSH_TIMEOUT = 0.5
"""Seconds for which an ended run waits for slow clients. They can read the rest from the session."""
_decode_request = msgspec.json.Decoder(UserCommand | Detach).decode


class _Client:
    def __init__(self, connection: socket.socket, needs_snapshot: bool) -> None:
        connection.setblocking(False)
        self.connection, self.reader = connection, LineReader(connection.fileno())
        self.backlog, self.needs_snapshot = bytearray(), needs_snapshot

    def enqueue(self, message: ServerMessage) -> None:
        self.backlog += msgspec.json.encode(message) + b"\n"

    def flush(self) -> None:
        try:
            del self.backlog[: self.connection.send(self.backlog)]
        except BlockingIOError:
            pass
        except OSError:
            self.backlog.clear()


class RunServer:
    def __init__(self, job: Job, output: OutputWriter | None, owner: socket.socket) -> None:
        """The run is killed if `owner` closes before it has sent Detach."""
        self._wakeup_fd, wakeup_write_fd = os.pipe()
        self._run = LiveRun(job, output, lambda: os.write(wakeup_write_fd, b"."))
        self._event_count = 0
        self._selector = selectors.PollSelector()
        self._selector.register(self._wakeup_fd, selectors.EVENT_READ)
        self._clients: list[_Client] = []
        self._owner: _Client | None = self._add_client(owner, needs_snapshot=False)
        self._listener: socket.socket | None = None
        try:
            self._listener = create_listener(self._run.socket_path)
        except OSError as error:
            self._owner.enqueue(Refusal(f"Nothing can attach to this run: {self._run.socket_path}: {error}"))
        else:
            self._listener.setblocking(False)
            self._selector.register(self._listener, selectors.EVENT_READ)

    def serve(self) -> None:
        for number in TERMINATION_SIGNALS:
            signal.signal(number, lambda *_: self._run.send(Quit()))
        while not self._run.state.ended:
            self._poll(None)
        deadline = time.monotonic() + _FLUSH_TIMEOUT
        while any(client.backlog for client in self._clients):
            if time.monotonic() > deadline and not (self._owner and self._owner.backlog):
                break
            self._poll(_FLUSH_TIMEOUT)

    def _poll(self, timeout: float | None) -> None:
        for client in self._clients:
            mask = selectors.EVENT_READ | (selectors.EVENT_WRITE if client.backlog else 0)
            self._selector.modify(client.connection, mask, client)
        for key, mask in self._selector.select(timeout):
            if key.fd == self._wakeup_fd:
                os.read(self._wakeup_fd, 2**16)
                self._broadcast_events()
            elif key.data is None:
                self._accept_client()
            elif mask & selectors.EVENT_READ:
                self._read_requests(key.data)
        for client in self._clients:
            client.flush()
            if client.needs_snapshot and not client.backlog and self._run.state.job:
                self._send_snapshot(client)

    def _add_client(self, connection: socket.socket, needs_snapshot: bool) -> _Client:
        self._clients.append(client := _Client(connection, needs_snapshot))
        self._selector.register(connection, selectors.EVENT_READ, client)
        return client

    def _accept_client(self) -> None:
        assert self._listener
        with suppress(OSError):
            connection, _ = self._listener.accept()
            if is_same_user(connection):
                self._add_client(connection, needs_snapshot=True)
            else:
                connection.close()

    def _remove_client(self, client: _Client) -> None:
        if client is self._owner:
            # The watchdog kills the run's processes and removes the socket.
            os._exit(1)
        self._clients.remove(client)
        self._selector.unregister(client.connection)
        client.connection.close()

    def _send_snapshot(self, client: _Client) -> None:
        run, client.needs_snapshot = self._run, False
        name = run.session.name if run.session else None
        client.enqueue(Snapshot(name, self._event_count, STATE_VERSION, encode_state(run.state)))

    def _broadcast_events(self) -> None:
        run = self._run
        records = run.poll()
        self._event_count += len(records)
        if not (receivers := [client for client in self._clients if records and not client.needs_snapshot]):
            return
        encoded = [(timestamp, msgspec.Raw(msgspec.json.encode(event))) for timestamp, event in records]
        batch = EventBatch(encoded, str(run.session) if run.session else None)
        for client in receivers:
            if client is not self._owner and len(client.backlog) > _MAX_BACKLOG_BYTES:
                client.needs_snapshot = True
            else:
                client.enqueue(batch)

    def _read_requests(self, client: _Client) -> None:
        for line in client.reader.read():
            try:
                self._handle_request(client, _decode_request(line))
            except (msgspec.DecodeError, ValueError, RecursionError, InputError) as error:
                if len(client.backlog) <= _MAX_BACKLOG_BYTES:
                    client.enqueue(Refusal(f"Command refused: {error}"))
        if client.reader.at_end or client.reader.partial_length > _MAX_COMMAND_BYTES:
            self._remove_client(client)

    def _handle_request(self, client: _Client, request: UserCommand | Detach) -> None:
        if not isinstance(request, Detach):
            validate_command(request, self._run.state)
            self._run.send(request)
        elif client is self._owner:
            self._owner, self._run.keeps_refused_session = None, True
            _redirect_to_null(0, 1, 2)
            self._remove_client(client)


def _redirect_to_null(*fds: int) -> None:
    null_fd = os.open(os.devnull, os.O_RDWR)
    for fd in fds:
        os.dup2(null_fd, fd)
    os.close(null_fd)


def serve_run(job: Job, output: OutputWriter | None, owner: socket.socket) -> NoReturn:
    """Standard output stays open until the run is detached, since `output` may name it."""
    try:
        RunServer(job, output, owner).serve()
    except BaseException as error:
        sys.excepthook(type(error), error, error.__traceback__)
        os._exit(1)
    os._exit(0)


if __name__ == "__main__":
    with os.fdopen(int(sys.argv[1]), "rb") as job_file:
        stored_job: Job = msgspec.json.decode(job_file.read(), type=Job)
    serve_run(stored_job, None, socket.socket(fileno=int(sys.argv[2])))
