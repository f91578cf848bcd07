"""Runs one built-in solver of each family in the engine, so that every forked one finds its code loaded."""

from collections.abc import Sequence

from engine.problems.registry import get_kind_of_format, load_problem
from engine.solvers.base import Solver, SolverContext


def preload_solvers(solvers: Sequence[Solver]) -> None:
    for solver in {solver.family: solver for solver in reversed(solvers) if not solver.needs_file}.values():
        if solver.preload:
            solver.preload()
        elif solver.formats and (example := get_kind_of_format(solver.formats[-1]).example):
            solver.run(SolverContext(load_problem(example), 0, lambda _: None))
