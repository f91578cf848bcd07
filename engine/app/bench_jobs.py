"""From the options of `solvetop bench` to a job."""

from pathlib import Path
from typing import Any

from msgspec.structs import asdict, replace

from engine.app.jobs import create_race_job
from engine.problems.instances import require_utf8
from engine.protocol.errors import InputError
from engine.protocol.events.base import RunStarted
from engine.protocol.jobs import BenchJob, RaceJob
from engine.storage.directory import find_session
from engine.storage.session import open_session


def create_bench_job(repeat: int = 1, reuse: Path | None = None, **options: Any) -> BenchJob:
    if options.get("timeout") is None:
        raise InputError("bench needs --timeout: the seconds that each solver gets on each instance")
    job = create_race_job(no_sharing=True, in_order=not options.get("shuffle"), **options)
    if reuse:
        path = find_session(Path(job.sessions), reuse)
        _check_comparable(path, job)
        job = replace(job, resumes=require_utf8(str(path.absolute())))
    return BenchJob(**asdict(job), repetition_count=repeat)


def _check_comparable(path: Path, job: RaceJob) -> None:
    with open_session(path) as session:
        previous = next((event.job for event in session.read_latest(RunStarted, 1)), None)
    if not isinstance(previous, BenchJob):
        raise InputError(f"--reuse {path}: not a benchmark")
    for option, previous_value, value in (
        ("--seed", previous.seed, job.seed),
        ("--gap", previous.gap, job.gap),
        ("--target", previous.portfolio.target, job.portfolio.target),
        ("goal", previous.portfolio.goal, job.portfolio.goal),
    ):
        if previous_value != value:
            raise InputError(f"--reuse {path}: its {option} was {previous_value}, and this run's is {value}")
