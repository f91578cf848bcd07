"""Seeds, restarts, the order of a batch and early starts, with real processes."""

import gzip
from pathlib import Path

import pytest

from engine.problems.sat.generators import generate_random_3sat
from engine.protocol.events.race import RaceRecord, SolverRestarted
from engine.runtime.resources import get_allowed_cpus
from engine.storage.session import open_session
from tests.support.running import requires_programs, run_json, run_solvetop, write_cnf

SPIN = "while :; do :; done"


def write_solver(directory, body):
    (script := directory / "solver.sh").write_text(body)
    return f"sh {script} {{instance}} {{seed}}"


def read_events(result, event_type):
    with open_session(Path(result["session"])) as session:
        return session.read_latest(event_type)


@pytest.mark.skipif(len(get_allowed_cpus()) < 2, reason="needs two cores")
def test_a_spare_core_runs_another_seed(tmp_path):
    (path := tmp_path / "a.cnf").write_text("p cnf 1 1\n1 0\n")
    answer = "sleep 0.3; echo seed $2; echo s SATISFIABLE; echo v 1 0"
    solver = write_solver(tmp_path, f"if mkdir {tmp_path}/first 2>/dev/null; then {SPIN}; fi; {answer}")
    (result,) = run_json(
        "race", path, "--solver", solver, "--cores", 2, "--output", tmp_path, "--timeout", 30
    )
    (record,) = read_events(result, RaceRecord)
    assert (result["status"], result["solution"], len(set(record.runs[0].seeds))) == ("sat", [1], 2)
    assert f"seed {result['seed']}\n" in (tmp_path / "a.cnf.out").read_text()


def test_a_solver_that_outlasts_its_usual_time_is_restarted_with_a_new_seed(tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(9)]
    for path in paths:
        path.write_text("x")
    stall = f"[ $1 = {paths[-1]} ] && mkdir {tmp_path}/first 2>/dev/null"
    solver = write_solver(tmp_path, f"echo $2 >> $1.seeds; if {stall}; then {SPIN}; fi")
    *_, result = run_json("race", *paths, "--solver", solver, "--cores", 1, "--timeout", 30)
    seeds = list(map(int, Path(f"{paths[-1]}.seeds").read_text().split()))
    assert (result["status"], result["seed"]) == ("solved", seeds[-1])
    assert len(set(seeds)) > 1
    assert set(seeds) <= set(read_events(result, RaceRecord)[0].runs[0].seeds)
    assert read_events(result, SolverRestarted)


def test_small_instances_go_first_unless_an_order_is_asked_for(tmp_path):
    large = write_cnf(tmp_path / "a.cnf", generate_random_3sat(1000, 2000, 0))
    small = write_cnf(tmp_path / "b.cnf", generate_random_3sat(10, 20, 0))
    for options, expected in (([], [small, large]), (["--in-order"], [large, small])):
        results = run_json("race", large, small, "--cores", 1, *options)
        assert [Path(result["instance"]) for result in results] == expected
    assert "not both" in run_solvetop("race", large, "--in-order", "--shuffle").stderr


@pytest.fixture
def large_formula(tmp_path):
    return write_cnf(tmp_path / "large.cnf", generate_random_3sat(10_000, 20_000, 0))


@pytest.mark.parametrize("trailer", ["", "%\n0\n"])
def test_an_early_answer_stands_only_if_the_file_is_clean(tmp_path, large_formula, trailer):
    """The solver answers only when it has the user's own file."""
    large_formula.write_text(large_formula.read_text() + trailer)
    solver = write_solver(tmp_path, f"[ $1 = {large_formula} ] && echo s UNSATISFIABLE || echo s UNKNOWN")
    (result,) = run_json("race", large_formula, "--solver", solver, "--cores", 1, status=None)
    assert result["status"] == ("unknown" if trailer else "unsat")


@requires_programs("minisat")
def test_a_solver_that_decompresses_gets_the_users_own_file(tmp_path, large_formula):
    (path := tmp_path / "large.cnf.gz").write_bytes(gzip.compress(large_formula.read_bytes()))
    (wrapper := tmp_path / "minisat-logged").write_text(
        f'#!/bin/sh\necho $1 >> {tmp_path}/log; exec minisat "$@"'
    )
    wrapper.chmod(0o755)
    (result,) = run_json("race", path, "--solver", f"{wrapper} {{instance}}", "--cores", 1)
    assert (result["status"], result["verified"]) == ("sat", True)
    assert (tmp_path / "log").read_text() == f"{path}\n"
