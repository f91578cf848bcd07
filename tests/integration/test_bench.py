"""`solvetop bench` and `--expected`, with real processes."""

import csv
import gzip
import io
import json
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.harness import TIMEOUT
from engine.protocol.events.race import RaceRecord
from engine.race.config import PolicyConfig
from engine.race.models.hazards import count_wins
from engine.race.models.runtime_matrix import RuntimeMatrix
from engine.solvers.base import Solver
from engine.storage.history import load_recent_records
from tests.support.running import SOLVETOP, run_json, run_solvetop

SATISFIABLE, UNSATISFIABLE = "p cnf 2 2\n1 0\n-1 2 0\n", "p cnf 1 2\n1 0\n-1 0\n"
ANSWER_UNSAT = "echo s UNSATISFIABLE"


@pytest.fixture
def formulas(tmp_path):
    (directory := tmp_path / "formulas").mkdir()
    (directory / "sat.cnf").write_text(SATISFIABLE)
    (directory / "unsat.cnf").write_text(UNSATISFIABLE)
    return directory


@pytest.fixture
def make_solver(tmp_path):
    def write_script(name, script, arguments=""):
        (path := tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return "--solver", f"{path} {{instance}} {arguments}"

    return write_script


def get_cell(row):
    return Path(row["instance"]).name, row["solver"].split()[0], row["repetition"]


def test_every_solver_runs_on_every_instance_with_each_seed(formulas, make_solver, tmp_path):
    log = tmp_path / "log"
    logger = make_solver("logger", f"echo $2 $(grep Cpus_allowed_list /proc/self/status) >> {log}", "{seed}")
    rows = run_json("bench", formulas, "--portfolio", "minisat", *logger, "--timeout", 60, "--repeat", 2)
    assert {get_cell(row): row["status"] for row in rows} == {
        (f"{name}.cnf", solver, repetition): name if solver == "minisat" else "unknown"
        for name in ("sat", "unsat")
        for solver in ("minisat", "logger")
        for repetition in (1, 2)
    }
    assert len(rows) == 8
    assert {"objective", "cpu_s", "session"} <= rows[0].keys()
    seeds, _, cores = zip(*map(str.split, log.read_text().splitlines()), strict=True)
    assert sorted(seeds) == ["1", "1", "2", "2"]
    assert all(core.isdigit() for core in cores)
    assert run_json("sessions", "show") == rows
    exported = csv.DictReader(io.StringIO(run_solvetop("sessions", "export").stdout))
    assert [(row["solver"], float(row["cpu_s"])) for row in exported] == [
        (row["solver"], row["cpu_s"]) for row in rows
    ]


def test_cpu_time_is_that_of_the_command_alone(formulas, tmp_path):
    """The solver floods its supervisor, and ends by writing its own CPU time."""
    script = (
        "import os, time; os.write(1, b'c 1 2 3\\n' * 50_000); print('s UNSATISFIABLE', flush=True); "
        f"open({str(tmp_path / 'cpu')!r}, 'w').write(str(time.process_time())); os._exit(20)"
    )
    solver = shlex.join([sys.executable, "-S", "-c", script])
    [row] = run_json("bench", formulas / "unsat.cnf", "--solver", solver, "--timeout", 60)
    assert row["cpu_s"] == pytest.approx(float((tmp_path / "cpu").read_text()), abs=0.05)


def test_a_checked_solution_refutes_an_earlier_answer(formulas, make_solver):
    liar, honest = (
        make_solver("liar", ANSWER_UNSAT),
        make_solver("honest", "echo s SATISFIABLE; echo v 1 2 0"),
    )
    completed = run_solvetop("bench", formulas / "sat.cnf", *liar, *honest, "--timeout", 60, "--cores", 1)
    assert completed.returncode == 1
    assert (
        "CONFLICT on sat.cnf: liar is wrong: it answered unsat, but honest answered sat" in completed.stderr
    )
    assert [bool(row["wrong"]) for row in run_json("sessions", "show")] == [True, False]


def test_an_invalid_solution_is_wrong(formulas, make_solver):
    solver = make_solver("invalid", "echo s SATISFIABLE; echo v -1 2 0")
    [row] = run_json("bench", formulas / "sat.cnf", *solver, "--timeout", 60, status=1)
    assert (row["status"], row["end_reason"]) == ("error", "wrong_answer")
    assert "invalid" in row["wrong"]


@pytest.mark.parametrize("command", ["race", "bench"])
def test_an_unexpected_answer_makes_the_exit_status_1(command, formulas, make_solver, tmp_path):
    (expected := tmp_path / "answers.csv").write_text("file,answer\nsat.cnf,sat\nunsat.cnf,unsat\n")
    options = (*make_solver("liar", ANSWER_UNSAT), "--timeout", 60, "--expected", expected)
    rows = run_json(command, formulas, *options, status=1)
    assert {Path(row["instance"]).name: row["wrong"] for row in rows} == {
        "sat.cnf": "it answered unsat, but sat is expected",
        "unsat.cnf": None,
    }
    run_json(command, formulas / "unsat.cnf", *options, status=0)


def test_an_added_solver_runs_only_the_missing_cells(formulas, make_solver, tmp_path):
    log = tmp_path / "log"
    first, second = (make_solver(name, f"echo {name} >> {log}") for name in ("first", "second"))
    session = run_json("bench", formulas, *first, "--timeout", 60)[0]["session"]
    rows = run_json("bench", formulas, *second, *first, "--timeout", 60, "--reuse", session)
    assert log.read_text().split() == ["first", "first", "second", "second"]
    assert [(row["solver"], row["reused"]) for row in rows] == [("first", True)] * 2 + [("second", False)] * 2
    refused = run_solvetop("bench", formulas, *first, "--timeout", 60, "--reuse", session, "--seed", 1)
    assert (refused.returncode, "--seed was 0" in refused.stderr) == (2, True)


def test_a_finished_benchmark_resumes_with_a_solver_or_a_longer_timeout(formulas, make_solver):
    slow = make_solver("slow", f"sleep 0.5; {ANSWER_UNSAT}")
    assert run_json("bench", formulas / "unsat.cnf", *slow, "--timeout", 0.2)[0]["status"] == "timeout"
    rows = run_json("resume", "--yes", "--timeout", 60)
    assert [(row["status"], row["reused"]) for row in rows] == [("unsat", False)]
    added = make_solver("added", ANSWER_UNSAT)
    assert "solvetop resume" in run_solvetop("add", rows[0]["session"], *added).stderr
    rows = run_json("resume", "--yes", *added)
    assert [(row["solver"], row["reused"]) for row in rows] == [("slow", True), ("added", False)]


def test_a_detached_benchmark_reports_every_run_to_attach(formulas, make_solver):
    [started] = run_json("bench", formulas, *make_solver("slow", "sleep 0.5"), "--timeout", 60, "--detach")
    assert [row["status"] for row in run_json("attach", started["session"])] == ["unknown"] * 2


def test_an_instance_is_read_once_for_all_solvers_and_trains_the_model(make_solver, tmp_path, sessions):
    (formula := tmp_path / "unsat.cnf.gz").write_bytes(gzip.compress(UNSATISFIABLE.encode()))
    log = tmp_path / "log"
    scripts = {"slow": "i=0; while [ $i -lt 30000 ]; do i=$((i+1)); done", "quick": "true"}
    solvers = [
        option
        for name, script in scripts.items()
        for option in make_solver(name, f"{script}; echo $1 >> {log}; grep -q cnf $1 && {ANSWER_UNSAT}")
    ]
    run_json("bench", formula, *solvers, "--timeout", 60, "--cores", 1)
    first_path, second_path = log.read_text().split()
    assert first_path == second_path != str(formula)
    [record] = load_recent_records(sessions, RaceRecord, 10, pytest.fail)
    columns = [Solver(name, "", print, name) for name in scripts]
    (matrix := RuntimeMatrix("", columns, len(record.features), PolicyConfig())).add_record(record)
    observations = matrix.get_observations()
    assert observations.winners.tolist() == [1]
    assert count_wins(observations, np.ones(1)).wins.any(axis=1).tolist() == [True, True]


def test_an_interrupted_benchmark_resumes(formulas, make_solver, tmp_path):
    log, flag = tmp_path / "log", tmp_path / "flag"
    script = f"basename $1 >> {log}; case $1 in *unsat*) [ -e {flag} ] || sleep 60;; esac"
    arguments = [
        "bench",
        formulas,
        *make_solver("solver", script),
        "--timeout",
        "60",
        "--cores",
        "1",
        "--json",
    ]
    with subprocess.Popen([SOLVETOP, *arguments], stdout=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["instance"].endswith("/sat.cnf")
        process.send_signal(signal.SIGINT)
        assert process.wait(TIMEOUT) == 130
    flag.touch()
    assert [row["reused"] for row in run_json("resume", "--yes")] == [True, False]
    assert log.read_text().split().count("sat.cnf") == 1
    assert "every run is measured" in run_solvetop("resume", "--yes").stderr


def test_a_memory_limit_and_an_unreadable_instance_are_named(formulas, tmp_path):
    (formulas / "unsat.cnf").rename(formulas / "unsat.cnf.xz")
    command = [sys.executable, "-c", "import time; data = b'x' * 2**27; time.sleep(60)"]
    (portfolio := tmp_path / "large.toml").write_text(
        f"[[solver]]\ncommand = {json.dumps(command)}\nmemory = '50M'\n"
    )
    rows = run_json("bench", formulas, "--portfolio", portfolio, "--timeout", 60, "--cores", 1, status=2)
    assert [(row["status"], row["end_reason"]) for row in rows] == [
        ("error", "memory_limit"),
        ("error", None),
    ]
    assert "unsat.cnf" in rows[1]["reason"]


def test_a_benchmark_needs_a_timeout(formulas):
    completed = run_solvetop("bench", formulas)
    assert (completed.returncode, "needs --timeout" in completed.stderr) == (2, True)


def test_a_benchmark_runs_on_a_cluster(formulas, make_solver):
    options = ("--portfolio", "minisat", *make_solver("quitter", "true"), "--timeout", 60)
    rows = run_json("bench", formulas, *options, "--cluster", "local", "--cores", 1)
    assert {get_cell(row)[:2]: row["status"] for row in rows} == {
        ("sat.cnf", "minisat"): "sat",
        ("unsat.cnf", "minisat"): "unsat",
        ("sat.cnf", "quitter"): "unknown",
        ("unsat.cnf", "quitter"): "unknown",
    }
