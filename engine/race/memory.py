"""Keeps all races of a batch, running or suspended, within the memory limit."""

import math
from collections.abc import Sequence

from engine.protocol.enums import EndReason
from engine.protocol.events import Emit
from engine.protocol.events.base import WarningIssued
from engine.race.race import Race
from engine.race.solver_run import SolverRun

_MAX_SUSPENDED_SOLVERS = 1000
"""Each takes two descriptors and at least one process."""


def enforce_memory_limits(
    running: Sequence[Race], suspended: Sequence[Race], limit: float, emit: Emit
) -> None:
    """Restart suspended races first, and then evict the running solvers with the least share."""
    for race in running:
        for run in list(race.runs.values()):
            own_limit = run.solver.memory or math.inf
            if run.memory > own_limit and race.pool.get_memory(run.index, is_exact=True) > own_limit:
                race.end_run(run, EndReason.MEMORY_LIMIT, f"it held over {int(own_limit) >> 20} MiB")
    suspended = [race for race in suspended if not race.is_stopping]
    if sum(run.cpu > 0 for race in suspended for run in race.runs.values()) > _MAX_SUSPENDED_SOLVERS:
        suspended.pop().stop(EndReason.REQUEUED)
    races = [*(race for race in running if not race.is_stopping), *suspended]
    available = limit - sum(race.pool.get_instance_memory() for race in suspended)
    if sum(run.memory for race in races for run in race.runs.values()) <= available:
        return
    memory_by_run = {
        (race, run): race.pool.get_memory(run.index, is_exact=True)
        for race in races
        for run in race.runs.values()
    }
    while suspended and sum(memory_by_run.values()) > available:
        race = suspended.pop()
        emit(WarningIssued(f"--memory is exceeded: {race.request.label} is stopped, and will start again."))
        available += race.pool.get_instance_memory()
        memory_by_run = {key: size for key, size in memory_by_run.items() if key[0] is not race}
        race.stop(EndReason.REQUEUED)
    while memory_by_run and sum(memory_by_run.values()) > available:
        race, run = _choose_victim(memory_by_run)
        size = memory_by_run.pop((race, run))
        emit(WarningIssued(f"--memory is exceeded: stopped {run.solver.name} on {race.request.label}."))
        race.needs_more_memory |= size <= limit and len(running) > 1
        race.end_run(run, EndReason.EVICTED, f"it held {size >> 20} MiB, and --memory was exceeded")


def _choose_victim(memory_by_run: dict[tuple[Race, SolverRun], int]) -> tuple[Race, SolverRun]:
    """Only those of at least the mean size are considered, since evicting a small one frees little."""
    mean_size = sum(memory_by_run.values()) / len(memory_by_run)
    return min(
        (key for key, size in memory_by_run.items() if size >= mean_size),
        key=lambda key: (key[0].scheduler.targets.get(key[1].index, 0.0), -memory_by_run[key]),
    )
