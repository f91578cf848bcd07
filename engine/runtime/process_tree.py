"""A child together with its descendants, in whatever process groups those have created."""

import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from engine.runtime.descendants import signal_group
from engine.runtime.resources import pin_process

_EXIT_ERRORS = (OSError, psutil.Error)
"""Raised for a process that has exited."""
_HAS_CHILDREN_FILES = Path(f"/proc/self/task/{os.getpid()}/children").exists()


class ProcessTree:
    def __init__(self, root_pid: int, has_descendants: bool) -> None:
        self.root_pid, self.has_descendants = root_pid, has_descendants
        self.is_root_charged = True
        """Whether `get_cpu_time` includes the root's own time."""
        self._root = psutil.Process(root_pid)
        self._members = [self._root]
        """Parents first."""
        self._other_groups: set[int] = set()
        self._inherited_memory = self._root.memory_info().rss
        self._cpu_time = 0.0

    def send_signal(self, number: int) -> None:
        signal_group(self.root_pid, number)
        if number != signal.SIGCONT:
            self._refresh_members()
        for group in self._other_groups:
            signal_group(group, number)

    def kill(self) -> None:
        if self.has_descendants:
            # Stopped first, so that no process starts between the listing and the kill.
            self.send_signal(signal.SIGSTOP)
            self._refresh_members()
        for group in (*self._other_groups, self.root_pid):
            signal_group(group, signal.SIGKILL)

    def pin(self, cores: Sequence[int]) -> None:
        self._refresh_members()
        for member in self._members:
            with suppress(*_EXIT_ERRORS):
                for thread in member.threads() if self.has_descendants else []:
                    pin_process(thread.id, cores)
                pin_process(member.pid, cores)

    def get_cpu_time(self) -> float:
        """Parents are read first, so a child that is reaped meanwhile is missed, and never counted twice."""
        self._refresh_members()
        total = 0.0
        for member in self._members:
            with suppress(*_EXIT_ERRORS):
                if self.is_root_charged or member is not self._root:
                    total += _get_own_cpu_time(member)
                if self.has_descendants:
                    total += _get_reaped_cpu_time(member)
        self._cpu_time = max(self._cpu_time, total)
        return self._cpu_time

    def get_memory(self, is_exact: bool) -> int:
        """Return the resident bytes beyond those inherited from the engine.

        With `is_exact`, shared pages are divided among their users, which takes a walk of the page tables.
        """
        total = 0
        for member in self._members:
            with suppress(*_EXIT_ERRORS):
                info = member.memory_full_info() if is_exact else member.memory_info()
                resident = max(info.rss - self._inherited_memory * (member is self._root), 0)
                total += min(getattr(info, "pss", resident), resident)
        return total

    def is_root_alive(self) -> bool:
        with suppress(*_EXIT_ERRORS):
            return self._root.status() != psutil.STATUS_ZOMBIE
        return False

    def is_asleep(self) -> bool:
        """Return False for a tree that is only kept off its core by other programs."""
        with suppress(*_EXIT_ERRORS):
            return all(member.status() != psutil.STATUS_RUNNING for member in self._members)
        return False

    def _refresh_members(self) -> None:
        if not self.has_descendants:
            return
        known, members, groups = {member.pid: member for member in self._members}, [self._root], set()
        for pid in _list_descendants(self._root):
            with suppress(*_EXIT_ERRORS):
                groups.add(os.getpgid(pid))
                members.append(known.get(pid) or psutil.Process(pid))
        self._members, self._other_groups = members, groups - {self.root_pid}


def _list_descendants(root: psutil.Process) -> list[int]:
    """Parents come first. psutil reads every process of the machine, so it is only the fallback."""
    pids = [root.pid]
    if not _HAS_CHILDREN_FILES:
        with suppress(*_EXIT_ERRORS):
            pids += [process.pid for process in root.children(recursive=True)]
        return pids[1:]
    for pid in pids:
        with suppress(OSError):
            for task in os.scandir(f"/proc/{pid}/task"):
                with suppress(OSError), open(f"{task.path}/children", "rb", buffering=0) as file:  # noqa: PTH123
                    pids += map(int, file.read().split())
    return pids[1:]


def _get_reaped_cpu_time(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.children_user + times.children_system


def _get_own_cpu_time(process: psutil.Process) -> float:
    if sys.platform == "linux":
        # The clock that clock_getcpuclockid(pid) returns; /proc counts in 10 ms ticks only.
        return time.clock_gettime(~process.pid << 3 | 2)
    return sum(process.cpu_times()[:2])
