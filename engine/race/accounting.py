"""Measures the CPU time and memory of one race's solvers, and detects those that are blocked."""

from collections.abc import Mapping

from engine.protocol.events import Emit
from engine.protocol.events.race import BlockedStateChanged, ResourceUsage, UsageSampled
from engine.race.backends.base import SolverPool
from engine.race.scheduler import Scheduler
from engine.race.solver_run import SolverRun

_STALL_SECONDS, _IDLE_CPU_FRACTION = 0.1, 0.1


class StallDetector:
    """A blocked solver has no core of its own and is not suspended, so renewed CPU use is detected."""

    def __init__(self, instance: int, pool: SolverPool, emit: Emit) -> None:
        self.placement: dict[int, list[int]] = {}
        """Of the blocked solvers."""
        self._instance, self._pool, self._emit = instance, pool, emit

    def update(self, run: SolverRun, cpu_seconds: float, wall_seconds: float) -> bool:
        """Return whether `run` has become blocked or unblocked."""
        run.idle_seconds = (
            run.idle_seconds + wall_seconds if cpu_seconds <= _IDLE_CPU_FRACTION * wall_seconds else 0.0
        )
        if run.is_blocked and not run.idle_seconds:
            del self.placement[run.index]
        elif not run.is_blocked and run.idle_seconds >= _STALL_SECONDS and self._pool.is_asleep(run.index):
            self.placement[run.index] = [run.core]
        else:
            return False
        run.is_blocked = not run.is_blocked
        self._emit(BlockedStateChanged(self._instance, run.index, run.is_blocked))
        return True


class UsageAccountant:
    def __init__(self, instance: int, pool: SolverPool, scheduler: Scheduler, emit: Emit, now: float) -> None:
        self.stalls = StallDetector(instance, pool, emit)
        self.changed_runs: set[SolverRun] = set()
        """Those with usage or progress that has not been published."""
        self.last_charge_time = now
        self._instance, self._pool, self._scheduler, self._emit = instance, pool, scheduler, emit

    def charge(self, runs: Mapping[int, SolverRun], now: float) -> bool:
        """Charge the CPU time since the last call. Return whether a solver's blocked state has changed."""
        wall_seconds, self.last_charge_time = now - self.last_charge_time, now
        used, has_stall_changed = {}, False
        for index, cores in (self.stalls.placement | self._scheduler.placement).items():
            if run := runs.get(index):
                cpu = self._pool.get_cpu_time(index)
                used[index], run.cpu, run.core = cpu - run.cpu, cpu, cores[0]
                if used[index] or not run.is_blocked:
                    self.changed_runs.add(run)
                has_stall_changed |= self.stalls.update(run, used[index], wall_seconds)
        self._scheduler.charge(used, wall_seconds)
        return has_stall_changed

    def publish(self) -> None:
        usages = []
        for run in sorted(self.changed_runs, key=lambda run: run.index):
            run.memory = self._pool.get_memory(run.index) or run.memory
            usages.append(
                ResourceUsage(
                    run.index,
                    round(run.cpu, 3),
                    run.memory // 1024,
                    run.core,
                    run.best,
                    run.new_points,
                    run.bound,
                    run.is_helped,
                )
            )
            run.new_points = []
        self.changed_runs.clear()
        self._emit(UsageSampled(self._instance, round(self._scheduler.capacity, 3), usages))
