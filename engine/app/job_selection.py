"""Selects the kind of job for a path when the user has not named a command."""

from pathlib import Path

from engine.app.jobs import create_race_job, create_solve_job
from engine.problems.mpe import MpeKind
from engine.problems.registry import get_candidate_formats
from engine.protocol.jobs import Job

_SOLVE_FORMATS = frozenset(MpeKind.formats)
"""The formats that `solve` reads."""


def create_job_for_path(
    path: Path, solver: str | None, portfolio: str | None, sessions: Path, timeout: float | None
) -> Job:
    """Return a solve job if `solve` reads `path` and no `solver` or `portfolio` is given, else a race job."""
    if get_candidate_formats(str(path))[0] in _SOLVE_FORMATS and not (solver or portfolio):
        return create_solve_job(path, sessions=sessions, timeout=timeout)
    solvers = [solver] if solver else []
    return create_race_job([str(path)], portfolio, solvers, sessions=sessions, timeout=timeout)
