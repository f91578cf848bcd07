"""Child processes, forked from the engine so that they start warm and share what it has loaded.

The engine has a single thread whenever it forks. Each child leads a process group of its own.
"""

import gc
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import msgspec

from engine.runtime.channel import EventChannel
from engine.runtime.descendants import TERMINATION_SIGNALS, kill_orphans, reap_children
from engine.runtime.line_reader import LineReader
from engine.runtime.process_tree import ProcessTree
from engine.runtime.resources import pin_process

_INPUT_FD, _OUTPUT_FD = 3, 4
_FAILURE_TAG, _MESSAGE_TAG = b"E", b"M"
"""The first byte of each line from a child."""

OnMessage = Callable[[bytes], None]
OnExit = Callable[[str | None], None]
"""Gets the cause of a crash, or None if the child's function returned."""


class ParentConnection:
    """A child's connection to the engine: lines of JSON in both directions."""

    def __init__(self) -> None:
        self._input = os.fdopen(_INPUT_FD, "rb")
        self._output = os.fdopen(_OUTPUT_FD, "wb")

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._input)

    def send(self, message: object, tag: bytes = _MESSAGE_TAG) -> None:
        self._output.write(tag + msgspec.json.encode(message) + b"\n")
        self._output.flush()


class ChildProcess:
    def __init__(
        self,
        manager: "ProcessManager",
        tree: ProcessTree,
        pipes: tuple[int, int],
        on_message: OnMessage,
        on_exit: OnExit,
    ) -> None:
        self.pid, self.tree = tree.root_pid, tree
        self.is_alive, self.is_suspended = True, False
        self.exit_code: int | None = None
        self._manager, self._write_fd, self._reader = manager, pipes[0], LineReader(pipes[1])
        self._on_message, self._on_exit = on_message, on_exit
        self._cpu_time = 0.0
        self._failure: str | None = None
        manager.channel.add_reader(self._reader.fd, self._read_messages)

    def send(self, message: object) -> None:
        """Block until the child has read `message`. If it has died, `on_exit` reports that."""
        with suppress(BrokenPipeError), os.fdopen(self._write_fd, "wb", closefd=False) as pipe:
            pipe.write(msgspec.json.encode(message) + b"\n")

    def set_suspended(self, is_suspended: bool) -> None:
        if self.is_alive and is_suspended != self.is_suspended:
            self.tree.send_signal(signal.SIGSTOP if is_suspended else signal.SIGCONT)
            self.is_suspended = is_suspended

    def request_stop(self) -> None:
        """Send SIGTERM to the child alone, and let its whole tree run."""
        if self.is_alive and self.exit_code is None:
            os.kill(self.pid, signal.SIGTERM)
            self.set_suspended(False)

    def get_cpu_time(self) -> float:
        if self.is_alive:
            self._cpu_time = self.tree.get_cpu_time()
        return self._cpu_time

    def kill(self) -> None:
        if not self.is_alive:
            return
        self.get_cpu_time()
        self.is_alive = False
        has_left_orphans = self.tree.has_descendants and not self.tree.is_root_alive()
        self.tree.kill()
        self._manager.channel.remove_reader(self._reader.fd)
        os.close(self._reader.fd)
        os.close(self._write_fd)
        self._manager.defer_reap(self)
        if has_left_orphans:
            self._manager.reap(self)

    def _read_messages(self) -> None:
        for line in self._reader.read():
            if line[:1] == _FAILURE_TAG:
                self._failure = msgspec.json.decode(line[1:], type=str)
            elif self.is_alive:
                self._on_message(line[1:])
        if self.is_alive and self._reader.at_end:
            self.kill()
            exit_code = self._manager.reap(self)
            self._on_exit(self._failure or (describe_exit(exit_code) if exit_code else None))


def describe_exit(exit_code: int) -> str:
    return str(signal.strsignal(-exit_code)) if exit_code < 0 else f"exit status {exit_code}"


class ProcessManager:
    """Starts children, and kills and reaps all of them."""

    def __init__(self, channel: EventChannel, scratch_directory: Path) -> None:
        self.channel, self.scratch_directory = channel, scratch_directory
        self._alive: set[ChildProcess] = set()
        self._unreaped: set[ChildProcess] = set()
        channel.suspend_processes = self._suspend_all

    def start(
        self,
        function: Callable[[ParentConnection], None],
        on_message: OnMessage,
        on_exit: OnExit,
        cores: Sequence[int] = (),
        has_descendants: bool = False,
    ) -> ChildProcess:
        """Run `function` in a child. `on_exit` is not called for a child that `kill` ended."""
        self._reap_exited()
        input_fd, write_fd = os.pipe()
        read_fd, output_fd = os.pipe()
        # They stay blocked in the child: a signal to the whole tree is for the engine to act on.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION_SIGNALS)
        if (pid := os.fork()) == 0:
            _run_child(function, input_fd, output_fd, cores)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        os.close(input_fd)
        os.close(output_fd)
        # Both sides set the group, so that it exists whichever of them runs first.
        with suppress(ProcessLookupError, PermissionError):
            os.setpgid(pid, pid)
        child = ChildProcess(
            self, ProcessTree(pid, has_descendants), (write_fd, read_fd), on_message, on_exit
        )
        self._alive.add(child)
        if cores:
            pin_process(pid, cores)
        return child

    def defer_reap(self, child: ChildProcess) -> None:
        """Waiting for a large process to free its memory would stall the run."""
        self._alive.discard(child)
        if child.exit_code is None:
            self._unreaped.add(child)

    def reap(self, child: ChildProcess) -> int:
        """Wait for `child`. If it died before it was killed, this process has inherited its descendants."""
        self._unreaped.discard(child)
        if child.exit_code is None:
            child.exit_code = os.waitstatus_to_exitcode(os.waitpid(child.pid, 0)[1])
        if child.tree.has_descendants:
            kill_orphans({known.pid for known in self._alive})
        return child.exit_code

    def close(self) -> None:
        for child in list(self._alive):
            child.kill()
        for child in list(self._unreaped):
            self.reap(child)

    @contextmanager
    def _suspend_all(self) -> Iterator[None]:
        running = [child for child in self._alive if not child.is_suspended]
        for child in running:
            child.set_suspended(True)
        yield
        for child in running:
            child.set_suspended(False)

    def _reap_exited(self) -> None:
        """This includes inherited descendants."""
        exit_codes = reap_children() if self._unreaped else {}
        for child in (*self._alive, *self._unreaped) if exit_codes else ():
            if child.pid in exit_codes:
                child.exit_code = exit_codes[child.pid]
                self._unreaped.discard(child)


def _run_child(
    function: Callable[[ParentConnection], None], input_fd: int, output_fd: int, cores: Sequence[int]
) -> NoReturn:
    exit_code = 1
    try:
        # The collector must not touch, or close the files of, the engine's objects.
        gc.freeze()
        os.setpgid(0, 0)
        if cores:
            pin_process(os.getpid(), cores)
        os.dup2(input_fd, _INPUT_FD)
        os.dup2(output_fd, _OUTPUT_FD)
        os.closerange(_OUTPUT_FD + 1, os.sysconf("SC_OPEN_MAX"))
        parent = ParentConnection()
        try:
            function(parent)
            exit_code = 0
        except Exception as error:
            parent.send(f"{type(error).__name__}: {error}", _FAILURE_TAG)
    finally:
        os._exit(exit_code)
