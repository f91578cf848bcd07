"""Solvers that pass solutions to each other, and checked SMT models, through the command line."""

import shutil
from pathlib import Path

import pytest

from engine.problems.registry import load_problem
from engine.protocol.events.race import BoundsUpdated, RaceRecord
from engine.storage.session import open_session
from tests.support.running import run_json

WCNF = "h 1 2 0\n3 -1 0\n5 -2 0\n"
FINDER = "sh -c 'echo o 3; echo v 10; sleep 60' {instance}"
BOUNDER = """sh -c 'echo "{\\"bound\\": 3}"; sleep 60' {instance}"""


def race(path, text, *options, status=0):
    path.write_text(text)
    (result,) = run_json("race", path, *options, status=status)
    return result


def read_latest(result, event_type):
    with open_session(Path(result["session"])) as session:
        return session.read_latest(event_type, 1)[0]


def test_an_external_solver_gets_a_solution_while_it_runs(tmp_path):
    (script := tmp_path / "prove.sh").write_text(
        'until [ -s "$1" ]; do sleep 0.01; done; cp "$1" "$2"; echo o 3; echo s OPTIMUM FOUND\n'
    )
    prover = f"sh {script} {{incumbent}} {tmp_path}/received"
    result = race(tmp_path / "a.wcnf", WCNF, "--solver", prover, "--solver", FINDER)
    assert (result["status"], result["winner"], result["solution_by"]) == ("optimal", "prove.sh", "sh")
    assert (tmp_path / "received").read_text().split("\n")[::2] == ["o 3", "v 10"]
    runs = read_latest(result, RaceRecord).runs
    assert {run.solver for run in runs if run.is_helped} == {"prove.sh"}
    assert read_latest(result, BoundsUpdated) == BoundsUpdated(0, 3, 3)


def test_without_sharing_no_solution_is_passed_and_no_bound_meets_one(tmp_path):
    (script := tmp_path / "watch.sh").write_text('until [ -s "$1" ]; do sleep 0.01; done; echo s UNKNOWN\n')
    solvers = ["--solver", f"sh {script} {{incumbent}}", "--solver", FINDER, "--solver", BOUNDER]
    result = race(tmp_path / "a.wcnf", WCNF, *solvers, "--no-sharing", "--timeout", 1, status=1)
    assert (result["status"], result["objective"], result["bound"]) == ("feasible", 3, 3)
    assert not any(run.is_helped for run in read_latest(result, RaceRecord).runs)


def test_a_resumed_race_gives_its_saved_objective_as_a_cutoff(tmp_path):
    """On its second run the solver finds nothing below the cutoff, which does not make the file unsat."""
    (script := tmp_path / "cut.sh").write_text(
        f'echo "$1 $2" >> {tmp_path}/arguments\n'
        '[ "$1" = inf ] && { echo o 3; echo v 10; } || echo s UNSATISFIABLE\n'
    )
    first = race(
        tmp_path / "a.wcnf", WCNF, "--solver", f"sh {script} {{objective}} -ub={{objective}}", status=1
    )
    (second,) = run_json("resume", first["session"], "--yes", status=1)
    assert (tmp_path / "arguments").read_text() == f"inf {tmp_path}/a.wcnf\n3 -ub=3\n"
    assert (second["status"], second["objective"]) == ("feasible", 3)
    assert "within its cutoff" in second["reason"]


def test_a_wrong_smt_model_loses_and_a_right_one_is_verified(tmp_path):
    pytest.importorskip("z3")
    script = "(set-logic QF_LIA)(declare-const n Int)(assert (> n 7))(check-sat)"
    liar = "sh -c 'echo sat; echo \"((define-fun n () Int 7))\"' {instance}"
    result = race(tmp_path / "a.smt2", script + "(get-model)", "--solver", liar, status=1)
    assert (result["status"], result["solution"]) == ("error", None)
    assert "makes an assertion false" in result["reason"]
    result = race(tmp_path / "a.smt2", script, "--portfolio", "z3")
    assert (result["status"], result["verified"]) == ("sat", True)
    assert "(define-fun n " in result["solution"]


@pytest.mark.parametrize(
    ("instance", "solver"),
    [("facilities:4x6", "cbc"), ("cover:9x20", "clasp"), ("jobshop:3x3x900", "z3"), ("factors:5", "z3")],
)
def test_a_generated_instance_has_a_file_for_external_solvers(instance, solver, tmp_path):
    if not shutil.which(solver):
        pytest.skip(f"needs {solver}")
    problem = load_problem(instance)
    (result,) = run_json("race", problem.prepare_file(tmp_path, "a"), "--solver", solver)
    if problem.is_checkable:
        assert problem.check_solution(result["solution"]).objective == pytest.approx(result["objective"])
    assert load_problem(result["instance"]).compute_features() == problem.compute_features()
