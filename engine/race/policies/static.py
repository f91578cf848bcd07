"""Gagliolo and Schmidhuber's static portfolio: only the solvers predicted best before the race run."""

from collections.abc import Mapping, Sequence

from engine.protocol.events.race import Forecast
from engine.race.config import PolicyConfig
from engine.race.models.survival_learner import SurvivalForecaster, SurvivalLearner
from engine.race.policies.base import Allocation, CompositePolicy, InstanceContext, Policy, compute_ranks
from engine.race.policies.rank import explain_top_rank
from engine.race.solver_run import SolverRuns
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver


def create_policy(
    solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig, portfolio_size: int
) -> Policy:
    learner = SurvivalLearner(solvers, processes, config)
    return CompositePolicy(
        lambda instance: StaticInstancePolicy(learner, instance, portfolio_size), [learner]
    )


class StaticInstancePolicy:
    def __init__(self, learner: SurvivalLearner, instance: InstanceContext, portfolio_size: int) -> None:
        self._forecaster = SurvivalForecaster(learner, instance.kind, instance.features)
        self._portfolio_size = portfolio_size
        self._initial_ranks: dict[int, int] = {}

    def allocate(self, runs: SolverRuns, max_shares: Mapping[int, float], seconds_left: float) -> Allocation:
        ranks = compute_ranks(self._forecaster.compute_medians(runs)) | self._initial_ranks
        self._initial_ranks = ranks
        selected = sorted(max_shares, key=ranks.__getitem__)[: self._portfolio_size]
        return Allocation(dict.fromkeys(selected, 1.0), {index: ranks[index] for index in runs})

    def compute_forecasts(self, runs: SolverRuns) -> dict[int, Forecast]:
        return self._forecaster.compute_forecasts(runs)

    def explain_allocation(self, runs: SolverRuns) -> str:
        return explain_top_rank(runs, self._initial_ranks, "was predicted best before the start")
