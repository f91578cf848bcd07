"""Keeps an instance that has been read for the next runs of a benchmark, which take it in turn."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from engine.race.backends.base import LoadedInstance
from engine.race.backends.loading import PreparedInstance


@dataclass(eq=False)
class CachedInstance:
    name: str
    prepared: PreparedInstance
    byte_count: int
    directory: Path
    """It holds the files of `prepared`."""
    user_count: int = 0


class InstanceCache:
    def __init__(self) -> None:
        self._entries: list[CachedInstance] = []

    def add(self, entry: CachedInstance) -> CachedInstance:
        self._entries.append(entry)
        return entry

    def find(self, name: str) -> CachedInstance | None:
        """Also evict the other instances that no run uses."""
        for entry in [entry for entry in self._entries if entry.name != name and not entry.user_count]:
            self._entries.remove(entry)
            shutil.rmtree(entry.directory, ignore_errors=True)
        return next((entry for entry in self._entries if entry.name == name), None)


class CachedLoader(NamedTuple):
    """An `InstanceLoader` with nothing to read."""

    poll: Callable[[], LoadedInstance]
    cancel: Callable[[], None] = lambda: None
