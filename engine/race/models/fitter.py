"""Refits a model as races end: in a child process during a live run, and inline in a simulation."""

import os
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from typing import Generic, TypeVar

import msgspec

from engine.protocol.events.base import WarningIssued
from engine.protocol.events.race import RaceRecord
from engine.race.config import PolicyConfig
from engine.runtime.processes import ChildProcess, ParentConnection, ProcessManager

Model = TypeVar("Model")

_NICENESS = 5
_POLL_INTERVAL = 0.05


class ModelFitter(Generic[Model]):
    """One fit runs at a time. Records that arrive meanwhile go into the next."""

    def __init__(
        self,
        fit_model: Callable[[Collection[RaceRecord]], Model],
        model_type: type[Model],
        max_records: int,
        processes: ProcessManager | None,
        config: PolicyConfig,
    ) -> None:
        """`fit_model` gets the last `max_records` records. Its result must be encodable as JSON.

        Without `processes`, fits run inline at geometric intervals. With them, none runs before `start`.
        """
        self.model = fit_model([])
        self.fitted_count = 0
        """The number of records that had arrived when the fit of `model` began."""
        self._fit_model, self._model_type = fit_model, model_type
        self._processes, self._config = processes, config
        self._records: deque[RaceRecord] = deque(maxlen=max_records)
        self._pending: list[RaceRecord] = []
        self._submitted_count = 0
        self._child: ChildProcess | None = None
        self._is_fitting = False
        self._start_time, self._cpu_allowance = time.monotonic(), 0.0

    @property
    def is_start_due(self) -> bool:
        """Whether the run is old enough to be worth the child's imports."""
        config = self._config
        delay = max(self._get_min_elapsed(config.fit_import_seconds), config.fit_start_delay)
        return time.monotonic() >= self._start_time + delay

    def reset(self, records: Sequence[RaceRecord]) -> None:
        """Discard the model and the child process, and replace all records with `records`."""
        if self._child:
            self._child.kill()
        self.model, self.fitted_count, self._submitted_count = self._fit_model([]), 0, 0
        self._child, self._pending = None, list(records)
        self._records.clear()
        self._start_time = time.monotonic()
        self._cpu_allowance = self._config.fit_cpu_allowance if records else 0.0
        if self._processes is None:
            self._fit_inline()

    def add_record(self, record: RaceRecord) -> None:
        self._pending.append(record)
        if self._processes is not None:
            self._submit_pending()
        elif len(self._pending) >= self._config.refit_growth * len(self._records):
            self._fit_inline()

    def start(self, timeout: float = 0.0) -> None:
        """Start the child process, if one is needed, and wait up to `timeout` seconds for its first fit.

        A caller that waits cannot work without the model, so its child always gets the CPU allowance.
        """
        if self._processes is None or self._child:
            return
        if timeout:
            self._cpu_allowance = self._config.fit_cpu_allowance
        self._records += self._take_pending()
        self._is_fitting = True
        self._child = self._processes.start(
            lambda parent: self._serve_fits(parent, is_awaited=timeout > 0),
            self._receive_model,
            self._handle_exit,
        )
        channel = self._processes.channel
        deadline = channel.now() + timeout
        while self._is_fitting and not channel.is_quitting and channel.now() < deadline:
            channel.wait(_POLL_INTERVAL)

    def _get_min_elapsed(self, cpu_seconds: float) -> float:
        """Return the age of the run at which the child may have used `cpu_seconds`."""
        return (cpu_seconds - self._cpu_allowance) / self._config.fit_cpu_fraction

    def _take_pending(self) -> list[RaceRecord]:
        pending, self._pending = self._pending, []
        self._submitted_count += len(pending)
        return pending

    def _fit_inline(self) -> None:
        self._records += self._take_pending()
        self.model, self.fitted_count = self._fit_model(self._records), self._submitted_count

    def _submit_pending(self) -> None:
        if self._child and self._child.is_alive and self._pending and not self._is_fitting:
            self._is_fitting = True
            self._child.send(self._take_pending())

    def _receive_model(self, line: bytes) -> None:
        self.model = msgspec.json.decode(line, type=self._model_type)
        self.fitted_count, self._is_fitting = self._submitted_count, False
        self._submit_pending()

    def _handle_exit(self, cause: str | None) -> None:
        assert self._processes
        self._is_fitting = False
        self._processes.channel.emit(
            WarningIssued(f"The model will not be refitted in this run: its process ended ({cause})")
        )

    def _serve_fits(self, parent: ParentConnection, is_awaited: bool) -> None:
        """Run in the child. Its priority drops as soon as it competes with solvers."""
        if not is_awaited:
            os.nice(_NICENESS)
        parent.send(self._fit_model(self._records))
        if is_awaited:
            os.nice(_NICENESS)
        for line in parent:
            time.sleep(
                max(self._start_time + self._get_min_elapsed(time.process_time()) - time.monotonic(), 0)
            )
            self._records += msgspec.json.decode(line, type=list[RaceRecord])
            parent.send(self._fit_model(self._records))
