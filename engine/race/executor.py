"""Runs the races that a batch asks for, on this machine's cores."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from engine.protocol.enums import EndReason, Status
from engine.protocol.errors import InputError
from engine.protocol.events.base import PhaseChanged
from engine.protocol.events.race import OverrideApplied, Result
from engine.protocol.jobs import RaceJob
from engine.race.backends.base import InstanceLoader
from engine.race.context import BatchContext, RaceOutcome, RaceRequest
from engine.race.memory import enforce_memory_limits
from engine.race.race import MEASURE_INTERVAL, Race
from engine.race.results import make_stopped_result
from engine.solvers.base import Solver

MAX_WAIT = 0.5
_SLOW_LOAD_SECONDS = 0.4


def get_max_races(job: RaceJob, solvers: Sequence[Solver]) -> int:
    return job.jobs or max(len(job.cpus) // max(solver.threads for solver in solvers), 1)


class RaceExecutor(Protocol):
    """Races are named by their instance's index."""

    @property
    def max_races(self) -> int:
        """The number of races that can run at once."""

    def reconfigure(self, job: RaceJob) -> None:
        """The job's cores, instances or solvers have changed."""

    def vacate_removed_cores(self) -> list[int]:
        """Take away the cores that the job has lost. Return the races that had to be suspended."""

    def can_start(self, request: RaceRequest) -> bool: ...

    def start(self, request: RaceRequest, queue_length: int) -> None:
        """Start a race, or resume it if it is suspended. `queue_length` other instances are waiting."""

    def poll(self, queue_length: int, may_wait: bool) -> list[RaceOutcome]:
        """Advance every race, and return the outcomes of those that have ended."""

    def preempt(self, index: int) -> bool:
        """Return True if the race is now suspended. Otherwise it may end with a requeued outcome."""

    def stop(self, index: int, reason: EndReason) -> None: ...

    def get_elapsed(self, index: int) -> float:
        """Return the wall seconds for which the race's solvers have been running."""

    def get_core_share(self, index: int, solver: int) -> float:
        """Return the cores that `solver` is allocated in the race."""

    def apply_override(self, override: OverrideApplied) -> None:
        """Emit `override`, and apply it to every race, now and later."""

    def show_output(self, index: int, solver: int) -> None: ...


@dataclass
class _PendingRace:
    request: RaceRequest
    loader: InstanceLoader
    cores: list[int]
    start_time: float
    deadline: float


