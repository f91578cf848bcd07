"""Changing a running batch from the command line."""

from contextlib import closing
from pathlib import Path

import psutil
import pytest

from benchmarks.detached_runs import (
    GATED_SOLVER,
    find_run_processes,
    wait_for_state,
    write_gated_instances,
)
from benchmarks.harness import UNSOLVABLE_TRAP, wait_until
from engine.app.connection import attach_run
from engine.problems.sat.generators import generate_pigeonhole
from engine.protocol.commands import SetPaused, SkipInstance
from engine.protocol.events.race import InstanceStarted
from engine.runtime.resources import get_allowed_cpus
from engine.storage.player import read_final_state
from engine.storage.session import open_session
from tests.support.running import run_json, run_solvetop, write_cnf


def read_start_order(session):
    with open_session(session) as reader:
        return [event.instance for event in reversed(reader.read_latest(InstanceStarted))]


def test_instances_are_added_and_moved_while_paused(start_detached, tmp_path):
    paths = write_gated_instances(tmp_path, 5)
    session = start_detached(
        "race", *paths[:4], "--solver", GATED_SOLVER, "--cores", 1, "--output", tmp_path / "out"
    )
    wait_for_state(session, lambda state: state.running)
    assert run_json("steer", "--pause")[0]["is_paused"]
    assert run_json("add", session, paths[4])[0]["instances"] == [str(paths[4])]
    run_json("steer", "--front", paths[4], "--front", paths[3].name, "--back", paths[1].name)
    for arguments, cause in [
        (["add", session, paths[4]], "already"),
        (["steer", "--front", paths[0]], "only a queued instance"),
        (["steer", "--retry", paths[2]], "undecided"),
        (["steer", "--back", "nothing"], "has no instance"),
        (["steer", "--cores", 9999], "allowed here"),
    ]:
        refused = run_solvetop(*arguments)
        assert (refused.returncode, cause in refused.stderr) == (2, True)
    for path in paths:
        path.write_text("open")
    (listed,) = run_json("sessions", "list")
    assert (listed["status"], listed["is_paused"], listed["progress"]["fraction"]) == ("running", True, 0)
    run_json("steer", "--continue")
    assert [result["status"] for result in run_json("attach", session)] == ["solved"] * 5
    assert read_start_order(session) == [0, 4, 3, 2, 1]
    assert (tmp_path / "out" / f"{paths[4].name}.sol").exists()
    assert run_json("sessions", "list")[0]["title"].endswith("and 4 more")


def test_a_pause_stops_the_solvers_and_the_clock(start_detached):
    session = start_detached("race", __file__, "--solver", "sh -c 'while :; do :; done'")
    shell = wait_until(
        lambda: [process for process in find_run_processes(session) if process.name() == "sh"]
    )[0]
    run_json("steer", "--pause")
    wait_until(lambda: shell.status() == psutil.STATUS_STOPPED)
    pause_time = read_final_state(session).time
    run_json("steer", "--pause")
    assert read_final_state(session).time == pytest.approx(pause_time, abs=0.1)
    run_json("steer", "--continue")
    wait_until(lambda: shell.status() == psutil.STATUS_RUNNING)
    run_json("steer", "--pause")
    assert run_json("stop")[0]["status"] == "interrupted"


def test_an_added_solver_joins_a_running_race_and_takes_skipped_instances(start_detached, tmp_path):
    formula = write_cnf(tmp_path / "hard.cnf", generate_pigeonhole(6, 0))
    (other := tmp_path / "other.txt").touch()
    session = start_detached("race", formula, other, "--portfolio", "probsat", "--cores", 1)
    wait_for_state(session, lambda state: state.running)
    solver = "sh -c 'test -f \"$0\" && echo s UNSATISFIABLE' {instance}"
    assert run_json("add", session, "--solver", solver)[0]["solvers"] == ["sh"]
    results = [(result["status"], result["winner"]) for result in run_json("attach", session)]
    assert results == [("skipped", None), ("unsat", "sh"), ("unsat", "sh")]
    assert read_start_order(session) == [0, 1]


def test_an_instance_of_a_new_format_brings_its_solvers(start_detached, tmp_path):
    session = start_detached("race", UNSOLVABLE_TRAP, "--cores", 1)
    formula = write_cnf(tmp_path / "easy.cnf", generate_pigeonhole(3, 0))
    assert "minisat" in run_json("add", session, formula)[0]["solvers"]
    wait_for_state(session, lambda state: state.running)
    with closing(attach_run(session)) as run:
        run.send(SkipInstance(0))
    assert [result["status"] for result in run_json("attach", session, status=1)] == ["skipped", "unsat"]


def test_changes_survive_a_kill_and_resume_takes_more_solvers(start_detached, tmp_path):
    paths = write_gated_instances(tmp_path, 3)
    session = start_detached("race", *paths[:2], "--solver", GATED_SOLVER, "--cores", 1, "--timeout", 1)
    with closing(attach_run(session)) as run:
        wait_until(lambda: run.poll(0.01) is not None and run.state.results)
        run.apply_command(SetPaused(True))
    run_json("add", session, paths[2], "--solver", "false")
    run_json("steer", "--retry", paths[0], "--timeout", 500, "--front", paths[0])
    find_run_processes(session)[0].kill()
    wait_until(lambda: run_json("sessions", "list")[0]["status"] == "killed")
    results = run_json("resume", "--yes", "--solver", "true", "--timeout", 100)
    assert [result["winner"] for result in results] == ["true"] * 3
    assert results[0]["instance"] == str(paths[0])
    state = read_final_state(Path(results[0]["session"]))
    assert [solver.name for solver in state.solvers] == ["sh", "false", "true"]
    assert (state.job.timeout, state.timeouts) == (100, {0: 500})


def test_a_retry_gets_twice_the_timeout_and_a_time_left_is_listed(start_detached, tmp_path):
    paths = write_gated_instances(tmp_path, 40)
    session = start_detached("race", *paths, "--solver", GATED_SOLVER, "--cores", 1, "--timeout", 0.4)
    wait_for_state(session, lambda state: state.time_left)
    run_json("steer", "--pause", "--retry", paths[0], "--front", paths[0])
    progress = run_json("sessions", "list")[0]["progress"]
    assert 0 < progress["left_interval_s"][0] <= progress["left_s"] <= progress["left_interval_s"][1] <= 16
    run_json("steer", "--continue")
    assert wait_for_state(session, lambda state: 0 in state.results).results[0].wall_s >= 0.8


@pytest.mark.skipif(len(get_allowed_cpus()) < 2, reason="needs two cores")
def test_fewer_cores_suspend_a_race_and_more_continue_it(start_detached, tmp_path):
    paths = write_gated_instances(tmp_path, 2)
    session = start_detached("race", *paths, "--solver", GATED_SOLVER, "--cores", 2)
    wait_for_state(session, lambda state: len(state.running) == 2)
    run_json("steer", "--cores", 1)
    wait_for_state(session, lambda state: len(state.running) == len(state.suspended) == len(state.cores) == 1)
    run_json("steer", "--cores", 2)
    wait_for_state(session, lambda state: len(state.running) == 2)
    for path in paths:
        path.write_text("open")
    assert len(run_json("attach", session)) == len(read_start_order(session)) == 2
