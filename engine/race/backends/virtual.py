"""Solvers with recorded run times, on a virtual clock."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.protocol.host_commands import SoloRun
from engine.race.backends.base import LoadedInstance, Placement, PollTiming, ReceivedMessage, SolverPool
from engine.solvers.base import SolverMessage


class RecordedPool(SolverPool):
    """Hides the runtimes from the policy: a solver answers once it has had all of its CPU time."""

    def __init__(self, runtimes: Sequence[float]) -> None:
        self._first_runtimes = runtimes
        self._runtimes, self._cpu_times = list(runtimes), [0.0] * len(runtimes)
        self._running: list[int] = []
        self._messages: list[ReceivedMessage] = []
        self.is_closed = False

    @property
    def is_running(self) -> bool:
        return bool(self._running)

    def advance(self, seconds: float) -> float:
        """Return the elapsed seconds, which is less if a solver finishes."""
        seconds = min(
            [seconds, *(self._runtimes[solver] - self._cpu_times[solver] for solver in self._running)]
        )
        for solver in self._running:
            if self._runtimes[solver] - self._cpu_times[solver] <= seconds:
                self._messages.append(ReceivedMessage(solver, SolverMessage(status=Status.SOLVED)))
            self._cpu_times[solver] += seconds
        return seconds

    def run(self, placement: Placement) -> None:
        self._running = list(placement)

    def take_messages(self) -> list[ReceivedMessage]:
        messages, self._messages = self._messages, []
        return messages

    def get_cpu_time(self, solver: int) -> float:
        return self._cpu_times[solver]

    def kill(self, solver: int) -> None:
        self._cpu_times[solver], self._running = 0.0, [index for index in self._running if index != solver]

    def restart(self, solver: int) -> None:
        self._runtimes[solver] = self._cpu_times[solver] + self.draw_runtime(solver)

    def draw_runtime(self, solver: int) -> float:
        """Return the run time with a new seed. A recording has only one."""
        return self._first_runtimes[solver]

    def close(self) -> None:
        self._running, self.is_closed = [], True


class _ReadyLoader(NamedTuple):
    instance: LoadedInstance

    def poll(self) -> LoadedInstance:
        return self.instance

    def cancel(self) -> None:
        self.instance.pool.close()


class VirtualBackend:
    """Runs one race at a time. Slices grow with its age, or an hour would take 180,000 of them."""

    timing = PollTiming(
        slice_fraction=0.03, max_slice=math.inf, hold_fraction=0.08, max_hold=math.inf, measure_fraction=2.0
    )

    def __init__(self, open_instance: Callable[[int], tuple[Problem, RecordedPool]]) -> None:
        self._open_instance, self._time = open_instance, 0.0
        self._pools: list[RecordedPool] = []

    def now(self) -> float:
        return self._time

    def wait(self, seconds: float) -> None:
        elapsed = next((pool.advance(seconds) for pool in self._pools if pool.is_running), seconds)
        # Rounded up, since a clock that stops just short of a deadline never reaches it.
        self._time = math.nextafter(self._time + elapsed, math.inf)

    def load(
        self, index: int, name: str, cores: Sequence[int], deadline: float, solo: SoloRun | None = None
    ) -> _ReadyLoader:
        problem, pool = self._open_instance(index)
        self._pools = [pool, *(other for other in self._pools if not other.is_closed)]
        return _ReadyLoader(LoadedInstance(problem, problem.compute_features(), "", pool))
