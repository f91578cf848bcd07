"""The measurements that a benchmark takes over from the session that it resumes."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from engine.protocol.enums import EndReason, Status
from engine.protocol.events.base import RunStarted
from engine.protocol.events.bench import (
    BenchSolver,
    BenchStarted,
    Cell,
    CellDetails,
    CellMeasured,
    InstanceDescribed,
)
from engine.protocol.jobs import BenchJob
from engine.state.answers import check_expected_answer
from engine.storage.player import read_final_state
from engine.storage.session import open_session


def is_benchmark_complete(path: Path) -> bool:
    return read_final_state(path).is_decided


def read_reusable_events(
    path: Path, job: BenchJob, solvers: Sequence[BenchSolver]
) -> Iterator[InstanceDescribed | CellDetails | CellMeasured]:
    """Yield the events of the cells that `job` need not run again, with the indices of `job`."""
    with open_session(path) as session:
        if not (starts := session.read_latest(BenchStarted, 1)):
            return
        previous_job = session.read_latest(RunStarted, 1)[0].job
        descriptions, runs = session.read_latest(InstanceDescribed), session.read_latest(CellMeasured)
        details = {event.cell: event for event in session.read_latest(CellDetails)}
    instance_indices = {
        name: index
        for index, name in enumerate(job.instances)
        if job.fingerprints.get(name) == previous_job.fingerprints.get(name)
    }
    solver_indices = {(solver.name, solver.definition): index for index, solver in enumerate(solvers)}
    instance_map = [instance_indices.get(name) for name in starts[0].instances]
    solver_map = [solver_indices.get((solver.name, solver.definition)) for solver in starts[0].solvers]
    for description in descriptions:
        if (instance := instance_map[description.instance]) is not None:
            yield replace(description, instance=instance)
    for run in reversed(runs):
        instance, solver = instance_map[run.cell.instance], solver_map[run.cell.solver]
        if instance is None or solver is None or run.cell.repetition > job.repetition_count:
            continue
        if _is_reusable(run, previous_job.timeout or 0.0, job.timeout or 0.0):
            cell = Cell(instance, solver, run.cell.repetition)
            if run.cell in details:
                yield replace(details[run.cell], cell=cell)
            wrong = run.wrong or check_expected_answer(run, job.expected.get(job.instances[instance]))
            yield replace(run, cell=cell, wrong=wrong, is_reused=True)


def _is_reusable(run: CellMeasured, previous_timeout: float, timeout: float) -> bool:
    if run.status is Status.INTERRUPTED or run.bad_input:
        return False
    if timeout == previous_timeout:
        return True
    # A solver that is told the timeout stops by itself, without a proof.
    has_timed_out = run.end_reason is EndReason.TIMEOUT or run.status in (Status.FEASIBLE, Status.UNKNOWN)
    return not has_timed_out and run.wall_s <= timeout
