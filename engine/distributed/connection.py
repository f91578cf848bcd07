"""The engine's Dask client. Callbacks from Dask's threads run in the engine's event loop."""

import asyncio
import itertools
import os
import queue
import signal
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from distributed import Client, LocalCluster

from engine.distributed.task_channel import check_version, deliver
from engine.protocol.errors import InputError, RunError
from engine.protocol.events.base import PhaseChanged
from engine.protocol.events.cluster import ClusterStatus, WorkerStatus
from engine.runtime.descendants import unblock_termination_signals
from engine.runtime.processes import ParentConnection, ProcessManager

_CONNECT_TIMEOUT, _HEARTBEAT_TIMEOUT, _HEARTBEAT_INTERVAL = 5.0, 30.0, 0.5


class RemoteTask:
    """One task. If its worker dies, Dask runs it again, and only messages of the latest attempt count."""

    def __init__(self, key: str, on_message: Callable[[Any], None], on_result: Callable[[Any], None]) -> None:
        self.key, self.on_message, self.on_result = key, on_message, on_result
        self.future: Any = None
        self.attempt: str | None = None
        self.worker: str | None = None
        self.messages: list[Any] = []


class Cluster:
    def __init__(self, address: str, cores: int, processes: ProcessManager) -> None:
        """`cores` is the size of a local cluster."""
        self.worker_threads: dict[str, int] = {}
        """Each worker's threads."""
        self._channel, self._version, self._task_numbers = (
            processes.channel,
            version("solvetop"),
            itertools.count(),
        )
        self.topic = f"solvetop-{os.urandom(8).hex()}"
        self._tasks: dict[str, RemoteTask] = {}
        self._checks: list[Callable[[str], None]] = [self._check_version]
        self._callbacks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._status: ClusterStatus | None = None
        self._channel.emit(PhaseChanged("connecting to the cluster"))
        self.client = _connect(_start_local_cluster(cores, processes) if address == "local" else address)
        self._wakeup_read_fd, self._wakeup_write_fd = os.pipe()
        self._channel.add_reader(self._wakeup_read_fd, self._run_callbacks)
        self.client.subscribe_topic(
            self.topic, lambda event: self._call_soon(self._handle_message, *event[1])
        )
        self._update_workers(self.client.nthreads())
        asyncio.run_coroutine_threadsafe(self._monitor_workers(), self.client.loop.asyncio_loop)

    @property
    def core_count(self) -> int:
        return sum(self.worker_threads.values())

    def add_worker_check(self, check: Callable[[], object]) -> None:
        """Run on every worker now, and on each that joins. It raises InputError to refuse."""

        def check_worker(worker: str) -> None:
            if isinstance(error := self._call_on_worker(worker, check), InputError):
                raise InputError(f"on the worker {worker}, {error}")

        self._checks.append(check_worker)
        for worker in self.worker_threads:
            check_worker(worker)

    def broadcast(self, value: object) -> Any:
        """Return a future of `value` for tasks to use. It is sent to each worker once."""
        return self.client.submit(lambda wrapped: wrapped.value, _OpaqueValue(value), pure=False)

    def submit(
        self,
        function: Callable[..., Any],
        *arguments: object,
        on_message: Callable[[Any], None],
        on_result: Callable[[Any], None],
    ) -> RemoteTask:
        """`function` first gets the arguments of `open_task_channel`. The message None marks its start."""
        task = RemoteTask(f"{self.topic}-{next(self._task_numbers)}", on_message, on_result)
        bound_function = partial(function, (self.topic, task.key, self._version))
        task.future = self.client.submit(bound_function, *arguments, key=task.key)
        task.future.add_done_callback(partial(self._fetch_result, task))
        self._tasks[task.key] = task
        return task

    def send_to_task(self, task: RemoteTask, *messages: object) -> None:
        task.messages += messages

        async def send(worker: str, all_messages: list[Any]) -> None:
            # If the worker has gone, all messages are sent to the next attempt.
            with suppress(Exception):
                await self.client.run(deliver, task.key, all_messages, workers=[worker])

        if task.worker and task.messages:
            asyncio.run_coroutine_threadsafe(
                send(task.worker, list(task.messages)), self.client.loop.asyncio_loop
            )

    def cancel(self, task: RemoteTask) -> None:
        """A running task stops."""
        if self._tasks.pop(task.key, None):
            task.future.release()

    def close(self, clean_up: Callable[[str], None]) -> None:
        for task in list(self._tasks.values()):
            self.cancel(task)

        async def run_on_all_workers() -> None:
            await self.client.run(clean_up, self.topic, on_error="ignore")

        with suppress(Exception):
            asyncio.run_coroutine_threadsafe(run_on_all_workers(), self.client.loop.asyncio_loop).result(
                timeout=1
            )

    def _call_soon(self, function: Callable[..., None], *arguments: object) -> None:
        self._callbacks.put(partial(function, *arguments))
        if self._callbacks.qsize() < 1000:
            os.write(self._wakeup_write_fd, b"!")

    def _run_callbacks(self) -> None:
        os.read(self._wakeup_read_fd, 2**16)
        while not self._callbacks.empty():
            self._callbacks.get()()

    def _handle_message(self, key: str, attempt: str, worker: str, message: object) -> None:
        if not (task := self._tasks.get(key)):
            return
        if message is None:
            task.attempt, task.worker = attempt, worker
            self.send_to_task(task)
        if attempt == task.attempt:
            task.on_message(message)

    def _fetch_result(self, task: RemoteTask, future: Any) -> None:
        try:
            self._call_soon(self._finish_task, task, future.result(), None)
        except BaseException as error:
            self._call_soon(self._finish_task, task, None, error)

    def _finish_task(self, task: RemoteTask, result: object, error: BaseException | None) -> None:
        if task.key not in self._tasks:
            return
        if error:
            is_connected = self.client.status == "running"
            raise RunError(
                f"a task failed on the cluster: {error or type(error).__name__}"
                if is_connected
                else _SCHEDULER_LOST
            )
        task.on_result(result)

    async def _monitor_workers(self) -> None:
        """A scheduler that has died closes its connection; one that is cut off just stops answering."""
        with suppress(Exception):
            while self.client.status == "running":
                response = asyncio.ensure_future(asyncio.wait_for(self.client.nthreads(), _HEARTBEAT_TIMEOUT))
                await asyncio.sleep(_HEARTBEAT_INTERVAL)
                while not response.done() and self.client.status == "running":
                    await asyncio.sleep(_HEARTBEAT_INTERVAL)
                self._call_soon(self._update_workers, response.result())
        self._call_soon(_raise_scheduler_lost)

    def _update_workers(self, worker_threads: dict[str, int]) -> None:
        for worker in worker_threads.keys() - self.worker_threads.keys():
            for check in self._checks:
                check(worker)
        self.worker_threads, busy = worker_threads, Counter(task.worker for task in self._tasks.values())
        status = ClusterStatus(
            [
                WorkerStatus(name, cores, min(busy[name], cores))
                for name, cores in sorted(worker_threads.items())
            ]
        )
        if status != self._status:
            self._channel.emit(status)
            self._status = status

    def _check_version(self, worker: str) -> None:
        if not isinstance(
            worker_version := self._call_on_worker(worker, partial(version, "solvetop")), OSError
        ):
            check_version(worker_version, self._version, worker)

    def _call_on_worker(self, worker: str, function: Callable[[], object]) -> object:
        """Return the result or the exception, which is an OSError if the worker has left meanwhile."""
        return self.client.run(function, workers=[worker], on_error="return").get(worker, OSError())


