"""A batch whose races run on the cluster's workers, one core each."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from engine.distributed import hosts
from engine.distributed.connection import Cluster, RemoteTask
from engine.distributed.hosts import HistorySegment, TaskPayload
from engine.problems.registry import find_companion_files, get_formats, parse_generated_name, require_file
from engine.protocol.codec import decode_event
from engine.protocol.commands import SetPaused, ShowOutput
from engine.protocol.enums import DECIDED, EndReason, Status
from engine.protocol.errors import InputError
from engine.protocol.events.base import PhaseChanged
from engine.protocol.events.cluster import RaceFinished
from engine.protocol.events.race import (
    IncumbentFound,
    InstanceStarted,
    OverrideApplied,
    RaceRecord,
    Result,
    SharesAllocated,
)
from engine.protocol.host_commands import ApplyOverride, StartRace, StopRace
from engine.protocol.jobs import HostJob, RaceJob
from engine.race.context import BatchContext, RaceOutcome, RaceRequest
from engine.race.executor import MAX_WAIT
from engine.race.results import is_better, make_stopped_result
from engine.runtime.processes import ProcessManager
from engine.storage.history import MAX_RACE_RECORDS

_RECORDS_PER_SNAPSHOT, _MAX_FILE_BYTES = 50, 2**30


class HistoryReplicator:
    """Each worker of a cluster has its own policy. This sends it the records that it lacks."""

    def __init__(self, cluster: Cluster) -> None:
        self.race_count = 0
        self._cluster, self._generation = cluster, 0
        self._records: list[RaceRecord] = []
        self._snapshot: Any = None
        self._since_snapshot: list[RaceRecord] = []

    def reset(self, records: Sequence[RaceRecord]) -> None:
        self.race_count, self._generation, self._records, self._snapshot = (
            len(records),
            self._generation + 1,
            list(records),
            None,
        )

    def update(self, record: RaceRecord) -> None:
        self.race_count += 1
        self._records = [*self._records[1 - MAX_RACE_RECORDS :], record]
        self._since_snapshot = [*self._since_snapshot, record]

    def get_segments(self) -> tuple[Any, HistorySegment]:
        if self._snapshot is None or len(self._since_snapshot) > _RECORDS_PER_SNAPSHOT:
            self._snapshot = self._cluster.broadcast(
                HistorySegment(self._generation, self.race_count, self._records)
            )
            self._since_snapshot = []
        return self._snapshot, HistorySegment(self._generation, self.race_count, self._since_snapshot)


@dataclass
class _RemoteRace:
    request: RaceRequest
    task: RemoteTask
    start_time: float | None = None
    is_stopping: bool = False
    solvers: list[int] = field(default_factory=list)
    targets: dict[int, float] = field(default_factory=dict)
    incumbent: Result | None = None


class ClusterExecutor:
    """A suspended race would hold its worker's core, so a preempted one restarts from its incumbent."""

    def __init__(
        self, context: BatchContext, job: RaceJob, cluster: Cluster, replicator: HistoryReplicator
    ) -> None:
        self._context, self._cluster, self._replicator = context, cluster, replicator
        self.reconfigure(job)
        self._races: dict[int, _RemoteRace] = {}
        self._outcomes: list[RaceOutcome] = []

    @property
    def max_races(self) -> int:
        return min(self._cluster.core_count, self._job.race.jobs or self._cluster.core_count)

    def reconfigure(self, job: RaceJob) -> None:
        """Races that have started keep their solvers, and their workers."""
        self._job = HostJob(
            formats=sorted(get_formats(job.instances)),
            solver_names=[solver.name for solver in self._context.solvers],
            race=replace(job, instances=[], fingerprints={}, excluded=[], expected={}),
        )

    def vacate_removed_cores(self) -> list[int]:
        return []

    def set_paused(self, is_paused: bool) -> None:
        for race in self._races.values():
            self._send(race, SetPaused(is_paused))

    def can_start(self, request: RaceRequest) -> bool:
        return len(self._races) < self.max_races

    def start(self, request: RaceRequest, queue_length: int) -> None:
        try:
            files = _read_files(request.name)
        except InputError as error:
            result = Result(request.name, Status.ERROR, reason=str(error), bad_input=True)
            self._outcomes.append(RaceOutcome(request.index, result))
            return
        snapshot, latest = self._replicator.get_segments()
        overrides = self._context.overrides.get_all()
        command = StartRace(
            request.index,
            request.name,
            request.label,
            request.race_number,
            request.race_count,
            overrides,
            request.saved_result,
            solo=request.solo,
            timeout=request.timeout,
        )
        task = self._cluster.submit(
            hosts.run_race_task,
            TaskPayload(self._job, command, files, latest),
            snapshot,
            on_message=partial(self._handle_events, request.index),
            on_result=lambda _: None,
        )
        self._races[request.index] = _RemoteRace(request, task)

    def poll(self, queue_length: int, may_wait: bool) -> list[RaceOutcome]:
        self._context.backend.wait(MAX_WAIT if may_wait and not self._outcomes else 0.0)
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def preempt(self, index: int) -> bool:
        self.stop(index, EndReason.REQUEUED)
        return False

    def stop(self, index: int, reason: EndReason) -> None:
        if not (race := self._races.get(index)) or race.is_stopping:
            return
        race.is_stopping = True
        if race.start_time is None:
            self._finish(RaceOutcome(index, make_stopped_result(race.request.name, reason)))
        else:
            self._send(race, StopRace(index, reason))

    def get_elapsed(self, index: int) -> float:
        race = self._races.get(index)
        return self._context.backend.now() - race.start_time if race and race.start_time is not None else 0.0

    def get_core_share(self, index: int, solver: int) -> float:
        return self._races[index].targets.get(solver, 0.0) if index in self._races else 0.0

    def apply_override(self, override: OverrideApplied) -> None:
        self._context.overrides.apply(override)
        self._context.emit(override)
        for race in self._races.values():
            self._send(race, ApplyOverride(override))

    def show_output(self, index: int, solver: int) -> None:
        if (race := self._races.get(index)) and solver in race.solvers:
            self._send(race, ShowOutput(index, solver))

    def _send(self, race: _RemoteRace, command: object) -> None:
        self._cluster.send_to_task(race.task, msgspec.json.encode(command))

    def _finish(self, outcome: RaceOutcome) -> None:
        self._cluster.cancel(self._races.pop(outcome.index).task)
        self._outcomes.append(outcome)

    def _handle_events(self, index: int, lines: Sequence[bytes] | None) -> None:
        """If a worker dies, another repeats the race, and may end with a worse solution."""
        race = self._races[index]
        for event in map(decode_event, lines or ()):
            match event:
                case RaceFinished(result, record, is_requeued):
                    if race.incumbent and result.status not in DECIDED and is_better(race.incumbent, result):
                        result = replace(
                            race.incumbent, reason=result.reason, wall_s=result.wall_s, cpu_s=result.cpu_s
                        )
                    self._finish(RaceOutcome(index, result, record, is_requeued))
                    return
                case IncumbentFound():
                    if race.incumbent and is_better(race.incumbent, event.result):
                        continue
                    race.incumbent = event.result
                case InstanceStarted():
                    race.start_time, race.solvers = self._context.backend.now(), event.solvers
                case SharesAllocated():
                    race.targets = dict(zip(race.solvers, event.targets, strict=True))
            self._context.emit(event)


@contextmanager
def open_cluster_executor(
    job: RaceJob, context: BatchContext, processes: ProcessManager
) -> Iterator[tuple[ClusterExecutor, HistoryReplicator]]:
    cluster = Cluster(job.cluster or "", len(job.cpus), processes)
    try:
        replicator = HistoryReplicator(cluster)
        replicator.reset(context.history.records)
        cluster.add_worker_check(partial(hosts.resolve_portfolio, job.portfolio))
        context.emit(PhaseChanged())
        executor = ClusterExecutor(context, job, cluster, replicator)
        processes.channel.on_pause_changed = executor.set_paused
        yield executor, replicator
    finally:
        cluster.close(hosts.close_hosts)


def _read_files(name: str) -> dict[str, bytes]:
    if parse_generated_name(name):
        return {}
    path = require_file(Path(name))
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise InputError(f"{path}: over the limit of 1 GiB for a file that goes to a worker")
        return {file.name: file.read_bytes() for file in (path, *find_companion_files(name))}
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
