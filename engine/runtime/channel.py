"""The engine's end of its two pipes, and its event loop.

Events go out through a buffer, so a slow screen or disk never delays scheduling.
"""

import os
import select
import selectors
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import msgspec

from engine.protocol.codec import decode_command
from engine.protocol.commands import Command, Quit, SetPaused, Suspend, UserCommand
from engine.protocol.events import Event
from engine.protocol.events.base import CommandReceived, PauseChanged
from engine.protocol.events.bench import CellMeasured
from engine.protocol.events.race import IncumbentFound, InstanceEnded
from engine.protocol.events.search import IncumbentUpdated
from engine.runtime.line_reader import LineReader

_WRITE_RETRY_INTERVAL = 0.01
_PAUSE_POLL_INTERVAL = 0.1
"""A signal does not end a wait, so a paused run checks for one this often."""


class EventChannel:
    def __init__(self, command_fd: int, event_fd: int) -> None:
        self.is_quitting = False
        self.has_results = False
        """A run with results keeps its session, whatever stops it."""
        self.suspend_processes: Callable[[], AbstractContextManager[None]] = nullcontext
        self.on_pause_changed: Callable[[bool], None] = lambda _: None
        self.handle_while_paused: Callable[[Command], bool] = lambda _: False
        """Returns whether it has applied the command. The others wait for the end of the pause."""
        self._is_paused = False
        self._pause_time: float | None = None
        self.virtual_time: float | None = None
        """Replaces the clock in a simulation."""
        self._start_time = time.monotonic()
        self._selector = selectors.PollSelector()
        self._commands: list[Command] = []
        self._reader, self._event_fd = LineReader(command_fd), event_fd
        self._write_buffer = bytearray()
        os.set_blocking(event_fd, False)
        self.add_reader(command_fd, self._read_commands)

    def now(self) -> float:
        if self.virtual_time is not None:
            return self.virtual_time
        return (self._pause_time or time.monotonic()) - self._start_time

    def emit(self, event: Event) -> None:
        self.has_results |= isinstance(
            event, InstanceEnded | IncumbentFound | IncumbentUpdated | CellMeasured
        )
        self._write_buffer += b"%.4f %b\n" % (self.now(), msgspec.json.encode(event))
        self._write_events()

    def add_reader(self, fd: int, on_readable: Callable[[], None]) -> None:
        self._selector.register(fd, selectors.EVENT_READ, on_readable)

    def remove_reader(self, fd: int) -> None:
        self._selector.unregister(fd)

    def wait(self, seconds: float) -> None:
        """Return after `seconds`, or as soon as a readable descriptor has been handled. Outlast a pause."""
        self._handle_readable(seconds)
        if self._is_paused and self._pause_time is None:
            self._wait_while_paused()

    def _wait_while_paused(self) -> None:
        self.on_pause_changed(True)
        with self.suspend_processes():
            self._pause_time = time.monotonic()
            while self._is_paused and not self.is_quitting:
                deferred = [
                    command for command in self.take_commands() if not self.handle_while_paused(command)
                ]
                self._commands[:0] = deferred
                self._handle_readable(_PAUSE_POLL_INTERVAL)
            self._start_time += time.monotonic() - self._pause_time
            self._is_paused, self._pause_time = False, None
        self.on_pause_changed(False)

    def _handle_readable(self, seconds: float) -> None:
        self._write_events()
        for key, _ in self._selector.select(
            min(seconds, _WRITE_RETRY_INTERVAL) if self._write_buffer else seconds
        ):
            if key.fd in self._selector.get_map():
                key.data()

    def request_quit(self) -> None:
        """Safe in a signal handler."""
        self.is_quitting = True
        self._commands.append(Quit())

    def take_commands(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def flush(self) -> None:
        os.set_blocking(self._event_fd, True)
        while self._write_buffer:
            self._write_events()

    def _write_events(self) -> None:
        try:
            if self._write_buffer:
                del self._write_buffer[: os.write(self._event_fd, self._write_buffer)]
        except BlockingIOError:
            pass
        except BrokenPipeError:
            self._write_buffer.clear()

    def _read_commands(self) -> None:
        commands = list(map(decode_command, self._reader.read()))
        for command in commands:
            if isinstance(command, UserCommand):
                self.emit(CommandReceived(command))
            if isinstance(command, SetPaused):
                self._is_paused = command.is_paused
                self.emit(PauseChanged(command.is_paused))
            else:
                self._commands.append(command)
            self.is_quitting |= isinstance(command, Quit)
        if self._reader.at_end:
            self.remove_reader(self._reader.fd)
            self.request_quit()
        elif commands and isinstance(commands[-1], Suspend) and not self._is_paused:
            with self.suspend_processes():
                suspend_time = time.monotonic()
                select.select([self._reader.fd], [], [])
                self._start_time += time.monotonic() - suspend_time
