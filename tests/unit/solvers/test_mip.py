"""Every built-in MIP solver against enumeration, on small integer programs."""

import itertools
import math
import random
from fractions import Fraction

import pytest

from engine.problems.registry import load_problem
from engine.solvers.builtin.warmup import preload_solvers
from engine.solvers.registry import PORTFOLIOS
from tests.support.solvers import run_solver

SOLVERS = [
    solver
    for name, (solver, *_) in PORTFOLIOS.items()
    if solver.name == name and solver.reads_format("lp") and not solver.is_external
]
NAMES, DOMAIN = "abc", range(-2, 4)


def write_model(path, seed):
    """Return its optimum, or None if it is infeasible."""
    rng = random.Random(seed)

    def draw_terms():
        return [Fraction(rng.randint(-30, 30), rng.choice([1, 10, 100])) for _ in NAMES]

    def format_terms(terms):
        return " ".join(f"{float(term):+} {name}" for term, name in zip(terms, NAMES, strict=True))

    costs, offset, sign = draw_terms(), rng.randint(-5, 5), rng.choice([-1, 1])
    rows = [
        (draw_terms(), rng.choice(["<=", ">=", "<=", "="]), draw_terms()[0]) for _ in range(rng.randint(1, 3))
    ]
    lines = [
        "Minimize" if sign > 0 else "Maximize",
        f"z: {format_terms(costs)} {offset:+}",
        "Subject To",
        *(f"{format_terms(terms)} {relation} {float(limit)}" for terms, relation, limit in rows),
        "Bounds",
        *(f"{DOMAIN[0]} <= {name} <= {DOMAIN[-1]}" for name in NAMES),
        f"General\n{' '.join(NAMES)}\nEnd\n",
    ]
    path.write_text("\n".join(lines))

    def evaluate(terms, values):
        return sum(map(math.prod, zip(terms, values, strict=True)))

    def is_feasible(values):
        excesses = ((evaluate(terms, values) - limit, relation) for terms, relation, limit in rows)
        return all({"<=": x <= 0, ">=": x >= 0, "=": x == 0}[relation] for x, relation in excesses)

    feasible = filter(is_feasible, itertools.product(DOMAIN, repeat=len(NAMES)))
    return min(
        (offset + evaluate(costs, values) for values in feasible), key=lambda x: sign * x, default=None
    )


@pytest.mark.parametrize("solver", SOLVERS, ids=lambda solver: solver.name)
def test_the_answer_agrees_with_enumeration(solver, process_manager, tmp_path):
    preload_solvers([solver])
    for seed in range(25):
        optimum = write_model(tmp_path / "a.lp", seed)
        problem = load_problem(str(tmp_path / "a.lp"))
        validator, verdict, _ = run_solver(solver, problem, process_manager, tmp_path)
        assert verdict.status == ("unsat" if optimum is None else "optimal"), seed
        if optimum is not None:
            assert verdict.candidate.objective == pytest.approx(float(optimum), abs=0.01), seed
            assert validator.get_bound() == pytest.approx(float(optimum), abs=0.01), seed


@pytest.mark.skipif("cpsat" not in PORTFOLIOS, reason="needs ortools")
@pytest.mark.parametrize(
    ("constraints", "objective"),
    [
        ("0.1234567891 x <= 1\nBounds\n x <= 20", 8),
        ("x <= 7", 7),
        ("x >= 200000000\n x <= 300000000", None),
    ],
)
def test_cp_sat_proves_nothing_about_a_model_that_it_approximates(
    constraints, objective, process_manager, tmp_path
):
    (path := tmp_path / "a.lp").write_text(f"Maximize\n x\nSubject To\n {constraints}\nGeneral\n x\nEnd\n")
    (solver,) = PORTFOLIOS["cpsat"]
    validator, verdict, _ = run_solver(solver, load_problem(str(path)), process_manager, tmp_path)
    incumbent = validator.get_incumbent()
    assert (verdict, validator.get_bound(), incumbent and incumbent.objective) == (None, None, objective)
