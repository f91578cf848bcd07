"""Driving the real product in-process, for benchmarks and tests."""

import os
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

from engine.app.client import LiveRun
from engine.protocol.jobs import RaceJob, SolveJob
from engine.protocol.portfolio import SolverCommand
from engine.runtime.resources import get_allowed_cpus
from tui.feeds import LiveFeed

UNSOLVABLE_TRAP = "trap:12x100"
TIMEOUT = 120


def make_shell_solver(name, script, **fields):
    return SolverCommand(name, ["/bin/sh", "-c", script], name, **fields)


def _get_common_fields(session_directory):
    return {"cpus": get_allowed_cpus()[:2], "memory": 2**31, "sessions": str(session_directory)}


def make_race_job(session_directory, *instances, **fields):
    return RaceJob(instances=list(map(str, instances)), **_get_common_fields(session_directory) | fields)


def make_solve_job(session_directory, model, **fields):
    return SolveJob(model=str(model), **_get_common_fields(session_directory) | fields)


class ObservedRun(LiveFeed):
    """A live run that keeps its events."""

    def __init__(self, run):
        super().__init__(run)
        self.events = []

    def wait_until(self, condition):
        deadline = time.monotonic() + TIMEOUT
        while not condition():
            assert not self.state.ended, self.state.ended
            assert time.monotonic() < deadline
            self.events += [event for _, event in self.update(0.05)]

    def wait_for_end(self):
        self.wait_until(lambda: self.state.ended)
        assert self.state.ended.outcome != "failed", self.state.ended.message
        return self.state

    def get_events(self, event_type):
        return [event for event in self.events if isinstance(event, event_type)]

    def get_processes(self):
        """Return the engine first, and its watchdog last."""
        watchdog = psutil.Process(self.run.watchdog_pid)
        return [*watchdog.children(recursive=True), watchdog]


@contextmanager
def observe_run(job):
    with closing(LiveRun(job)) as run:
        yield ObservedRun(run)


def run_to_end(job):
    with observe_run(job) as observed:
        observed.wait_for_end()
    return observed


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def has_exited(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class DaskCluster:
    """A scheduler and workers on loopback, each in a directory of its own."""

    def __init__(self, directory):
        self.directory, self.scheduler_file, self.processes = directory, str(directory / "scheduler.json"), []
        self.scheduler = self._start_process("scheduler", "--port", "0", "--no-dashboard")
        path = Path(self.scheduler_file)
        wait_until(lambda: path.exists() and path.read_text().endswith("}"))

    def add_worker(self, **env):
        return self._start_process("worker", "--nthreads", "1", "--no-nanny", "--no-dashboard", **env)

    def close(self):
        for process in self.processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()

    def _start_process(self, *arguments, **env):
        (working_directory := self.directory / f"process-{len(self.processes)}").mkdir()
        command = [
            Path(sys.executable).with_name("dask"),
            *arguments,
            "--scheduler-file",
            self.scheduler_file,
        ]
        command += ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]
        process = psutil.Popen(
            command, cwd=working_directory, env=os.environ | env, stderr=subprocess.DEVNULL
        )
        self.processes.append(process)
        return process
