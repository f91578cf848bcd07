"""Runs an external command from a small process that is suspended and charged along with it.

A flood of output therefore costs only the solver that printed it. The command writes to a pseudo-terminal,
because libc buffers what goes to a pipe. SIGTERM asks the supervisor for its last messages.
"""

import math
import os
import re
import resource
import select
import signal
import subprocess
import time
import tty
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from engine.problems.base import InvalidSolution
from engine.protocol.enums import EndReason, Status
from engine.protocol.portfolio import Parameter, SolverCommand, fill_placeholders
from engine.protocol.values import Solution, get_sign
from engine.runtime.descendants import (
    TERMINATION_SIGNALS,
    become_subreaper,
    has_children,
    reap_children,
    signal_descendants,
    unblock_termination_signals,
)
from engine.runtime.environment import USER_ENVIRONMENT
from engine.solvers.base import GRACE_PERIOD, SolverContext, SolverMessage
from engine.solvers.external.backlog import OutputBacklog
from engine.solvers.external.incumbent_file import IncumbentFile
from engine.solvers.external.presets import PRESETS, Invocation
from engine.solvers.external.reader import OutputReader

RETAINED_OUTPUT_BYTES = 2**16
_POLL_INTERVAL = 0.05
_COMPLETE_ANSWER_POLLS, _PARTIAL_ANSWER_POLLS = 20, 1200
"""Polls without output after which the answer of a solver that has not exited is accepted."""
_TARGET_DELAY = 0.25
"""Seconds for which a solver that has reached the target may print its solution before it is stopped."""
_MAX_READ_BYTES = 2**20
"""Read at once, also after the command has exited: a process that it left behind may print for ever."""
_MAX_SOLUTION_FILE_BYTES = 2**30
_SAFE_PATH = re.compile(r"[\w./+-]+", re.ASCII)


def supervise_command(command: SolverCommand, context: SolverContext) -> NoReturn:
    become_subreaper()
    Supervisor(command, context).run()
    # Orphans stay in this tree until the engine kills it.
    while True:
        signal.pause()


def fill_arguments(
    arguments: Sequence[str], values: Mapping[str, Parameter], instance_path: Path, directory: Path
) -> list[str]:
    """In an argument that a shell may interpret, a path with special characters is replaced by a link."""
    safe_path = instance_path
    if not _SAFE_PATH.fullmatch(str(instance_path)):
        suffixes = filter(_SAFE_PATH.fullmatch, instance_path.suffixes[-2:])
        safe_path = directory / f"link{''.join(suffixes)}"
        with suppress(FileExistsError):
            safe_path.symlink_to(instance_path)
    return [
        fill_placeholders(
            argument, {**values, "instance": str(safe_path if " " in argument else instance_path)}.__getitem__
        )
        for argument in arguments
    ]


