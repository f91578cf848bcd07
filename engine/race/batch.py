"""A queue of instances, raced several at a time and learned from as each ends."""

import math
from collections import Counter, deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from engine.protocol.commands import (
    Command,
    MoveInstance,
    OverrideSolver,
    Quit,
    RetryInstance,
    ShowOutput,
    SkipInstance,
)
from engine.protocol.enums import DECIDED, EndReason, Status
from engine.protocol.events import Emit
from engine.protocol.events.base import CommandRefused, WarningIssued
from engine.protocol.events.batch import InstanceMoved, InstanceRetried
from engine.protocol.events.race import InstanceEnded, InstanceRequeued, PolicyUpdated, RaceRecord, Result
from engine.protocol.jobs import RaceJob
from engine.race.context import BatchContext, RaceOutcome, RaceRequest
from engine.race.executor import RaceExecutor
from engine.race.history import History
from engine.race.models.time_left import MIN_ENDED_COUNT, PendingRace, estimate_time_left
from engine.race.policies.base import Learner
from engine.race.results import make_stopped_result

FIRST_BUDGET = 30.0
"""Without a timeout, the seconds after which an instance is preempted if the queue is not empty."""
_MIN_ESTIMATE_INTERVAL = 1.0


@dataclass(eq=False)
class _Entry:
    request: RaceRequest
    budget: float
    elapsed_at_start: float = 0.0
    """Of a suspended race, when it last continued."""
    is_suspended: bool = False
    attempts: list[Result] = field(default_factory=list)
    """The results of its races that had to restart."""
    retried_seconds: float = 0.0
    """The wall seconds of the result that a retry replaces."""


