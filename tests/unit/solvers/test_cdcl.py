"""The CDCL solvers, whose clauses are loaded through native functions, against brute force."""

from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from engine.problems.sat.formula import Cnf
from engine.problems.sat.generators import GENERATORS
from engine.solvers.base import SolverContext
from engine.solvers.registry import PORTFOLIOS

_LITERALS = st.sampled_from([-5, -3, -2, -1, 1, 2, 3, 5])


def solve(name, formula):
    messages = []
    PORTFOLIOS[name][0].run(SolverContext(formula, 0, messages.append))
    return messages


@pytest.mark.parametrize("name", ["kissat", "cadical", "minisat"])
@settings(max_examples=150)
@given(st.lists(st.lists(_LITERALS, max_size=4), max_size=12))
def test_answers_agree_with_brute_force(name, clauses):
    """Clauses may be empty, repeat a literal or be tautologies, and two variables are unused."""
    formula = Cnf.from_clauses(6, clauses)
    is_satisfiable = any(
        not len(formula.find_unsatisfied(np.array(bits))) for bits in product([False, True], repeat=6)
    )
    answer = solve(name, formula)[-1]
    assert answer.status == ("sat" if is_satisfiable else "unsat")
    if is_satisfiable:
        formula.check_solution(answer.solution)
    assert list(formula.iter_clauses()) == clauses


@pytest.mark.parametrize("name", ["cadical", "minisat"])
def test_a_long_run_has_a_curve(name):
    *reports, answer = solve(name, GENERATORS["pigeons"](8, 0))
    assert answer.status == "unsat"
    assert len([report for report in reports if report.value > 0]) > 2
