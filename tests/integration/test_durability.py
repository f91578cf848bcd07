"""No result is lost and no process is left, however a run ends."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from benchmarks.harness import (
    UNSOLVABLE_TRAP,
    ObservedRun,
    make_race_job,
    make_shell_solver,
    make_solve_job,
    observe_run,
    run_to_end,
    wait_until,
)
from engine.app.client import LiveRun
from engine.problems.mpe.generators import generate_grid_network
from engine.protocol.events.race import (
    IncumbentFound,
    InstanceEnded,
    InstanceRequeued,
    InstanceResumed,
    InstanceStarted,
    SolverEnded,
)
from engine.protocol.events.search import SearchFinished
from engine.protocol.portfolio import Portfolio, SolverCommand
from engine.runtime.cgroups import read_available_memory, read_cpu_quotas
from engine.runtime.resources import get_allowed_cpus
from engine.runtime.scratch import create_scratch_directory
from engine.storage.output import create_output_writer
from engine.storage.session import SessionWriter
from tests.support.models import write_uai
from tests.support.running import SOLVETOP, has_exited, run_json, run_solvetop

WCNF = "h 1 2 0\n3 -1 0\n5 -2 0\n"
BEST_SOLUTION = "o 3\ns SATISFIABLE\nv 10\n"
needs_two_cores = pytest.mark.skipif(len(get_allowed_cpus()) < 2, reason="needs two cores")


@pytest.fixture
def instance(tmp_path):
    (path := tmp_path / "a.wcnf").write_text(WCNF)
    return path


def write_script(directory, text):
    (path := directory / "solver.sh").write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def find_processes(marker):
    return [
        process for process in psutil.process_iter(["cmdline"]) if marker in (process.info["cmdline"] or ())
    ]


@pytest.mark.parametrize(
    "ending", ["kill", "hang up", "terminate the tree", "kill the tree", "kill the engine"]
)
def test_the_best_solution_survives(tmp_path, instance, ending):
    solver = write_script(tmp_path, "echo o 5; echo v 01; sleep 0.2; echo o 3; echo v 10; echo o 2; sleep 99")
    output = tmp_path / "out/a.wcnf.sol"
    launcher = psutil.Popen([SOLVETOP, "race", instance, "--solver", solver, "--output", output.parent])
    wait_until(lambda: output.exists() and output.read_text() == BEST_SOLUTION)
    tree = [launcher, *launcher.children(recursive=True)]
    victims = tree if ending.endswith("tree") else tree[3:4] if ending.endswith("engine") else [launcher]
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(
                {"hang up": signal.SIGHUP, "terminate the tree": signal.SIGTERM}.get(ending, 9)
            )
    launcher.wait(60)
    wait_until(lambda: all(map(has_exited, tree)))
    (saved,) = run_json("sessions", "show")
    assert (saved["status"], saved["objective"], saved["solution"]) == ("feasible", 3, [1, -2])

    write_script(tmp_path, "echo o 5; echo v 01")
    (resumed,) = run_json("resume", "--yes", "--output", output.parent, status=1)
    assert (resumed["objective"], resumed["solution"], output.read_text()) == (3, [1, -2], BEST_SOLUTION)
    assert not list(tmp_path.glob("solvetop-*"))


def test_resuming_an_older_session_keeps_a_better_file(tmp_path, instance):
    solver = write_script(tmp_path, "echo o 5; echo v 01")
    (first,) = run_json("race", instance, "--solver", solver, "--output", tmp_path, status=1)
    (tmp_path / "a.wcnf.sol").write_text(BEST_SOLUTION)
    run_json("resume", first["session"], "--yes", "--output", tmp_path, status=1)
    assert (tmp_path / "a.wcnf.sol").read_text() == BEST_SOLUTION


def test_suspended_anytime_solvers_print_at_the_timeout(sessions, instance):
    def make_solver(name, bits):
        inner = f"trap 'sleep 0.2; echo v {bits}; exit' TERM; touch {instance}.{name}; while :; do :; done"
        return make_shell_solver(name, f'sh -c "{inner}"; echo never')

    portfolio = Portfolio(
        [], [make_solver("worse", "01"), make_solver("better", "10"), make_solver("worst", "11")]
    )
    job = make_race_job(
        sessions, instance, portfolio=portfolio, timeout=2, cpus=get_allowed_cpus()[:1], policy="uniform"
    )
    result = run_to_end(job).get_events(InstanceEnded)[0].result
    assert (result.status, result.winner, result.solution) == ("feasible", "better", [1, -2])


def test_a_solver_that_exits_cleanly_when_stopped_does_not_win(sessions):
    solver = make_shell_solver("polite", "trap 'exit 0' TERM; while :; do sleep 0.05; done")
    job = make_race_job(sessions, __file__, portfolio=Portfolio([], [solver]), timeout=0.7)
    assert run_to_end(job).state.results[0].status == "timeout"


@pytest.mark.parametrize(
    "script",
    [
        "echo o 3; echo s OPTIMUM FOUND; sleep 2; echo v 10",
        "trap 'kill 0' EXIT; echo o 3; echo s OPTIMUM FOUND; echo v 10",
    ],
)
def test_the_solution_of_a_proof_arrives(tmp_path, instance, script):
    (result,) = run_json("race", instance, "--solver", write_script(tmp_path, script))
    assert (result["status"], result["solution"]) == ("optimal", [1, -2])


def test_a_target_waits_for_the_solution(tmp_path, instance):
    solver = write_script(tmp_path, "trap 'echo v 10; exit' TERM; echo o 3; while :; do sleep 0.05; done")
    (result,) = run_json("race", instance, "--solver", solver, "--target", 4)
    assert (result["status"], result["solution"]) == ("solved", [1, -2])


def test_resume_takes_untried_instances_first_and_refuses_a_running_session(sessions):
    with observe_run(
        make_race_job(sessions, UNSOLVABLE_TRAP, "trap:12x101", "trap:2x3", jobs=1, timeout=3)
    ) as live:
        live.wait_until(lambda: 1 in live.state.running)
    with observe_run(make_race_job(sessions, UNSOLVABLE_TRAP)) as running:
        running.wait_until(lambda: running.state.running)
        refused = run_solvetop("resume", running.run.session)
        assert (refused.returncode, "still running" in refused.stderr) == (2, True)
    results = run_json("resume", live.run.session, "--cores", 1, "--timeout", 1, status=1)
    assert [result["instance"] for result in results] == ["trap:2x3", "trap:12x101", UNSOLVABLE_TRAP]


def test_resume_writes_the_output_of_a_finished_session(tmp_path):
    run_json("race", "trap:2x2")
    run_json("resume", "--output", tmp_path / "out")
    assert (tmp_path / "out/trap:2x2.sol").read_text().endswith("v 1 1 1 1\n")
    (solution,) = run_json("solve", write_uai(tmp_path / "m.uai", generate_grid_network(2, 0, 0)))
    run_json("resume", "--output", tmp_path / "m.MPE")
    assert (tmp_path / "m.MPE").read_text().split()[2:] == list(map(str, solution["assignment"]))


def test_a_search_writes_its_output_without_waiting_for_the_screen(sessions, tmp_path):
    job = make_solve_job(sessions, "grid:4x0@1")
    run = LiveRun(job, create_output_writer(tmp_path / "m.MPE", job, is_resumed=False))
    live = ObservedRun(run)
    live.wait_until(lambda: live.get_events(SearchFinished))
    assert (tmp_path / "m.MPE").read_text().split()[2:] == list(map(str, live.state.result.assignment))
    run.close()


def make_memory_user(megabytes, seconds, forks=0):
    code = (
        f"import os, time\ndata = b'x' * ({megabytes} << 20)\n"
        f"if all(os.fork() for _ in range({forks})):\n"
        f"  end = time.time() + {seconds}\n  while time.time() < end: pass\n"
        "else: time.sleep(99)"
    )
    return SolverCommand("user", [sys.executable, "-c", code], "user")


def write_instances(directory, count):
    paths = [directory / f"{number}.txt" for number in range(count)]
    for path in paths:
        path.touch()
    return paths


@needs_two_cores
@pytest.mark.parametrize(("instance_count", "forks"), [(1, 0), (1, 3), (2, 0)])
def test_memory_is_shared_by_all_races_and_a_loser_is_retried_alone(
    sessions, tmp_path, instance_count, forks
):
    portfolio = Portfolio([], [make_memory_user(300, 2.5, forks)])
    paths = write_instances(tmp_path, instance_count)
    live = run_to_end(make_race_job(sessions, *paths, portfolio=portfolio, memory=450 << 20, jobs=2))
    assert [result.status for result in live.state.results.values()] == ["solved"] * instance_count
    assert [event.reason for event in live.get_events(SolverEnded)] == ["evicted"] * (instance_count - 1)


@pytest.mark.parametrize(("memory_megabytes", "is_restarted"), [(2000, False), (450, True)])
def test_a_requeued_instance_restarts_only_for_memory(
    sessions, tmp_path, monkeypatch, memory_megabytes, is_restarted
):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nif 'engine.app' in sys.orig_argv:\n"
        "    import engine.runtime.environment, engine.race.batch as batch\n"
        "    batch.Batch.__init__.__defaults__ = (None, 1.5)"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code = "import time\ndata = b'x' * (300 << 20)\nwhile time.process_time() < 2.5: pass"
    portfolio = Portfolio([], [SolverCommand("user", [sys.executable, "-c", code], "user")])
    job = make_race_job(
        sessions, *write_instances(tmp_path, 2), portfolio=portfolio, memory=memory_megabytes << 20, jobs=1
    )
    live = run_to_end(job)
    assert [result.status for result in live.state.results.values()] == ["solved"] * 2
    assert live.get_events(InstanceRequeued)
    assert (len(live.get_events(InstanceStarted)) > 2) == is_restarted
    assert is_restarted or live.get_events(InstanceResumed)
    assert is_restarted or all(result.cpu_s["user"] < 3.2 for result in live.state.results.values())


@needs_two_cores
def test_a_slow_read_blocks_no_other_race_and_loses_nothing(sessions, tmp_path, instance):
    (slow := tmp_path / "slow.txt").touch()
    features = [
        "/bin/sh",
        "-c",
        "case $0 in *slow.txt) setsid sleep 987.1 & sleep 987.1;; *) echo 1;; esac",
        "{instance}",
    ]
    portfolio = Portfolio([], [make_shell_solver("x", "echo v 10; sleep 99")], features)
    with observe_run(make_race_job(sessions, slow, instance, portfolio=portfolio, jobs=2)) as live:
        live.wait_until(lambda: live.get_events(IncumbentFound) and len(find_processes("987.1")) == 2)
    live.wait_for_end()
    assert {index: result.status for index, result in live.state.results.items()} == {
        0: "interrupted",
        1: "feasible",
    }
    assert not find_processes("987.1")


def test_the_children_of_a_dead_supervisor_are_killed_at_once(sessions):
    wrapper = make_shell_solver("x", "setsid sleep 987.2 & timeout 99 sleep 987.2")
    with observe_run(
        make_race_job(
            sessions, __file__, portfolio=Portfolio([], [wrapper, make_shell_solver("other", "sleep 99")])
        )
    ) as live:
        live.wait_until(lambda: len(find_processes("987.2")) == 3)
        survivors = find_processes("987.2")
        survivors[0].suspend()
        next(process for process in survivors[0].parents() if process.name() not in ("sh", "timeout")).kill()
        live.wait_until(lambda: live.get_events(SolverEnded))
        assert all(map(has_exited, survivors))


def test_only_unlocked_scratch_directories_are_swept(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (foreign := tmp_path / "solvetop-results").mkdir()
    (in_use, in_use_lock), (stale, stale_lock) = create_scratch_directory(), create_scratch_directory()
    os.close(stale_lock)
    os.close(create_scratch_directory()[1])
    assert (foreign.exists(), in_use.exists(), stale.exists()) == (True, True, False)
    os.close(in_use_lock)


def test_an_exception_in_the_recorder_ends_the_run(sessions, monkeypatch):
    append = SessionWriter.append

    def fail_on_start(writer, records):
        if any(isinstance(record.event, InstanceStarted) for record in records):
            raise ZeroDivisionError("injected")
        append(writer, records)

    monkeypatch.setattr(SessionWriter, "append", fail_on_start)
    with observe_run(make_race_job(sessions, UNSOLVABLE_TRAP)) as live:
        watchdog = psutil.Process(live.run.watchdog_pid)
        live.wait_until(lambda: live.state.ended)
    assert (live.state.ended.outcome, "injected" in live.state.ended.message) == ("failed", True)
    assert has_exited(watchdog)


@pytest.mark.parametrize(
    "arguments", [["race", "trap:2x2"], ["race", "trap:2x2", "--json"], ["sessions", "export", "race"]]
)
def test_a_full_stdout_gives_a_message(arguments):
    with Path("/dev/full").open("w") as full:
        completed = subprocess.run([SOLVETOP, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert completed.returncode == 1
    assert completed.stderr.endswith("cannot write to standard output: No space left on device\n")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        (
            "0::/job",
            {"job/memory.max": "max", "memory.max": "1000", "memory.current": "700", "job/cpu.max": "150 100",
             "memory.stat": "anon 400\nactive_file 100\ninactive_file 200"},
        ),
        (
            "4:memory:/docker/1\n2:cpu,cpuacct:/docker/1\n0::/",
            {"memory/memory.limit_in_bytes": "1000", "memory/memory.usage_in_bytes": "700",
             "memory/memory.stat": "total_inactive_file 300",
             "cpu/cpu.cfs_quota_us": "150", "cpu/cpu.cfs_period_us": "100"},
        ),
    ],
)  # fmt: skip
def test_cgroup_limits_less_what_is_in_use(tmp_path, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    assert read_available_memory(tmp_path, tmp_path / "membership") == [600]
    assert read_cpu_quotas(tmp_path, tmp_path / "membership") == [2]