class Batch:
    def __init__(
        self,
        context: BatchContext,
        executor: RaceExecutor,
        requests: Iterable[RaceRequest],
        learner: Learner | None = None,
        first_budget: float = FIRST_BUDGET,
    ) -> None:
        """`learner` gets each race's record. By default that is the context's policy."""
        self.results: dict[int, Result] = {}
        self._context, self._executor, self._own_learner = context, executor, learner
        self._first_budget = first_budget
        self._emit: Emit = context.emit
        self._history: History = context.history
        self._entries: dict[int, _Entry] = {}
        """Those without a result."""
        self._queue: deque[_Entry] = deque()
        self._undecided: dict[int, RaceRequest] = {}
        """Those that can be retried."""
        self._durations: list[float] = []
        self._start_time = context.backend.now()
        self._next_estimate_time = self._start_time + _MIN_ESTIMATE_INTERVAL
        self._active: dict[int, _Entry] = {}
        self._earlier_race_count = len(context.history.records)
        self._reported_race_count = -1
        self._is_quitting = False
        self.add_requests(requests)

    @property
    def _learner(self) -> Learner:
        return self._own_learner or self._context.policy

    def add_requests(self, requests: Iterable[RaceRequest]) -> None:
        for request in requests:
            self._entries[request.index] = _Entry(request, self._first_budget)
            self._queue.append(self._entries[request.index])

    def reset_learner(self) -> None:
        self._learner.reset(self._history.records)

    def reconfigure(self, job: RaceJob) -> None:
        self._executor.reconfigure(job)

    def handle_queue_command(self, command: Command) -> bool:
        """Return whether `command` is one that changes only the queue."""
        match command:
            case MoveInstance(index, is_to_front) if self._entries.get(index) in self._queue:
                self._queue.remove(entry := self._entries[index])
                (self._queue.appendleft if is_to_front else self._queue.append)(entry)
                self._emit(InstanceMoved(index, is_to_front))
            case MoveInstance():
                self._emit(CommandRefused("only a queued instance can be moved", command))
            case RetryInstance(index, timeout) if index in self._undecided and not self._is_quitting:
                request = self._undecided.pop(index)
                timeout = timeout or 2 * request.get_timeout(self._context)
                request.timeout = timeout if timeout < math.inf else None
                self.add_requests([request])
                self._entries[index].retried_seconds = self.results.pop(index).wall_s
                self._emit(InstanceRetried(index, request.timeout))
            case RetryInstance():
                self._emit(
                    CommandRefused("only an instance that was raced and is undecided can be retried", command)
                )
            case _:
                return False
        return True

    def run(self, take_commands: Callable[[], list[Command]]) -> None:
        while self._entries:
            if self._learner.race_count != self._reported_race_count:
                self._reported_race_count = self._learner.race_count
                self._emit(PolicyUpdated(self._reported_race_count))
            if self._can_start_next():
                self._start_next()
            for outcome in self._executor.poll(len(self._queue), may_wait=not self._can_start_next()):
                self._handle_outcome(outcome)
            for command in take_commands():
                self._handle_command(command)
            self._requeue_displaced()
            self._preempt_overdue()
            self._report_time_left()

    def _requeue_displaced(self) -> None:
        """A race that has lost its cores continues before any other."""
        for index in self._executor.vacate_removed_cores():
            self._queue.appendleft(entry := self._active.pop(index))
            entry.is_suspended = True
            self._emit(InstanceRequeued(index, entry.budget))

    def _report_time_left(self) -> None:
        context, executor = self._context, self._executor
        now, timing = context.backend.now(), context.backend.timing
        if now < self._next_estimate_time or len(self._durations) < MIN_ENDED_COUNT or not self._entries:
            return
        interval = min((now - self._start_time) * timing.hold_fraction, timing.max_hold)
        self._next_estimate_time = now + max(interval, _MIN_ESTIMATE_INTERVAL)
        pending = [
            PendingRace(
                executor.get_elapsed(index), entry.request.get_timeout(context), entry.retried_seconds
            )
            for index, entry in self._entries.items()
        ]
        self._emit(estimate_time_left(self._durations, pending, max(executor.max_races, 1)))

    def _can_start_next(self) -> bool:
        return bool(self._queue) and self._executor.can_start(self._queue[0].request)

    def _start_next(self) -> None:
        entry = self._queue.popleft()
        request = entry.request
        request.race_number, request.race_count = (
            self._earlier_race_count + len(self.results) + 1,
            self._earlier_race_count + len(self.results) + len(self._entries),
        )
        entry.elapsed_at_start, entry.is_suspended = self._executor.get_elapsed(request.index), False
        self._active[request.index] = entry
        self._executor.start(request, len(self._queue))

    def _preempt_overdue(self) -> None:
        """A race gets at least as long as the next in the queue would."""
        if self._context.timeout is not None or self._can_start_next():
            return
        for index, entry in list(self._active.items()) if self._queue else ():
            entry.budget = max(entry.budget, self._queue[0].budget)
            is_overdue = self._executor.get_elapsed(index) - entry.elapsed_at_start >= entry.budget
            if is_overdue and self._executor.preempt(index):
                entry.is_suspended = True
                self._requeue(entry)

    def _requeue(self, entry: _Entry) -> None:
        """A suspended race that has to restart keeps its position."""
        if self._active.pop(entry.request.index, None):
            entry.budget *= 2
            self._queue.append(entry)
            self._emit(InstanceRequeued(entry.request.index, entry.budget))

    def _handle_outcome(self, outcome: RaceOutcome) -> None:
        entry, result = self._entries[outcome.index], outcome.result
        request = entry.request
        if (outcome.is_requeued or outcome.needs_more_memory) and not self._is_quitting:
            entry.attempts.append(replace(result, solution=None))
            request.saved_result, entry.is_suspended = (
                result if result.winner else request.saved_result,
                False,
            )
            if outcome.needs_more_memory:
                request.is_exclusive = True
                self._emit(WarningIssued(f"{request.label} ran out of memory, and will be retried alone."))
            self._requeue(entry)
        else:
            self._end(entry, result)
        if outcome.record:
            self._emit(outcome.record)
            self._learn(outcome.record, request.label)

    def _end(self, entry: _Entry, result: Result) -> None:
        """The result counts the time of every attempt, and keeps the saved solution if it has none."""
        index, saved = entry.request.index, entry.request.saved_result
        if saved and not result.winner and not result.bad_input and result.status not in DECIDED:
            result = replace(
                saved, status=Status.FEASIBLE, reason=result.reason, wall_s=result.wall_s, cpu_s=result.cpu_s
            )
        if entry.attempts:
            cpu: Counter[str] = Counter()
            for attempt in (*entry.attempts, result):
                cpu.update(attempt.cpu_s)
            wall_seconds = sum(attempt.wall_s for attempt in (*entry.attempts, result))
            result = replace(result, wall_s=round(wall_seconds, 4), cpu_s=dict(cpu))
        del self._entries[index]
        if not self._active.pop(index, None) and entry in self._queue:
            self._queue.remove(entry)
        self.results[index] = replace(result, solution=None)
        if result.status not in DECIDED:
            entry.request.saved_result = result if result.winner else saved
            self._undecided[index] = entry.request
        if result.status is not Status.SKIPPED:
            self._durations.append(result.wall_s)
        self._emit(InstanceEnded(index, result))

    def _learn(self, record: RaceRecord, label: str) -> None:
        refuted = self._history.add(record)
        for solver in (run.solver for race in refuted for run in race.runs if run.reason is EndReason.WON):
            self._emit(
                WarningIssued(f"An earlier answer of {solver} for {label} was wrong, and is now ignored.")
            )
        if refuted:
            self.reset_learner()
        else:
            self._learner.update(record)

    def _handle_command(self, command: Command) -> None:
        match command:
            case Quit():
                self._quit()
            case SkipInstance(index) if index in self._active:
                self._executor.stop(index, EndReason.SKIPPED)
            case ShowOutput(index, solver) if index in self._active:
                self._executor.show_output(index, solver)
            case OverrideSolver(index, solver, action):
                shown = index if index in self._active else next(iter(self._active), index)
                share, threads = (
                    self._executor.get_core_share(shown, solver),
                    self._context.solvers[solver].threads,
                )
                self._executor.apply_override(self._context.overrides.resolve(solver, action, share, threads))

    def _quit(self) -> None:
        """An instance that was never started gets no result."""
        self._is_quitting = True
        self._queue.clear()
        for index, entry in list(self._entries.items()):
            if index in self._active or entry.is_suspended:
                self._executor.stop(index, EndReason.INTERRUPTED)
            elif entry.attempts or entry.request.saved_result:
                self._end(entry, make_stopped_result(entry.request.name, EndReason.INTERRUPTED))
            else:
                del self._entries[index]
