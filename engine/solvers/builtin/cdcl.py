"""The conflict-driven solvers of python-sat. A curve counts the clauses that simplification has left."""

import time

from pysat.solvers import Solver

from engine.problems.base import Problem
from engine.problems.sat.formula import Cnf
from engine.protocol.enums import Status
from engine.solvers.base import Send, SolverContext, SolverMessage
from engine.solvers.builtin.native_sat import load_cadical, load_minisat, solve_with_kissat

_MAX_INLINE_SIZE, _INLINE_CONFLICT_BUDGET = 3000, 500
_MIN_CONFLICT_BUDGET = 2000
_BUDGET_FRACTION = 0.5
"""Of the conflicts so far. Each call resets the solver's schedules, so calls must become rare."""


def run_kissat(context: SolverContext) -> None:
    """Kissat has no interface for statistics."""
    assert isinstance(context.problem, Cnf)
    context.send(_make_answer(solve_with_kissat(context.problem)))


def run_cadical(context: SolverContext) -> None:
    assert isinstance(context.problem, Cnf)
    _solve_with_reports(load_cadical(context.problem), context.send)


def run_minisat(context: SolverContext) -> None:
    assert isinstance(context.problem, Cnf)
    _solve_with_reports(load_minisat(context.problem), context.send)


def try_minisat(problem: Problem) -> SolverMessage | None:
    assert isinstance(problem, Cnf)
    if max(len(problem.literals), problem.variable_count, problem.clause_count) > _MAX_INLINE_SIZE:
        return None
    with load_minisat(problem) as solver:
        solver.conf_budget(_INLINE_CONFLICT_BUDGET)
        return _solve_within_budget(solver)


def _make_answer(model: list[int] | None) -> SolverMessage:
    return SolverMessage(status=Status.UNSAT if model is None else Status.SAT, solution=model)


def _solve_within_budget(solver: Solver) -> SolverMessage | None:
    if (is_satisfiable := solver.solve_limited()) is None:
        return None
    return _make_answer((solver.get_model() or []) if is_satisfiable else None)


def _solve_with_reports(solver: Solver, send: Send) -> None:
    answer = None
    while answer is None:
        send(SolverMessage(time.process_time(), solver.nof_clauses()))
        budget = round(_BUDGET_FRACTION * solver.accum_stats()["conflicts"])
        solver.conf_budget(min(max(budget, _MIN_CONFLICT_BUDGET), 2**30))
        answer = _solve_within_budget(solver)
    send(answer)
