"""Gagliolo and Schmidhuber's earlier heuristic: extrapolate each learning curve. It uses no history."""

import math
import statistics
from collections.abc import Mapping, Sequence

from engine.race.config import PolicyConfig
from engine.race.policies.base import Allocation, CompositePolicy, Policy, compute_ranks
from engine.race.solver_run import SolverRun, SolverRuns
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver


def create_policy(
    solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig
) -> Policy:
    return CompositePolicy(lambda _: CurveInstancePolicy(config))


class CurveInstancePolicy:
    def __init__(self, config: PolicyConfig) -> None:
        self._config = config

    def allocate(self, runs: SolverRuns, max_shares: Mapping[int, float], seconds_left: float) -> Allocation:
        ranks = compute_ranks({index: self._estimate_remaining_time(run) for index, run in runs.items()})
        min_weight = self._config.extrapolation_min_weight
        return Allocation(
            {index: 2.0 ** -ranks[index] + min_weight / len(max_shares) for index in max_shares}, ranks
        )

    def explain_allocation(self, runs: SolverRuns) -> str:
        top_run = min(runs.values(), key=self._estimate_remaining_time)
        if self._estimate_remaining_time(top_run) in (0.0, math.inf):
            return "no learning curve extrapolates to a solution yet"
        return f"{top_run.solver.name}: its extrapolated learning curve reaches a solution first"

    def _estimate_remaining_time(self, run: SolverRun) -> float:
        """Extrapolate the last samples linearly. Return 0 if there are too few, so that `run` gets more."""
        window = run.samples[1:][-self._config.extrapolation_window :]
        if len(window) < 2:
            return 0.0
        slope = statistics.linear_regression(
            [sample.cpu for sample in window], [sample.progress for sample in window]
        ).slope
        return max(1 - window[-1].progress, 1e-9) / slope if slope > 0 else math.inf
