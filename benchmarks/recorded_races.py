"""Simulates the default policy over recorded runs of real solvers, with their learning curves."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from engine.problems.generic import GenericProblem
from engine.protocol.enums import DECIDED, EndReason
from engine.protocol.events.race import AlgorithmRun, RaceRecord
from engine.race.backends.base import ReceivedMessage
from engine.race.backends.virtual import RecordedPool, VirtualBackend
from engine.race.config import PolicyConfig
from engine.race.policies import load_policy
from engine.race.simulation import create_virtual_batch
from engine.solvers.base import SolverMessage
from engine.solvers.registry import PORTFOLIOS

_MAX_VIOLATIONS = 1e6
"""Any value serves: a recorded progress is converted to a count, and the race converts it back."""


@dataclass(kw_only=True)
class _RecordedProblem(GenericProblem):
    absent_solvers: frozenset[str]

    @property
    def traits(self) -> frozenset[str]:
        return self.absent_solvers

    @property
    def max_violation_count(self) -> float:
        return _MAX_VIOLATIONS


class _CurvePool(RecordedPool):
    """A run that did not finish in the recording never does."""

    def __init__(self, runs: Sequence[AlgorithmRun | None]) -> None:
        super().__init__([get_solve_seconds(run) for run in runs])
        self._pending = [deque(_list_messages(run) if run else ()) for run in runs]

    def take_messages(self) -> list[ReceivedMessage]:
        messages = super().take_messages()
        for solver, pending in enumerate(self._pending):
            while pending and pending[0].cpu <= self.get_cpu_time(solver):
                messages.append(ReceivedMessage(solver, pending.popleft()))
        return messages


def get_solve_seconds(run: AlgorithmRun | None) -> float:
    return run.cpu if run and run.reason is EndReason.WON else math.inf


def find_run(record: RaceRecord, solver: str) -> AlgorithmRun | None:
    return next((run for run in record.runs if run.solver == solver), None)


def simulate_records(
    records: Sequence[RaceRecord], solver_names: Sequence[str], timeout: float, config: PolicyConfig
) -> list[float]:
    """Return the seconds of each race in the order of `records`, or twice `timeout` without an answer."""
    solvers = [
        replace(PORTFOLIOS[name][0], formats=None, unsupported_traits=frozenset({name}), is_randomised=False)
        for name in solver_names
    ]

    def open_instance(index: int) -> tuple[_RecordedProblem, _CurvePool]:
        record = records[index]
        runs = [find_run(record, name) for name in solver_names]
        features = {name: math.nan if value is None else value for name, value in record.features.items()}
        absent = frozenset(name for name, run in zip(solver_names, runs, strict=True) if not run)
        problem = _RecordedProblem(path=Path(), format="", custom_features=features, absent_solvers=absent)
        problem.kind, problem.has_plateaus = record.kind, record.kind == "cnf"
        return problem, _CurvePool(runs)

    policy, names = load_policy("index", solvers, None, config), list(map(str, range(len(records))))
    batch = create_virtual_batch(
        solvers, policy, VirtualBackend(open_instance), names, timeout, lambda _: None
    )
    batch.run(list)
    return [result.wall_s if result.status in DECIDED else 2 * timeout for result in batch.results.values()]


def _list_messages(run: AlgorithmRun) -> list[SolverMessage]:
    """Each sample is sent a little early, so that the simulated race takes it at about the recorded time."""
    messages = [
        SolverMessage(
            0.7 * sample.cpu,
            math.expm1((1 - sample.progress) * math.log1p(_MAX_VIOLATIONS)),
            sample.gap,
            sample.state,
        )
        for sample in run.samples[1:]
    ]
    return messages + [SolverMessage(run.cpu, ended=run.reason)] * (run.reason is EndReason.GAVE_UP)
