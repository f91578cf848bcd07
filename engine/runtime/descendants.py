"""Finding, signalling and reaping all descendants of a process, in whatever groups they are."""

import ctypes
import os
import signal
import sys
import time
from collections.abc import Collection
from contextlib import suppress

import psutil

TERMINATION_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGINT)
_PR_SET_CHILD_SUBREAPER = 36
_KILL_TIMEOUT, _KILL_INTERVAL = 10.0, 0.002


def become_subreaper() -> None:
    """Make orphaned descendants children of this process, so that they can still be found."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)


def unblock_termination_signals() -> None:
    """A forked child starts with them blocked, and a program that it runs would inherit that."""
    signal.pthread_sigmask(signal.SIG_UNBLOCK, TERMINATION_SIGNALS)


def signal_group(group: int, number: int) -> None:
    # macOS answers "not permitted" for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def signal_descendants(number: int) -> None:
    _signal_all(psutil.Process().children(recursive=True), number)


def has_children() -> bool:
    return bool(psutil.Process().children())


def reap_children() -> dict[int, int]:
    """Return the exit code of each child that has ended, by process ID."""
    exit_codes = {}
    with suppress(ChildProcessError):
        while (status := os.waitpid(-1, os.WNOHANG))[0]:
            exit_codes[status[0]] = os.waitstatus_to_exitcode(status[1])
    return exit_codes


def kill_orphans(known_children: Collection[int] = ()) -> None:
    """Kill every child that is not in `known_children`, with its descendants."""
    deadline = time.monotonic() + _KILL_TIMEOUT
    while time.monotonic() < deadline:
        orphans = [child for child in psutil.Process().children() if child.pid not in known_children]
        if not _kill_trees(orphans):
            return
        time.sleep(_KILL_INTERVAL)


def kill_session(session_id: int) -> None:
    """Kill the other members of a session, with their descendants. It needs no subreaper."""
    members = []
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid != os.getpid() and os.getsid(pid) == session_id:
                members.append(psutil.Process(pid))
    _kill_trees(members)


def _kill_trees(roots: list[psutil.Process]) -> int:
    """Return the number of processes that were alive."""
    alive = []
    for root in roots:
        with suppress(psutil.Error):
            # A zombie leader may still have threads that run.
            if root.status() != psutil.STATUS_ZOMBIE or root.num_threads() > 1:
                alive += [root, *root.children(recursive=True)]
    _signal_all(alive, signal.SIGKILL)
    return len(alive)


def _signal_all(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
