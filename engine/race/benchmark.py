"""A benchmark: every cell of the matrix is a race of one solver, which is never suspended."""

from collections import deque
from collections.abc import Callable, Iterable

from engine.protocol.commands import Command, Quit, ShowOutput
from engine.protocol.enums import EndReason
from engine.protocol.events.bench import Cell
from engine.protocol.host_commands import SoloRun
from engine.protocol.jobs import BenchJob
from engine.race.context import RaceOutcome, RaceRequest
from engine.race.executor import RaceExecutor
from engine.race.measurement import MeasurementRecorder

_ENDLESS_QUEUE = 2**30
"""The queue length that the executor is given, so that the last runs get no more cores than the first."""


class Benchmark:
    def __init__(
        self, job: BenchJob, executor: RaceExecutor, recorder: MeasurementRecorder, cells: Iterable[Cell]
    ) -> None:
        self._executor, self._recorder = executor, recorder
        self._queue = deque(
            RaceRequest(
                index,
                job.instances[cell.instance],
                recorder.labels[cell.instance],
                solo=SoloRun(cell.solver, job.get_seed(cell.repetition)),
            )
            for index, cell in enumerate(cells)
        )
        self._active: dict[int, RaceRequest] = {}
        self._is_quitting = False

    def run(self, take_commands: Callable[[], list[Command]]) -> None:
        while self._queue or self._active:
            if self._can_start_next():
                request = self._queue.popleft()
                self._active[request.index] = request
                self._executor.start(request, _ENDLESS_QUEUE)
            for outcome in self._executor.poll(_ENDLESS_QUEUE, may_wait=not self._can_start_next()):
                self._handle_outcome(outcome)
            for command in take_commands():
                self._handle_command(command)
        self._recorder.flush_records()

    def _can_start_next(self) -> bool:
        return bool(self._queue) and self._executor.can_start(self._queue[0])

    def _handle_outcome(self, outcome: RaceOutcome) -> None:
        request = self._active.pop(outcome.index)
        if outcome.needs_more_memory and not self._is_quitting:
            request.is_exclusive = True
            self._queue.appendleft(request)
        else:
            self._recorder.record_outcome(outcome)

    def _handle_command(self, command: Command) -> None:
        match command:
            case Quit():
                self._is_quitting = True
                self._queue.clear()
                for index in self._active:
                    self._executor.stop(index, EndReason.INTERRUPTED)
            case ShowOutput(instance, solver):
                for index in self._active:
                    if (cell := self._recorder.cells[index]).instance == instance and cell.solver == solver:
                        self._executor.show_output(index, solver)