class LocalExecutor:
    def __init__(self, context: BatchContext, cores: Sequence[int], max_races: int) -> None:
        self._context, self._backend = context, context.backend
        self._cores, self._free_cores = set(cores), list(cores)
        self.max_races = min(max_races, len(cores))
        self._loading: dict[int, _PendingRace] = {}
        self._running: dict[int, Race] = {}
        self._suspended: dict[int, Race] = {}
        self._outcomes: list[RaceOutcome] = []
        self._next_memory_check = 0.0
        self._phase = ""

    def reconfigure(self, job: RaceJob) -> None:
        used = {core for race in self._running.values() for core in race.scheduler.cores}
        used.update(core for pending in self._loading.values() for core in pending.cores)
        self._cores, self._free_cores = set(job.cpus), sorted(set(job.cpus) - used)
        self.max_races = min(get_max_races(job, self._context.solvers), len(job.cpus))

    def vacate_removed_cores(self) -> list[int]:
        suspended = []
        for index, race in list(self._running.items()):
            if not self._cores.issuperset(race.scheduler.cores):
                if kept := sorted(self._cores.intersection(race.scheduler.cores)):
                    race.set_cores(kept)
                elif self.preempt(index):
                    suspended.append(index)
        return suspended

    def can_start(self, request: RaceRequest) -> bool:
        active = [race.request for race in self._loading.values()] + [
            race.request for race in self._running.values()
        ]
        if active and any(other.is_exclusive for other in (request, *active)):
            return False
        suspended = self._suspended.get(request.index)
        return (
            bool(self._free_cores)
            and len(active) < self.max_races
            and not (suspended and suspended.is_stopping)
        )

    def start(self, request: RaceRequest, queue_length: int) -> None:
        slot_count = min(self.max_races - len(self._loading) - len(self._running), queue_length + 1)
        core_count = math.ceil(len(self._free_cores) / (1 if request.is_exclusive else slot_count))
        cores, self._free_cores = self._free_cores[:core_count], self._free_cores[core_count:]
        if race := self._suspended.pop(request.index, None):
            self._running[request.index] = race
            race.resume(cores)
            return
        now = self._backend.now()
        deadline = math.inf if request.solo else now + request.get_timeout(self._context)
        loader = self._backend.load(request.index, request.name, cores, deadline, request.solo)
        self._loading[request.index] = pending = _PendingRace(request, loader, cores, now, deadline)
        self._poll_loader(pending)

    def poll(self, queue_length: int, may_wait: bool) -> list[RaceOutcome]:
        while not queue_length and self._free_cores and self._running:
            smallest = min(self._running.values(), key=lambda race: len(race.scheduler.cores))
            smallest.set_cores([*smallest.scheduler.cores, self._free_cores.pop(0)])
        self._backend.wait(self._get_wait_seconds() if may_wait else 0.0)
        for pending in list(self._loading.values()):
            self._poll_loader(pending)
        self._report_slow_loads()
        self._check_memory()
        for races in (self._running, self._suspended):
            for index, race in list(races.items()):
                race.poll()
                if race.verdict:
                    self._release_cores(races.pop(index).scheduler.cores)
                    self._outcomes.append(race.finish())
        outcomes, self._outcomes = self._outcomes, []
        return outcomes

    def preempt(self, index: int) -> bool:
        if not (race := self._running.get(index)) or race.is_stopping:
            return False
        race.suspend()
        self._release_cores(race.scheduler.cores)
        race.scheduler.cores, self._suspended[index] = [], self._running.pop(index)
        return True

    def stop(self, index: int, reason: EndReason) -> None:
        if pending := self._loading.get(index):
            elapsed = self._backend.now() - pending.start_time
            self._abandon(pending, make_stopped_result(pending.request.name, reason, elapsed))
        elif race := self._running.get(index) or self._suspended.get(index):
            race.stop(reason)

    def get_elapsed(self, index: int) -> float:
        race = self._running.get(index) or self._suspended.get(index)
        return race.elapsed if race else 0.0

    def get_core_share(self, index: int, solver: int) -> float:
        race = self._running.get(index)
        return race.scheduler.targets.get(solver, 0.0) * len(race.scheduler.cores) if race else 0.0

    def apply_override(self, override: OverrideApplied) -> None:
        for race in self._running.values():
            race.measure()
        self._context.overrides.apply(override)
        self._context.emit(override)
        for race in (*self._running.values(), *self._suspended.values()):
            race.apply_override(override.solver)

    def show_output(self, index: int, solver: int) -> None:
        if race := self._running.get(index):
            race.show_output(solver)

    def _poll_loader(self, pending: _PendingRace) -> None:
        request = pending.request
        try:
            instance = pending.loader.poll()
        except InputError as error:
            self._abandon(pending, Result(request.name, Status.ERROR, reason=str(error), bad_input=True))
            return
        if instance:
            del self._loading[request.index]
            start_time = self._backend.now() if request.solo else pending.start_time
            self._running[request.index] = Race(self._context, request, instance, pending.cores, start_time)
        elif self._backend.now() >= pending.deadline:
            self.stop(request.index, EndReason.TIMEOUT)

    def _abandon(self, pending: _PendingRace, result: Result) -> None:
        pending.loader.cancel()
        self._release_cores(self._loading.pop(pending.request.index).cores)
        self._outcomes.append(RaceOutcome(pending.request.index, result))

    def _release_cores(self, cores: Sequence[int]) -> None:
        self._free_cores = sorted([*self._free_cores, *self._cores.intersection(cores)])

    def _get_wait_seconds(self) -> float:
        races = [*self._running.values(), *self._suspended.values()]
        if self._outcomes or any(race.verdict for race in races):
            return 0.0
        times = [race.next_poll_time for race in races]
        times += [pending.deadline for pending in self._loading.values()]
        seconds = max(min(times, default=math.inf) - self._backend.now(), 0.0)
        return seconds if self._running and not self._loading else min(seconds, MAX_WAIT)

    def _report_slow_loads(self) -> None:
        threshold = self._backend.now() - _SLOW_LOAD_SECONDS
        labels = [
            pending.request.label for pending in self._loading.values() if pending.start_time < threshold
        ]
        if (phase := f"reading {labels[0]}" if labels else "") != self._phase:
            self._phase = phase
            self._context.emit(PhaseChanged(phase))

    def _check_memory(self) -> None:
        context, now = self._context, self._backend.now()
        if context.memory_limit < math.inf and now >= self._next_memory_check:
            self._next_memory_check = now + MEASURE_INTERVAL / 2
            running, suspended = list(self._running.values()), list(self._suspended.values())
            enforce_memory_limits(running, suspended, context.memory_limit, context.emit)
