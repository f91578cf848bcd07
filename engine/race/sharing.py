"""Decides when a race passes its best checked solution on to its other solvers."""

from engine.race.backends.base import Placement, SolverPool
from engine.race.solver_run import SolverRuns
from engine.race.validator import Candidate, ResultValidator
from engine.solvers.base import SharedIncumbent


class IncumbentSharer:
    def __init__(self, validator: ResultValidator, pool: SolverPool) -> None:
        self._validator, self._pool = validator, pool
        self._shared: Candidate | None = None

    def share(self, runs: SolverRuns, placement: Placement) -> None:
        """Publish a new incumbent only if a solver in `placement` can use it."""
        incumbent = self._validator.get_incumbent()
        if (
            not (self._validator.shares_solutions and incumbent and incumbent.is_checked)
            or incumbent is self._shared
        ):
            return
        if incumbent.objective is None or incumbent.solution is None:
            return
        # A restarted solver does not have what it found before.
        finder = next(
            (
                index
                for index, run in runs.items()
                if (run.solver.name, run.best) == (incumbent.solver, incumbent.objective)
            ),
            None,
        )
        if any(index != finder and runs[index].solver.takes_solutions for index in placement):
            self._shared = incumbent
            self._pool.share_incumbent(SharedIncumbent(incumbent.objective, incumbent.solution), finder)
