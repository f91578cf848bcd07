"""The policy of a benchmark, whose races have one solver. `--policy` does not list it."""

from collections.abc import Mapping

from engine.race.policies.base import Allocation, CompositePolicy
from engine.race.solver_run import SolverRuns


class SoloInstancePolicy:
    def allocate(self, runs: SolverRuns, max_shares: Mapping[int, float], seconds_left: float) -> Allocation:
        return Allocation(dict.fromkeys(max_shares, 1.0), dict.fromkeys(runs, 1))

    def explain_allocation(self, runs: SolverRuns) -> str:
        return ""


SOLO_POLICY = CompositePolicy(lambda _: SoloInstancePolicy())
