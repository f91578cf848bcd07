"""`solvetop race`."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from engine.app.batch_manager import (
    BatchManager,
    describe_solvers,
    get_kinds,
    load_job_policy,
    load_relevant_records,
)
from engine.jit.progress import report_compilation
from engine.problems.registry import get_candidate_formats, get_formats
from engine.protocol.commands import MoveInstance
from engine.protocol.errors import InputError
from engine.protocol.events import Emit
from engine.protocol.events.base import PhaseChanged
from engine.protocol.events.batch import InstanceRetried
from engine.protocol.events.race import (
    BatchStarted,
    IncumbentFound,
    InstanceEnded,
)
from engine.protocol.jobs import BenchJob, RaceJob
from engine.protocol.labels import make_labels
from engine.race.backends.local import LocalBackend
from engine.race.batch import Batch
from engine.race.context import BatchContext, RaceRequest
from engine.race.executor import LocalExecutor, get_max_races
from engine.race.expected import ExpectedAnswerChecker
from engine.race.history import History
from engine.race.policies.solo import SOLO_POLICY
from engine.runtime.processes import ProcessManager
from engine.solvers.base import Solver
from engine.solvers.builtin.warmup import preload_solvers
from engine.solvers.registry import describe_missing_solver, load_solvers
from engine.storage.resume import BatchProgress, read_batch_progress


def run_race(job: RaceJob, processes: ProcessManager) -> None:
    channel = processes.channel
    solvers = load_job_solvers(job)
    context = create_context(job, solvers, processes)
    if job.expected:
        context.emit = ExpectedAnswerChecker(job.expected, channel.emit).emit
    manager = BatchManager(job, context, processes)
    progress = read_batch_progress(Path(job.resumes)) if job.resumes else BatchProgress({}, {}, {}, {}, {})
    requests = manager.select_readable(_create_requests(job, solvers, progress, context.emit))
    channel.emit(PhaseChanged("learning from earlier runs"))
    context.history = History(load_relevant_records(job, solvers, get_kinds(job.instances), channel.emit))
    with ExitStack() as cleanup:
        if job.cluster:
            from engine.distributed.race_executor import open_cluster_executor

            executor, replicator = cleanup.enter_context(open_cluster_executor(job, context, processes))
            batch = Batch(context, executor, requests, replicator)
        else:
            with report_compilation(channel.emit):
                preload_solvers(solvers)
                context.policy.reset(context.history.records)
            channel.emit(PhaseChanged())
            batch = Batch(context, LocalExecutor(context, job.cpus, get_max_races(job, solvers)), requests)
        for index, is_to_front in progress.moves.items():
            batch.handle_queue_command(MoveInstance(index, is_to_front))
        manager.run_batch(batch)


def load_job_solvers(job: RaceJob) -> list[Solver]:
    """Return the solvers that read any instance of `job`."""
    if not (solvers := load_solvers(job.portfolio, get_formats(job.instances))):
        first = job.instances[0]
        raise InputError(f"{first}: {describe_missing_solver(get_candidate_formats(first)[0])}")
    return solvers


def create_context(job: RaceJob, solvers: Sequence[Solver], processes: ProcessManager) -> BatchContext:
    return BatchContext(
        solvers,
        SOLO_POLICY if isinstance(job, BenchJob) else load_job_policy(job, solvers, processes),
        History(),
        LocalBackend(job, solvers, processes),
        processes.channel.emit,
        job.timeout,
        job.memory,
        job.portfolio,
        job.confirm,
        job.shares_solutions,
    )


def _create_requests(
    job: RaceJob, solvers: Sequence[Solver], progress: BatchProgress, emit: Emit
) -> list[RaceRequest]:
    """Emit the start of the batch and what is already known, and return the rest, the least tried first."""
    emit(BatchStarted(job.instances, describe_solvers(solvers), progress.attempt_counts))
    requests = []
    for index, (name, label) in enumerate(zip(job.instances, make_labels(job.instances), strict=True)):
        if index in progress.decided:
            emit(InstanceEnded(index, progress.decided[index]))
            continue
        request = RaceRequest(index, name, label, progress.incumbents.get(index))
        if progress.timeouts.get(index, 0) > (job.timeout or 0):
            request.timeout = progress.timeouts[index]
            emit(InstanceRetried(index, request.timeout))
        if request.saved_result:
            emit(IncumbentFound(index, request.saved_result))
        requests.append(request)
    return sorted(requests, key=lambda request: progress.attempt_counts.get(request.index, 0))
