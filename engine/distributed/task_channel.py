"""A task's side of its connection to the run: the version check, and messages in both directions."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

from distributed import get_worker

from engine.protocol.errors import InputError

_inboxes: dict[str, list[Any]] = {}


def deliver(key: str, messages: list[Any]) -> None:
    """Each delivery repeats the earlier ones, so their order does not matter."""
    if key in _inboxes:
        _inboxes[key] += messages[len(_inboxes[key]) :]


def check_version(worker_version: object, run_version: str, worker: str) -> None:
    if worker_version != run_version:
        installed = f"solvetop {worker_version}" if isinstance(worker_version, str) else "no solvetop"
        raise InputError(f"the worker {worker} has {installed}; install {run_version} there")


class TaskChannel:
    """Exchanges messages between one attempt of a task and the run."""

    def __init__(self, topic: str, key: str) -> None:
        self._worker, self._topic, self._key = get_worker(), topic, key
        self._attempt, self._read_count = os.urandom(8).hex(), 0

    @property
    def worker(self) -> str:
        return str(self._worker.address)

    @property
    def is_cancelled(self) -> bool:
        """Dask cannot interrupt a task; it only marks it, also when the client has died."""
        task = self._worker.state.tasks.get(self._key)
        return task is None or task.state == "cancelled"

    def send(self, message: object) -> None:
        self._worker.log_event(self._topic, (self._key, self._attempt, self.worker, message))

    def take_messages(self) -> list[Any]:
        messages = _inboxes[self._key][self._read_count :]
        self._read_count += len(messages)
        return messages


@contextmanager
def open_task_channel(topic: str, key: str, run_version: str) -> Iterator[TaskChannel]:
    channel, _inboxes[key] = TaskChannel(topic, key), []
    try:
        check_version(version("solvetop"), run_version, channel.worker)
        channel.send(None)
        yield channel
    finally:
        del _inboxes[key]
