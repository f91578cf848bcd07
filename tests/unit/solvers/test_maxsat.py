"""Every MaxSAT solver against enumeration, on small instances with all the awkward kinds of clause."""

import itertools
import math
import random

import pytest

from engine.problems.registry import load_problem
from engine.solvers.builtin.warmup import preload_solvers
from engine.solvers.registry import PORTFOLIOS
from tests.support.solvers import run_solver

SOLVERS = [
    solver for solver in PORTFOLIOS["default"] if solver.reads_format("wcnf") and not solver.is_external
]
VARIABLE_COUNT = 7


def write_instance(path, seed):
    """Return its optimum. Clauses may be empty, free or tautologies, and may repeat literals."""
    rng = random.Random(seed)
    weight_choices = rng.choice([[1], [0, 1, 2, 7, 300]]) + [math.inf] * rng.randint(0, 1)
    literals = [*range(-VARIABLE_COUNT, 0), *range(1, VARIABLE_COUNT + 1)]
    clauses = [
        (rng.choice(weight_choices), rng.choices(literals, k=rng.choice([0] + [1, 2, 2, 3] * 12)))
        for _ in range(rng.randint(1, 30))
    ]
    path.write_text(
        "".join(
            " ".join(map(str, ["h" if weight == math.inf else weight, *clause, "0\n"]))
            for weight, clause in clauses
        )
    )
    assignments = map(
        set, itertools.product(*((-variable, variable) for variable in range(1, VARIABLE_COUNT + 1)))
    )
    return min(sum(weight for weight, clause in clauses if true.isdisjoint(clause)) for true in assignments)


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_the_optimum_is_found_and_no_bound_or_claim_is_wrong(solver, process_manager, tmp_path):
    preload_solvers([solver])
    for seed in range(60):
        optimum = write_instance(tmp_path / "a.wcnf", seed)
        if optimum == math.inf and solver.name == "weighting":
            continue
        problem = load_problem(str(tmp_path / "a.wcnf"))
        validator, verdict, messages = run_solver(
            solver, problem, process_manager, tmp_path, stop_objective=optimum
        )
        assert not validator.rejections, seed
        assert all(message.bound is None or message.bound <= optimum for message in messages), seed
        assert verdict or not solver.is_complete, seed
        if optimum == math.inf:
            assert verdict.status == "unsat", seed
        else:
            assert validator.get_incumbent().objective == optimum, seed
