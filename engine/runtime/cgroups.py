"""The limits that control groups, version 1 or 2, set on this process."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

CGROUP_ROOT, MEMBERSHIP_FILE = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)
"""The limit, the usage, and the entries of memory.stat that count reclaimable page cache."""


def read_available_memory(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP_FILE) -> list[int]:
    """Return the bytes that remain under each memory limit."""
    available = []
    for group in _list_groups("memory", root, membership):
        for limit_name, usage_name, cache_keys in _MEMORY_FILES:
            if (limit := _read_fields(group / limit_name)) and limit[0] != "max":
                fields = _read_fields(group / "memory.stat")
                statistics = dict(zip(fields[::2], fields[1::2], strict=False))
                usage = sum(map(int, _read_fields(group / usage_name)))
                usage -= sum(int(statistics.get(key, 0)) for key in cache_keys)
                available.append(max(int(limit[0]) - max(usage, 0), 0))
    return available


def read_cpu_quotas(root: Path = CGROUP_ROOT, membership: Path = MEMBERSHIP_FILE) -> list[int]:
    """Return each CPU quota, in cores, rounded up."""
    quotas = (
        _read_fields(group / "cpu.max")
        or _read_fields(group / "cpu.cfs_quota_us") + _read_fields(group / "cpu.cfs_period_us")
        for group in _list_groups("cpu", root, membership)
    )
    return [
        math.ceil(int(quota[0]) / int(quota[1])) for quota in quotas if len(quota) == 2 and quota[0].isdigit()
    ]


def _list_groups(controller: str, root: Path, membership: Path) -> Iterator[Path]:
    """Yield the directories of this process's group and its ancestors. A container sees only the last."""
    with suppress(OSError):
        for line in membership.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (root / (controllers and controller) / group for group in (own, *own.parents))


def _read_fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
