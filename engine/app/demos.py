"""The demo jobs. Their generated instances are fixed, so that successive runs are comparable."""

from pathlib import Path
from typing import Any

from engine.app.jobs import resolve_common_fields, resolve_session_directory
from engine.protocol.jobs import Job, RaceJob, SolveJob, get_job_title
from engine.storage.directory import find_sessions, get_demo_directory, list_sessions

# Each family has a different best solver.
_RACE_FAMILIES = {
    "race": ("random:12000x49500", "random:240x1090", "colouring:300x1230x4", "pigeons:10"),
    "maxsat": ("maxcut:32x100", "cover:90x350"),
    "mip": ("knapsack:50x5", "facilities:18x36"),
    "smt": ("jobshop:11x11x900", "factors:15"),
}


def create_demo_job(kind: str, sessions: Path | None, **options: Any) -> Job:
    fields = resolve_common_fields(get_demo_directory(resolve_session_directory(sessions)), **options)
    if families := _RACE_FAMILIES.get(kind):
        instances = [f"{family}@{seed}" for seed in (1, 2, 3) for family in families]
        return RaceJob(instances=instances, jobs=1, **fields)
    return SolveJob(model="grid:28x30@1", ibound=9, frontier=200, **fields)


def read_previous_demo_durations(job: Job) -> list[float]:
    """Return the wall seconds of the finished demos on the instances of `job`, oldest first."""
    return [
        summary.wall_s
        for summary in reversed(list_sessions(find_sessions(Path(job.sessions)), warn=lambda _: None))
        if summary.title == get_job_title(job) and summary.status == "finished"
    ]
