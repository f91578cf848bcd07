"""The engine's parent process, which kills all that is left when the engine or its launcher ends.

A suspended solver cannot notice that its parent has gone. As a subreaper, the watchdog inherits it.
"""

import os
import select
import signal
from pathlib import Path
from typing import NoReturn

from engine.runtime.descendants import (
    TERMINATION_SIGNALS,
    become_subreaper,
    kill_orphans,
    kill_session,
    reap_children,
)
from engine.runtime.scratch import remove_scratch_directory


def fork_engine(launcher_fd: int, scratch_directory: Path) -> None:
    """Return in a child process, while this one becomes its watchdog.

    `launcher_fd` is a pipe whose other end only the launcher holds. It is never read here.
    """
    become_subreaper()
    signal.pthread_sigmask(signal.SIG_BLOCK, TERMINATION_SIGNALS)
    if engine_pid := os.fork():
        _watch(engine_pid, launcher_fd, scratch_directory)
    become_subreaper()


def _watch(engine_pid: int, launcher_fd: int, scratch_directory: Path) -> NoReturn:
    exit_code = None
    try:
        wakeup_fd, wakeup_write_fd = os.pipe()
        os.set_blocking(wakeup_write_fd, False)
        signal.set_wakeup_fd(wakeup_write_fd, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        poller = select.poll()
        poller.register(wakeup_fd, select.POLLIN)
        poller.register(launcher_fd, select.POLLHUP)
        while (exit_code := reap_children().get(engine_pid)) is None and launcher_fd not in dict(
            poller.poll()
        ):
            os.read(wakeup_fd, 2**10)
    finally:
        if exit_code != 0:
            kill_session(os.getpid())
            kill_orphans()
            reap_children()
        remove_scratch_directory(scratch_directory)
        os._exit(128 - exit_code if exit_code and exit_code < 0 else exit_code or 0)
