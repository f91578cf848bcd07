"""What a resumed run takes from its session."""

from collections import Counter
from pathlib import Path
from typing import NamedTuple

from engine.problems.instances import compute_fingerprint
from engine.protocol.enums import DECIDED
from engine.protocol.errors import InputError
from engine.protocol.events.base import RunStarted
from engine.protocol.events.batch import BatchExtended, CoresChanged, InstanceMoved, InstanceRetried
from engine.protocol.events.race import BatchStarted, InstanceStarted, Result
from engine.protocol.events.search import PreparationStarted, RoundStarted, SearchFinished
from engine.protocol.jobs import BenchJob, RaceJob, SimulateJob, SolveJob
from engine.state import RaceState, SearchState
from engine.storage.bench_resume import is_benchmark_complete
from engine.storage.locks import is_session_running
from engine.storage.player import read_final_state
from engine.storage.results import read_latest_results
from engine.storage.session import open_session


def read_resumable_job(
    path: Path, adds_solvers: bool = False, timeout: float | None = None
) -> RaceJob | SolveJob:
    """Return the job, with what was added to it while it ran."""
    with open_session(path) as session:
        job = next((event.job for event in session.read_latest(RunStarted, 1)), None)
        is_changed = any(session.read_latest(change, 1) for change in (BatchExtended, CoresChanged))
        is_proved = any(
            event.solution.status in ("optimal", "infeasible")
            for event in session.read_latest(SearchFinished, 1)
        )
    if is_changed:
        job = read_final_state(path).job
    if is_session_running(path):
        raise InputError(f"{path}: that session is still running, so it cannot be resumed")
    if job is None or isinstance(job, SimulateJob):
        raise InputError(f"{path}: {'a simulation' if job else 'a run that never started'} cannot be resumed")
    if isinstance(job, BenchJob):
        if is_benchmark_complete(path) and not adds_solvers and timeout in (None, job.timeout):
            raise SessionComplete(f"{path}: every run is measured")
    elif is_proved or (
        isinstance(job, RaceJob) and len(read_batch_progress(path).decided) == len(job.instances)
    ):
        raise SessionComplete(f"{path}: nothing is left to decide")
    for name, fingerprint in job.fingerprints.items():
        if compute_fingerprint(name) != fingerprint:
            raise InputError(
                f"cannot resume: {name} has "
                f"{'changed' if Path(name).exists() else 'been removed'} since that run"
            )
    return job


class SessionComplete(Exception):
    """Everything in the session is decided."""


class SearchCheckpoint(NamedTuple):
    state: SearchState
    preparations: list[PreparationStarted]
    """Those that preceded its last round."""


def read_search_checkpoint(path: Path) -> SearchCheckpoint:
    state, preparations, used_count = SearchState(), [], 0
    with open_session(path) as session:
        for record in session.read_events():
            state.apply(record)
            if isinstance(record.event, PreparationStarted):
                preparations.append(record.event)
            elif isinstance(record.event, RoundStarted):
                used_count = len(preparations)
    return SearchCheckpoint(state, preparations[:used_count])


class BatchProgress(NamedTuple):
    """Each field is by instance index."""

    decided: dict[int, Result]
    incumbents: dict[int, Result]
    """The best result of each undecided instance that has a solution."""
    attempt_counts: dict[int, int]
    """An attempt that ran to its end counts twice, so that interrupted instances come before timeouts."""
    moves: dict[int, bool]
    timeouts: dict[int, float]
    """These two are as in `RaceState`."""


def read_batch_progress(path: Path) -> BatchProgress:
    with open_session(path) as session:
        results = read_latest_results(session)
        counts = Counter(next((event.attempt_counts for event in session.read_latest(BatchStarted, 1)), {}))
        counts.update({event.instance for event in session.read_latest(InstanceStarted)})
        is_managed = any(session.read_latest(change, 1) for change in (InstanceMoved, InstanceRetried))
    state = read_final_state(path) if is_managed else RaceState()
    assert isinstance(state, RaceState)
    counts.update(
        index for index, result in results.items() if result.wall_s and result.reason != "interrupted"
    )
    return BatchProgress(
        {index: result for index, result in results.items() if result.status in DECIDED},
        {
            index: result
            for index, result in results.items()
            if result.winner and result.status not in DECIDED
        },
        {
            index: count
            for index, count in counts.items()
            if index not in results or results[index].status not in DECIDED
        },
        state.moves,
        state.timeouts,
    )
