"""Dropping superseded solutions never changes the best solution or the claim that a parser finds."""

import json
import random

import pytest

from engine.problems.registry import load_problem
from engine.protocol.portfolio import SolverCommand
from engine.solvers.external.backlog import drop_superseded_solutions
from engine.solvers.external.reader import OutputReader

VARIABLE_COUNT = 15_000


def format_solution(style, cost):
    """Variable `cost` alone is true."""
    literals = [variable if variable == cost else -variable for variable in range(1, VARIABLE_COUNT + 1)]
    if style == "json":
        return json.dumps({"solution": literals, "objective": cost}) + "\n"
    width = 10 if style == "many lines" else VARIABLE_COUNT
    values = "".join(
        f"v {' '.join(map(str, literals[start : start + width]))}\n"
        for start in range(0, VARIABLE_COUNT, width)
    )
    return f"{values}o {cost}\n" if style == "solution first" else f"o {cost}\n{values}c a comment\n"


def read_best(problem, data):
    reader = OutputReader(SolverCommand("a", ["a"], "a"), problem)
    reader.feed(data)
    messages = reader.finish(0)
    solutions = [(message.objective, max(message.solution)) for message in messages if message.solution]
    assert all(objective in (None, variable) for objective, variable in solutions)
    return min(variable for _, variable in solutions), messages[-1].status


@pytest.mark.parametrize("style", ["one line", "many lines", "solution first", "json"])
def test_the_best_solution_survives_any_cut(style, tmp_path):
    (path := tmp_path / "a.wcnf").write_text(f"1 {VARIABLE_COUNT} 0\n")
    problem, rng = load_problem(str(path)), random.Random(0)
    for costs in ([9, 8, 7, 6, 5, 4], [9, 8, 2, 6, 5, 4]):
        text = ("".join(format_solution(style, cost) for cost in costs) + "s OPTIMUM FOUND\n").encode()
        for cut in (len(text), *rng.sample(range(len(text)), 3)):
            drop_superseded_solutions(head := bytearray(text[:cut]), 1)
            assert read_best(problem, bytes(head) + text[cut:]) == (min(costs), "optimal")
            if cut == len(text):
                assert (len(head) < 0.6 * cut) == (min(costs) == costs[-1])
