"""What every race of a batch shares, and what passes between a batch and its races."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from engine.protocol.events import Emit
from engine.protocol.events.race import RaceRecord, Result
from engine.protocol.host_commands import SoloRun
from engine.protocol.portfolio import Portfolio
from engine.race.backends.base import ExecutionBackend
from engine.race.history import History
from engine.race.policies.base import Policy
from engine.race.shares import Overrides
from engine.solvers.base import Solver


@dataclass
class BatchContext:
    solvers: Sequence[Solver]
    policy: Policy
    history: History
    backend: ExecutionBackend
    emit: Emit
    timeout: float | None = None
    memory_limit: float = math.inf
    """For all races together."""
    portfolio: Portfolio = field(default_factory=Portfolio)
    needs_confirmation: bool = False
    shares_solutions: bool = True
    overrides: Overrides = field(default_factory=Overrides)


@dataclass
class RaceRequest:
    index: int
    name: str
    label: str
    saved_result: Result | None = None
    """The best result of earlier attempts."""
    race_number: int = 1
    race_count: int = 1
    """It is race `race_number` of `race_count`, including those of earlier runs."""
    is_exclusive: bool = False
    """Whether it must run alone, with all the memory."""
    solo: SoloRun | None = None
    timeout: float | None = None
    """Replaces the batch's."""

    def get_timeout(self, context: BatchContext) -> float:
        return self.timeout or context.timeout or math.inf


@dataclass(frozen=True)
class RaceOutcome:
    index: int
    result: Result
    record: RaceRecord | None = None
    is_requeued: bool = False
    """It was stopped in favour of other instances, and has to restart."""
    needs_more_memory: bool = False
    """It lost a solver to memory that others held."""
