"""A race as a Dask task. The racing is done by a host: an engine process that stays for the next task."""

import select
import shutil
import tempfile
import threading
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from engine.distributed.task_channel import TaskChannel, open_task_channel
from engine.protocol.codec import decode_event
from engine.protocol.commands import SetPaused
from engine.protocol.errors import InputError
from engine.protocol.events.base import CommandReceived, PauseChanged, PhaseChanged, RunEnded
from engine.protocol.events.cluster import RaceFinished
from engine.protocol.events.race import OverrideApplied, RaceRecord
from engine.protocol.host_commands import StartRace
from engine.protocol.jobs import HostJob
from engine.protocol.portfolio import Portfolio
from engine.runtime.launcher import EngineProcess

_IDLE_TIMEOUT, _POLL_INTERVAL = 15.0, 0.05
_LOCAL_EVENTS = (CommandReceived, OverrideApplied, PauseChanged, PhaseChanged)
"""Echoed commands and phases of the host, which the run does not record."""


class HistorySegment(NamedTuple):
    """A part of the run's history. `generation` changes when records are removed."""

    generation: int
    end: int
    records: list[RaceRecord]


class TaskPayload:
    """Not a tuple, which Dask would search for tasks."""

    def __init__(
        self, job: HostJob, command: StartRace, files: dict[str, bytes], latest: HistorySegment
    ) -> None:
        self.job, self.command, self.files, self.latest = job, command, files, latest


class _HostProcess:
    def __init__(self, job: HostJob) -> None:
        race_job = replace(job.race, portfolio=resolve_portfolio(job.race.portfolio))
        self.process = EngineProcess(replace(job, race=race_job), stderr=None)
        self.job, self.generation, self.record_count = job, -1, 0
        self.timer: threading.Timer | None = None


_idle_hosts: dict[str, list[_HostProcess]] = defaultdict(list)
_lock = threading.Lock()


def resolve_portfolio(portfolio: Portfolio) -> Portfolio:
    """Find the programs and directories of `portfolio` on this worker."""

    def resolve_program(arguments: list[str]) -> list[str]:
        if not (program := shutil.which(arguments[0]) or shutil.which(Path(arguments[0]).name)):
            raise InputError(f"{Path(arguments[0]).name} is not installed")
        return [program, *arguments[1:]]

    def resolve_directory(directory: str | None) -> str | None:
        return directory if directory and Path(directory).is_dir() else None

    commands = [
        replace(command, arguments=resolve_program(command.arguments), cwd=resolve_directory(command.cwd))
        for command in portfolio.commands
    ]
    features = portfolio.features and resolve_program(portfolio.features)
    return replace(
        portfolio, commands=commands, features=features, directory=resolve_directory(portfolio.directory)
    )


def close_hosts(topic: str, only_host: _HostProcess | None = None) -> None:
    with _lock:
        closed_hosts = [host for host in _idle_hosts[topic] if only_host in (None, host)]
        _idle_hosts[topic] = [host for host in _idle_hosts[topic] if host not in closed_hosts]
    for host in closed_hosts:
        host.process.close()


def run_race_task(task_address: tuple[str, str, str], payload: TaskPayload, snapshot: HistorySegment) -> None:
    """Race one instance, and forward its events to the run as they happen."""
    topic = task_address[0]
    with open_task_channel(*task_address) as channel:
        with _lock:
            idle_host = _idle_hosts[topic].pop() if _idle_hosts[topic] else None
        if idle_host and idle_host.job != payload.job:
            idle_host.process.close()
            idle_host = None
        host = idle_host or _HostProcess(payload.job)
        if host.timer:
            host.timer.cancel()
        try:
            # The host's watchdog removes it, even if this worker is killed.
            directory = tempfile.mkdtemp(dir=host.process.scratch_directory)
            for name, content in payload.files.items():
                Path(directory, name).write_bytes(content)
            path = str(Path(directory, next(iter(payload.files)))) if payload.files else payload.command.path
            host.process.send(
                msgspec.json.encode(
                    _attach_records(replace(payload.command, path=path), host, snapshot, payload.latest)
                )
            )
            _relay_events(host, channel, path.encode(), payload.command.path.encode())
            # A pause may have arrived just as the race ended.
            host.process.send(msgspec.json.encode(SetPaused(False)))
            shutil.rmtree(directory)
        except BaseException:
            host.process.close()
            raise
        # A run that is killed cannot close its hosts.
        host.timer = threading.Timer(_IDLE_TIMEOUT, close_hosts, (topic, host))
        host.timer.daemon = True
        with _lock:
            _idle_hosts[topic].append(host)
        host.timer.start()


def _attach_records(
    command: StartRace, host: _HostProcess, snapshot: HistorySegment, latest: HistorySegment
) -> StartRace:
    """Add the records that `host` has not received."""
    all_records = snapshot.records + latest.records
    replaces_history = host.generation != snapshot.generation or latest.end - host.record_count > len(
        all_records
    )
    records = (
        all_records
        if replaces_history
        else all_records[len(all_records) - max(latest.end - host.record_count, 0) :]
    )
    host.generation, host.record_count = (
        snapshot.generation,
        latest.end if replaces_history else max(latest.end, host.record_count),
    )
    return replace(command, records=records, replaces_history=replaces_history)


def _relay_events(host: _HostProcess, channel: TaskChannel, path: bytes, name: bytes) -> None:
    """Forward events up to RaceFinished. Messages name the user's file, and not the worker's copy."""
    path, name = (msgspec.json.encode(text.decode())[1:-1] for text in (path, name))
    reader = host.process.events
    while not channel.is_cancelled:
        for message in channel.take_messages():
            host.process.send(message)
        select.select([reader.fd], [], [], _POLL_INTERVAL)
        bodies = [line.partition(b" ")[2].replace(path, name) for line in reader.read()]
        events = list(map(decode_event, bodies))
        if reader.at_end or any(isinstance(event, RunEnded) for event in events):
            raise RuntimeError(
                events[-1].message if events and isinstance(events[-1], RunEnded) else "its engine stopped"
            )
        if bodies := [
            body for body, event in zip(bodies, events, strict=True) if not isinstance(event, _LOCAL_EVENTS)
        ]:
            channel.send(bodies)
        if any(isinstance(event, RaceFinished) for event in events):
            return
    raise InterruptedError
