"""The state of a benchmark."""

from dataclasses import dataclass, field

from engine.protocol.enums import Status
from engine.protocol.events import Event
from engine.protocol.events.bench import (
    BenchSolver,
    BenchStarted,
    Cell,
    CellMeasured,
    CellSampled,
    CellStarted,
    Curve,
)
from engine.protocol.jobs import BenchJob, ExpectedAnswer
from engine.protocol.labels import make_labels
from engine.state.answers import Conflict, find_conflicts
from engine.state.run import Progress, RunState


@dataclass
class RunningCell:
    cell: Cell
    start_time: float
    curve_label: str
    curve: Curve = field(default_factory=list)
    output: str = ""


@dataclass
class BenchState(RunState):
    instances: list[str] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    solvers: list[BenchSolver] = field(default_factory=list)
    repetition_count: int = 1
    runs: list[CellMeasured] = field(default_factory=list)
    """In the order of their ends, without those that were interrupted. It only grows."""
    end_times: list[float] = field(default_factory=list)
    """Of each of `runs`."""
    running: list[RunningCell] = field(default_factory=list)
    executed_count: int = 0
    """The runs for which this session started a solver."""

    @property
    def expected(self) -> dict[str, ExpectedAnswer]:
        return self.job.expected if isinstance(self.job, BenchJob) else {}

    @property
    def cell_count(self) -> int:
        return len(self.instances) * len(self.solvers) * self.repetition_count

    @property
    def is_decided(self) -> bool:
        """Whether every cell is measured. A timeout is a measurement."""
        return len(self.runs) == self.cell_count > 0

    @property
    def progress(self) -> Progress:
        return Progress(len(self.runs) / max(self.cell_count, 1), self.estimate_seconds_left())

    def find_running(self, cell: Cell) -> RunningCell | None:
        return next((running for running in self.running if running.cell == cell), None)

    def find_conflicts(self) -> dict[int, Conflict]:
        return find_conflicts(self.runs, self.solvers)

    def estimate_seconds_left(self) -> float | None:
        """Extrapolate from this session's throughput."""
        if not self.executed_count or self.ended:
            return None
        return (self.cell_count - len(self.runs)) * self.time / self.executed_count

    def _apply_event(self, event: Event) -> None:
        match event:
            case BenchStarted():
                self.instances, self.labels = event.instances, make_labels(event.instances)
                self.solvers, self.repetition_count = event.solvers, event.repetition_count
            case CellStarted():
                self._remove_running(event.cell)
                self.running.append(RunningCell(event.cell, self.time, event.curve_label))
            case CellSampled() if running := self.find_running(event.cell):
                running.curve += event.curve
                running.output = running.output if event.output is None else event.output
            case CellMeasured():
                self.executed_count += self._remove_running(event.cell)
                if event.status is not Status.INTERRUPTED:
                    self.runs.append(event)
                    self.end_times.append(self.time)

    def _remove_running(self, cell: Cell) -> bool:
        if running := self.find_running(cell):
            self.running.remove(running)
        return running is not None
