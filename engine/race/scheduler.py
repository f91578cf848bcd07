"""A credit-based scheduler: assigns cores so that measured CPU time follows the target shares."""

import heapq
import math
from collections.abc import Mapping, Sequence

from engine.race.solver_run import SolverRuns

MIN_SLICE_SECONDS = 0.02
_MAX_CREDIT_SLICES = 10


class Scheduler:
    """Each solver accrues credit at the rate of its share and spends it by running.

    The next to run is the one whose credit will soonest reach a whole slice, so a solver with a very
    small share is not even started until then.
    """

    def __init__(self, cores: Sequence[int]) -> None:
        self.cores = list(cores)
        self.slice_seconds = MIN_SLICE_SECONDS
        self.capacity = 0.0
        """The CPU seconds available so far, used or idle."""
        self.targets: dict[int, float] = {}
        self.placement: dict[int, list[int]] = {}
        self._credits: dict[int, float] = {}

    def reset_credits(self) -> None:
        """Clear all credits, so that new targets apply immediately."""
        self._credits.clear()

    def charge(self, cpu_used: Mapping[int, float], wall_seconds: float) -> None:
        """Account for an interval of `wall_seconds` in which each solver used `cpu_used` seconds."""
        idle_core_count = len(self.cores) - sum(map(len, self.placement.values()))
        available = sum(cpu_used.values()) + wall_seconds * idle_core_count
        self.capacity += available
        max_credit, credits = _MAX_CREDIT_SLICES * self.slice_seconds, self._credits
        for solver, target in self.targets.items():
            credits[solver] = credits.get(solver, 0.0) + target * available
        for solver in cpu_used.keys() & self.targets.keys():
            credits[solver] = max(min(credits[solver] - cpu_used[solver], max_credit), -max_credit)

    def compute_placement(self, runs: SolverRuns) -> dict[int, list[int]]:
        """Return each solver's cores for the next slice, preferring its last core for cache affinity."""
        core_counts = self._select_solvers(runs)
        placement = {
            solver: cores for solver, cores in self.placement.items() if core_counts.get(solver) == len(cores)
        }
        busy_cores = {core for cores in placement.values() for core in cores}
        free_cores = [core for core in self.cores if core not in busy_cores]
        for solver in core_counts.keys() - placement.keys():
            free_cores.sort(key=runs[solver].core.__ne__)
            placement[solver], free_cores = (
                free_cores[: core_counts[solver]],
                free_cores[core_counts[solver] :],
            )
        self.placement = placement
        return placement

    def _select_solvers(self, runs: SolverRuns) -> dict[int, int]:
        """Return the number of cores for each solver that runs in the next slice."""
        # A core may idle only if the targets sum to less than 1.
        may_idle, free_count = sum(self.targets.values()) < 1 - 1e-6, len(self.cores)
        deadlines = {}
        for solver, target in self.targets.items():
            credit = self._credits.get(solver, 0.0)
            if target * len(self.cores) >= runs[solver].max_core_count - 1e-9:
                deadlines[solver] = -math.inf
            elif target > 0 and not (may_idle and credit < 0):
                deadlines[solver] = (self.slice_seconds - credit) / target
        core_counts = {}
        for solver in heapq.nsmallest(len(self.cores), deadlines, key=deadlines.__getitem__):
            if free_count:
                core_counts[solver] = min(runs[solver].max_core_count, free_count)
                free_count -= core_counts[solver]
        return core_counts
