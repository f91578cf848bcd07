"""Real children that misbehave."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from benchmarks.harness import (
    UNSOLVABLE_TRAP,
    make_race_job,
    make_shell_solver,
    observe_run,
    run_to_end,
    wait_until,
)
from engine.protocol.commands import OverrideSolver, Quit, ShowOutput
from engine.protocol.events.base import WarningIssued
from engine.protocol.events.race import BlockedStateChanged, SolverEnded, SolverOutput, UsageSampled
from engine.protocol.portfolio import Portfolio, SolverCommand
from engine.runtime.resources import get_allowed_cpus
from tests.support.running import SOLVETOP, has_exited

SPIN = "while :; do :; done"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs pinning and setsid")


def make_python_solver(name, code, **fields):
    return SolverCommand(name, [sys.executable, "-c", code], name, **fields)


def make_job(sessions, *commands, **fields):
    return make_race_job(sessions, __file__, portfolio=Portfolio([], list(commands)), **fields)


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (make_shell_solver("x", "kill -SEGV $$"), "crashed Segmentation fault"),
        (make_shell_solver("x", "echo oops >&2; exit 3"), "crashed exit status 3: oops"),
        (make_shell_solver("x", "read line"), "crashed exit status 1"),
        (make_shell_solver("x", "head -c 300000 /dev/urandom | tr -d so; exit 4"), "crashed exit status 4"),
        (make_python_solver("x", "x = b'x' * 2**28\nwhile True: pass", memory=2**26), "memory_limit"),
        (make_python_solver("x", "x = b'x' * 2**29\nwhile True: pass"), "evicted"),
    ],
)
def test_a_failed_solver_ends_with_a_reason_and_the_others_continue(sessions, command, reason):
    with observe_run(
        make_job(sessions, command, make_shell_solver("other", SPIN), memory=400 * 2**20)
    ) as live:
        live.wait_until(lambda: live.get_events(SolverEnded))
        ended = live.get_events(SolverEnded)[0]
        assert f"{ended.reason} {ended.detail}".startswith(reason)
        assert (
            "--memory is exceeded" in "".join(warning.text for warning in live.get_events(WarningIssued))
        ) == (reason == "evicted")
        other = live.state.running[0].runs[1]
        cpu = other.cpu
        live.wait_until(lambda: other.cpu > cpu + 0.2)
        assert len(live.get_events(SolverEnded)) == 1


@pytest.mark.parametrize("flood", ["yes", "cat /dev/zero", "yes v 1 2 3"])
def test_a_flood_of_output_uses_bounded_memory_and_disk(sessions, flood):
    with observe_run(make_job(sessions, make_shell_solver("flood", flood))) as live:
        live.wait_until(lambda: live.state.running and live.state.running[0].runs[0].cpu > 1.5)
        live.run.send(ShowOutput(0, 0))
        live.wait_until(lambda: live.get_events(SolverOutput))
        assert live.state.running[0].runs[0].memory_kb < 200_000
        assert live.run.session.stat().st_size < 2**20


def test_a_blocked_solver_releases_its_core_until_it_runs_again(sessions, tmp_path):
    os.mkfifo(fifo := tmp_path / "gate")
    commands = make_shell_solver("sleeper", f"read x < {fifo}; {SPIN}"), make_shell_solver("worker", SPIN)
    with observe_run(make_job(sessions, *commands, cpus=get_allowed_cpus()[:1], policy="uniform")) as live:
        live.wait_until(
            lambda: (
                BlockedStateChanged(0, 0, True) in live.events and live.state.running[0].runs[1].target == 1
            )
        )
        fifo.write_text("go\n")
        live.wait_until(
            lambda: (
                BlockedStateChanged(0, 0, False) in live.events
                and live.state.running[0].runs[0].target == 0.5
            )
        )


def test_output_that_libc_would_buffer_arrives_at_once(sessions):
    code = "import ctypes\nctypes.CDLL(None).puts(b'left 42')\nwhile True: pass"
    command = SolverCommand("x", [sys.executable, "-E", "-c", code], "x", progress=r"left (\d+)")
    with observe_run(make_job(sessions, command)) as live:
        live.wait_until(lambda: live.state.running and live.state.running[0].runs[0].curve)
        assert live.state.running[0].runs[0].curve[0][1] == 42


@on_linux
def test_grandchildren_are_counted_pinned_suspended_and_killed(sessions):
    brief = "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
    script = f"trap '' TERM; (setsid sh -c '{SPIN}' &); while :; do timeout 9 sh -c '{brief}'; done"
    core = get_allowed_cpus()[-1:]
    with observe_run(make_job(sessions, make_shell_solver("wrapper", script), cpus=core)) as live:
        live.wait_until(lambda: live.state.running and live.state.running[0].runs[0].cpu > 1)
        live.run.send(OverrideSolver(0, 0, "pause"))

        def find_stopped_shells():
            with suppress(psutil.NoSuchProcess):
                found = [
                    process
                    for process in live.get_processes()
                    if process.name() == "sh" and not has_exited(process)
                ]
                return all(process.status() == psutil.STATUS_STOPPED for process in found) and found

        stopped = wait_until(find_stopped_shells)
        assert len(stopped) >= 2
        assert all(process.cpu_affinity() == core for process in stopped)
        times = [reading.cpu for event in live.get_events(UsageSampled) for reading in event.usages]
        assert all(before <= after for before, after in pairwise(times))
    wait_until(lambda: all(map(has_exited, stopped)))


@on_linux
def test_a_solver_with_threads_gets_that_many_cores(sessions):
    code = "import os; print(len(os.sched_getaffinity(0)))"
    live = run_to_end(make_job(sessions, make_python_solver("x", code, threads=2)))
    assert int(live.get_events(SolverOutput)[0].text) == len(live.state.cores)


@pytest.fixture
def headless_run(sessions):
    """A race of four wrappers with grandchildren on one core, so most are suspended at any moment."""
    solvers = [f"sh -c 'timeout 99 sh -c \"{SPIN}\"; : {number}'" for number in range(4)]
    command = [
        SOLVETOP,
        "race",
        __file__,
        "--cores",
        "1",
        *(part for solver in solvers for part in ("--solver", solver)),
    ]
    launcher = psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, process_group=0)
    wait_until(lambda: sum(process.name() == "sh" for process in launcher.children(recursive=True)) == 8)
    time.sleep(0.2)
    descendants = launcher.children(recursive=True)
    yield launcher, descendants
    for process in (launcher, *descendants):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    launcher.communicate()


@on_linux
@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL, "engine", "watchdog", "both"]
)
def test_no_process_outlives_the_run(headless_run, number):
    launcher, descendants = headless_run
    scratch = list(Path(os.environ["TMPDIR"]).glob("solvetop-*"))
    _server, watchdog, engine = descendants[:3]
    victims = {"engine": [engine], "watchdog": [watchdog, launcher], "both": [watchdog, engine]}
    for process in victims.get(number, ()):
        process.kill()
    if number not in victims:
        launcher.send_signal(number)
    assert launcher.wait(60) == {signal.SIGKILL: -9, "watchdog": -9, "engine": 1, "both": 1}.get(number, 130)
    wait_until(lambda: all(map(has_exited, descendants)))
    assert scratch
    assert not any(directory.exists() for directory in scratch)


@on_linux
def test_ctrl_z_stops_the_solvers_and_the_clock(headless_run):
    launcher, descendants = headless_run
    solvers = [process for process in descendants if process.name() == "sh"]
    launcher.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(process.status() == psutil.STATUS_STOPPED for process in (launcher, *solvers)))
    time.sleep(2)
    launcher.send_signal(signal.SIGCONT)
    wait_until(lambda: any(process.status() == psutil.STATUS_RUNNING for process in solvers))
    age = time.time() - descendants[0].create_time()
    launcher.send_signal(signal.SIGINT)
    assert float(launcher.stdout.read().split()[2].rstrip(b"s")) < age - 1


def test_a_failure_in_the_engine_leaves_nothing_running(sessions):
    with observe_run(make_race_job(sessions, UNSOLVABLE_TRAP)) as live:
        live.wait_until(lambda: live.get_events(UsageSampled))
        descendants = live.get_processes()
        live.run.send(OverrideSolver(0, 10**6, "raise"))
        live.wait_until(lambda: live.state.ended)
    assert live.state.ended.outcome == "failed"
    assert len(descendants) > 3
    assert all(map(has_exited, descendants))


@on_linux
@pytest.mark.skipif(len(get_allowed_cpus()) < 2, reason="needs two cores")
def test_two_runs_prefer_different_cores(tmp_path):
    code = "from engine.runtime.resources import *; print(choose_cpus(1, None), flush=True); input()"
    pipes = {
        "stdin": subprocess.PIPE,
        "stdout": subprocess.PIPE,
        "env": os.environ | {"XDG_CACHE_HOME": str(tmp_path)},
    }
    with (
        subprocess.Popen([sys.executable, "-c", code], **pipes) as one,
        subprocess.Popen([sys.executable, "-c", code], **pipes) as other,
    ):
        chosen = {run.stdout.readline() for run in (one, other)}
        for run in (one, other):
            run.stdin.write(b"\n")
    assert len(chosen) == 2


def test_quit_reports_the_race_as_interrupted(sessions):
    with observe_run(make_race_job(sessions, UNSOLVABLE_TRAP)) as live:
        live.wait_until(lambda: live.state.running)
        live.run.send(Quit())
        assert live.wait_for_end().results[0].reason == "interrupted"