class Supervisor:
    def __init__(self, command: SolverCommand, context: SolverContext) -> None:
        self._command, self._context, self._preset = command, context, PRESETS[command.preset]
        self._reader = OutputReader(command, context.problem, context.goal)
        self._log = _OutputLog(context.log_path)
        problem = context.problem
        sign = None if problem.has_objective is False else get_sign(problem.sense or context.goal)
        self._backlog = OutputBacklog(self._parse_output, sign if problem.uses_reported_objective else None)
        self._result_path = context.log_path.with_suffix(".result")
        self._incumbent_file = IncumbentFile(command, context)
        self._uses_result_file = self._is_stop_requested = False
        self._exit_code: int | None = None
        self._last_solution: Solution | None = None
        self._next_report_time = 0.0
        self._wakeup_fd, wakeup_write_fd = os.pipe()
        os.set_blocking(wakeup_write_fd, False)
        signal.set_wakeup_fd(wakeup_write_fd, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in TERMINATION_SIGNALS:
            signal.signal(number, self._request_stop)
        unblock_termination_signals()

    def run(self) -> None:
        self._terminal, command_terminal = os.openpty()
        tty.setraw(command_terminal)
        os.set_blocking(self._terminal, False)
        # Kept, or its finaliser would reap the process.
        self._process = self._start_process(command_terminal)
        self._follow_output()
        if self._is_stop_requested:
            self._stop_gracefully()
        self._drain_output()
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        self._send(SolverMessage(cpu=usage.ru_utime + usage.ru_stime))
        for message in self._reader.finish(self._exit_code, self._read_result_file()):
            self._send(message)

    def _send(self, message: SolverMessage) -> None:
        """A model that the engine cannot check is checked here, together with the claim that it supports."""
        if message.solution is not None:
            self._last_solution = message.solution
        if message.status is Status.SAT and self._last_solution is not None:
            try:
                if self._context.problem.try_check_solution(self._last_solution):
                    message.solution, message.is_checked = self._last_solution, True
            except InvalidSolution as error:
                message = SolverMessage(
                    ended=EndReason.WRONG_ANSWER, detail=f"its solution is invalid: {error}"
                )
        self._context.send(message)

    def _request_stop(self, *_: object) -> None:
        self._is_stop_requested = True

    def _start_process(self, terminal: int) -> subprocess.Popen[bytes]:
        command, context = self._command, self._context
        arguments = self._preset.build_arguments(
            Invocation(self._incumbent_file.select_arguments(), context.problem, context.time_limit)
        )
        self._uses_result_file = any("{result}" in text for text in (*arguments, *command.env.values()))
        self._result_path.unlink(missing_ok=True)
        values: dict[str, Parameter] = {
            "seed": context.seed % 2**30,
            "result": str(self._result_path),
            "threads": command.threads,
            "scratch": str(context.log_path.parent),
            "instance": str(context.instance_path),
            **self._incumbent_file.get_placeholder_values(),
            **command.parameters,
        }
        env = {
            name: fill_placeholders(text, values.__getitem__)
            for name, text in {**self._preset.env, **command.env}.items()
        }
        return subprocess.Popen(
            fill_arguments(arguments, values, context.instance_path, context.log_path.parent),
            stdin=subprocess.DEVNULL,
            stdout=terminal,
            stderr=terminal,
            cwd=command.cwd,
            env=USER_ENVIRONMENT | {"TERM": "dumb", "NO_COLOR": "1"} | env,
            # So that a wrapper's `kill 0` does not reach the supervisor.
            process_group=0,
        )

    def _follow_output(self) -> None:
        """Return once the command has exited, has answered and gone silent, or is to be stopped."""
        silent_polls, stop_time, reader = 0, math.inf, self._reader
        while self._exit_code is None and not self._is_stop_requested:
            silent_polls = 0 if self._poll(_POLL_INTERVAL) else silent_polls + 1
            self._incumbent_file.update()
            is_complete = reader.has_complete_answer and not self._uses_result_file
            if reader.has_claim and silent_polls >= (
                _COMPLETE_ANSWER_POLLS if is_complete else _PARTIAL_ANSWER_POLLS
            ):
                return
            if self._has_reached_target():
                stop_time = min(stop_time, time.monotonic() + _TARGET_DELAY)
                self._is_stop_requested |= time.monotonic() >= stop_time

    def _has_reached_target(self) -> bool:
        context, objective = self._context, self._reader.last_objective
        if context.target is None or objective is None or not context.problem.uses_reported_objective:
            return False
        sign = get_sign(context.problem.sense or context.goal)
        return context.problem.has_objective is not False and sign * objective <= sign * context.target

    def _stop_gracefully(self) -> None:
        """Anytime solvers print their solution only when they are told to stop."""
        self._drain_output()
        if self._exit_code is None:
            self._reader.mark_interrupted()
        if self._context.problem.has_objective is False:
            return
        if self._preset.stop_signal:
            signal_descendants(self._preset.stop_signal)
        deadline = time.monotonic() + GRACE_PERIOD
        # A wrapper may exit at once, while its solver is still printing.
        while has_children() and (remaining := deadline - time.monotonic()) > 0:
            self._poll(min(remaining, _POLL_INTERVAL))

    def _poll(self, timeout: float) -> bool:
        """Handle output, exits and signals. Return whether there was any."""
        ready = select.select([self._terminal, self._wakeup_fd], [], [], timeout)[0]
        if self._terminal in ready:
            self._read_output()
        if self._wakeup_fd in ready:
            os.read(self._wakeup_fd, 2**10)
            self._exit_code = reap_children().get(self._process.pid, self._exit_code)
        self._backlog.parse_if_due()
        if not ready and self._backlog.is_empty:
            self._reader.flush()
        if time.monotonic() >= self._next_report_time and (messages := self._reader.take_messages()):
            self._next_report_time = time.monotonic() + _POLL_INTERVAL
            for message in messages:
                self._send(message)
        return bool(ready)

    def _read_output(self) -> None:
        """Read what is there. A terminal passes on only 4 KiB at a time."""
        byte_count = 0
        with suppress(BlockingIOError):
            while byte_count < _MAX_READ_BYTES:
                self._backlog.append(chunk := os.read(self._terminal, 2**16))
                byte_count += len(chunk)

    def _parse_output(self, data: bytes) -> None:
        self._log.append(data[-RETAINED_OUTPUT_BYTES:])
        self._reader.feed(data)

    def _drain_output(self) -> None:
        self._read_output()
        self._backlog.parse_all()

    def _read_result_file(self) -> str:
        if not self._result_path.is_file():
            return ""
        with self._result_path.open(errors="replace") as file:
            return file.read(min(self._result_path.stat().st_size, _MAX_SOLUTION_FILE_BYTES))


class _OutputLog:
    """A file of bounded size that ends with the latest output."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w+b", buffering=0)

    def append(self, chunk: bytes) -> None:
        if self._file.tell() > 16 * RETAINED_OUTPUT_BYTES:
            self._file.seek(-RETAINED_OUTPUT_BYTES, os.SEEK_END)
            chunk = self._file.read() + chunk
            self._file.truncate(self._file.seek(0))
        self._file.write(chunk)
