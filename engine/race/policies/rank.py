"""Gagliolo and Schmidhuber's dynamic portfolio: shares by rank under their extreme-value model."""

import math
from collections.abc import Mapping, Sequence

from engine.protocol.events.race import Forecast
from engine.race.config import PolicyConfig
from engine.race.models.survival_learner import SurvivalForecaster, SurvivalLearner
from engine.race.policies.base import Allocation, CompositePolicy, InstanceContext, Policy, compute_ranks
from engine.race.solver_run import SolverRuns
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver


def create_policy(
    solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig
) -> Policy:
    learner = SurvivalLearner(solvers, processes, config)
    return CompositePolicy(lambda instance: RankInstancePolicy(learner, instance), [learner])


class RankInstancePolicy:
    def __init__(self, learner: SurvivalLearner, instance: InstanceContext) -> None:
        self._forecaster = SurvivalForecaster(learner, instance.kind, instance.features)
        self._ranks: dict[int, int] = {}
        number, count = instance.race_number, instance.race_count
        self._base = 2 - math.log(max(count + 1 - number, 1)) / math.log(count) if count > 1 else 1.0
        """Rank r has weight base^-r. It grows from 1 to 2 over the races, as the model gains data."""

    def allocate(self, runs: SolverRuns, max_shares: Mapping[int, float], seconds_left: float) -> Allocation:
        medians = self._forecaster.compute_medians(runs)
        self._ranks = compute_ranks(medians)
        ranks = compute_ranks({index: medians[index] for index in max_shares})
        return Allocation({index: self._base**-rank for index, rank in ranks.items()}, self._ranks)

    def compute_forecasts(self, runs: SolverRuns) -> dict[int, Forecast]:
        return self._forecaster.compute_forecasts(runs)

    def explain_allocation(self, runs: SolverRuns) -> str:
        return explain_top_rank(runs, self._ranks, "has the shortest predicted remaining time")


def explain_top_rank(runs: SolverRuns, ranks: Mapping[int, int], reason: str) -> str:
    """Return the name of the solver with rank 1 followed by `reason`, unless that rank is tied."""
    top_runs = [run for index, run in runs.items() if ranks.get(index) == 1]
    return f"{top_runs[0].solver.name} {reason}" if len(top_runs) == 1 else "no solver ranks first yet"
