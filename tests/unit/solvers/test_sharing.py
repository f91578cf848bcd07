"""Built-in solvers use the solutions that they are given."""

from dataclasses import replace

import pytest

from engine.problems.registry import load_problem
from engine.solvers.base import SharedIncumbent
from engine.solvers.builtin.warmup import preload_solvers
from engine.solvers.registry import PORTFOLIOS
from engine.solvers.sharing import IncumbentReceiver, publish_incumbent
from tests.support.solvers import run_solver

CASES = [
    (solver, instance, prover)
    for instance, prover, format_name in (
        ("knapsack:30x3@1", "highs", "mps"),
        ("maxcut:24x70@1", "rc2", "wcnf"),
    )
    for solver in PORTFOLIOS["default"]
    if solver.takes_solutions and solver.reads_format(format_name)
] + [(PORTFOLIOS["aobb-i8"][0], "grid:18x50@1", "aobb")]


def test_a_receiver_gets_each_solution_of_another_solver_once(tmp_path):
    messages, path = [], tmp_path / "race" / "incumbent.json"
    receiver = IncumbentReceiver(path, 1, messages.append)
    assert receiver.receive() is None
    publish_incumbent(path, SharedIncumbent(9, [1]), finder=1)
    assert (receiver.receive(), messages) == (None, [])
    for cost, finder in ((2**60 + 1, 0), (7, None)):
        publish_incumbent(path, SharedIncumbent(cost, [-1]), finder)
        assert [receiver.receive(), receiver.receive()] == [SharedIncumbent(cost, [-1]), None]
    assert [message.is_helped for message in messages] == [True]


@pytest.mark.parametrize(
    ("solver", "instance", "prover"), CASES, ids=lambda value: getattr(value, "name", value)
)
def test_a_solver_that_is_given_the_optimum_reports_nothing_worse(
    solver, instance, prover, process_manager, tmp_path
):
    problem, (prover,) = load_problem(instance), PORTFOLIOS[prover]
    preload_solvers([solver, prover])
    optimum = run_solver(prover, problem, process_manager, tmp_path)[1].candidate
    publish_incumbent(tmp_path / "shared", SharedIncumbent(optimum.objective, optimum.solution), None)

    def run(context):
        solver.run(context._replace(receive=IncumbentReceiver(tmp_path / "shared", 0, context.send).receive))

    validator, _, messages = run_solver(
        replace(solver, run=run), problem, process_manager, tmp_path, optimum.objective
    )
    later_messages = messages[[message.is_helped for message in messages].index(True) :]
    for solution in filter(None, (message.solution for message in later_messages)):
        assert problem.check_solution(solution).objective == pytest.approx(optimum.objective)
    assert validator.get_incumbent().objective == pytest.approx(optimum.objective)
    assert not validator.rejections