class _OpaqueValue:
    """Keeps Dask from searching a large value for tasks."""

    def __init__(self, value: object) -> None:
        self.value = value


_SCHEDULER_LOST = "the scheduler was lost. `solvetop resume` continues this run"


def _raise_scheduler_lost() -> None:
    raise RunError(_SCHEDULER_LOST)


def _connect(address: str) -> Any:
    warnings.filterwarnings("ignore", "Sending large graph")
    is_file = Path(address).is_file()
    try:
        location = {"scheduler_file" if is_file else "address": address}
        if is_file:
            # Dask would wait for ever for a file like this to be finished.
            msgspec.json.decode(Path(address).read_bytes(), type=dict[str, Any])["address"]
        return Client(**location, timeout=_CONNECT_TIMEOUT, set_as_default=False, direct_to_workers=False)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError, msgspec.MsgspecError) as error:
        raise InputError(f"--cluster {address}: cannot reach a Dask scheduler there ({error})") from error


def _start_local_cluster(cores: int, processes: ProcessManager) -> str:
    """Start it in a child, so that it is killed with the run."""

    def serve(parent: ParentConnection) -> None:
        unblock_termination_signals()
        # Its workers are killed with the run, before they can remove their own scratch directories.
        os.environ["TMPDIR"] = str(processes.scratch_directory)
        settings = {
            "host": "127.0.0.1",
            "dashboard_address": "127.0.0.1:0",
            "local_directory": str(processes.scratch_directory),
        }
        with LocalCluster(n_workers=cores, threads_per_worker=1, memory_limit=0, **settings) as cluster:
            parent.send(cluster.scheduler_address)
            signal.pause()

    replies: list[bytes | str] = []
    processes.start(serve, replies.append, lambda cause: replies.append(f"ended ({cause})"))
    while not replies:
        processes.channel.wait(1.0)
    if isinstance(replies[0], str):
        raise RunError(f"the local cluster {replies[0]}")
    return msgspec.json.decode(replies[0], type=str)
