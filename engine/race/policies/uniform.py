"""Equal shares. The ranks and forecasts on screen are those of the `index` policy."""

from collections.abc import Mapping, Sequence

from engine.race.config import PolicyConfig
from engine.race.models.hazard_learner import HazardLearner
from engine.race.policies.base import Allocation, CompositePolicy, Policy
from engine.race.policies.index.policy import IndexInstancePolicy
from engine.race.solver_run import SolverRuns
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver


def create_policy(
    solvers: Sequence[Solver], processes: ProcessManager | None, config: PolicyConfig
) -> Policy:
    learner = HazardLearner(solvers, processes, config)
    return CompositePolicy(lambda instance: UniformInstancePolicy(learner, instance), [learner])


class UniformInstancePolicy(IndexInstancePolicy):
    def allocate(self, runs: SolverRuns, max_shares: Mapping[int, float], seconds_left: float) -> Allocation:
        ranks = super().allocate(runs, max_shares, seconds_left).ranks
        return Allocation(dict.fromkeys(max_shares, 1.0), ranks)

    def explain_allocation(self, runs: SolverRuns) -> str:
        return "equal shares (--policy uniform)"
