"""The state that all kinds of run share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from msgspec import Struct

from engine.protocol.events import Event, TimedEvent
from engine.protocol.events.base import PauseChanged, PhaseChanged, RunEnded, RunStarted
from engine.protocol.events.cluster import ClusterStatus, WorkerStatus
from engine.protocol.jobs import Job


class Progress(Struct, frozen=True):
    fraction: float
    left_s: float | None = None
    left_interval_s: tuple[float, float] | None = None
    """The 10% and 90% quantiles of `left_s`."""


@dataclass
class RunState(ABC):
    """Changed only by `apply`, in live runs and in replays."""

    job: Job | None = None
    time: float = 0.0
    phase: PhaseChanged = field(default_factory=lambda: PhaseChanged("starting"))
    ended: RunEnded | None = None
    workers: list[WorkerStatus] | None = None
    is_paused: bool = False

    @property
    def cores(self) -> list[int]:
        if self.workers is not None:
            return list(range(sum(worker.core_count for worker in self.workers)))
        return self.job.cpus if self.job else []

    @property
    @abstractmethod
    def is_decided(self) -> bool:
        """Whether every instance has a conclusive result."""

    @property
    @abstractmethod
    def progress(self) -> Progress:
        """How far the run has come."""

    def apply(self, record: TimedEvent) -> None:
        self.time, event = record
        match event:
            case RunStarted():
                self.job = event.job
            case PhaseChanged():
                self.phase = event
            case PauseChanged():
                self.is_paused = event.is_paused
            case ClusterStatus():
                self.workers = event.workers
            case RunEnded():
                self.ended, self.phase = event, PhaseChanged()
            case _:
                self._apply_event(event)

    @abstractmethod
    def _apply_event(self, event: Event) -> None:
        """Apply an event that is specific to this kind of run."""
