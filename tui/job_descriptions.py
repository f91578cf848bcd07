"""Messages about a job, shown before it starts."""

import os
import shlex
from pathlib import Path

from engine.app.demos import read_previous_demo_durations
from engine.protocol.jobs import Job, RaceJob
from tui.escaping import escape_text
from tui.formatting import format_duration

_MAX_DEMO_DURATIONS = 5


def describe_excluded_files(job: Job, max_names: int | None = None) -> str | None:
    if not isinstance(job, RaceJob) or not job.excluded:
        return None
    names = [os.path.relpath(path) + os.sep * path.endswith(os.sep) for path in job.excluded[:max_names]]
    remainder = f", and {len(job.excluded) - len(names):,} more" if len(names) < len(job.excluded) else ""
    return f"Left out (hidden, or of unknown format): {', '.join(names)}{remainder}"


def describe_expected_answers(job: RaceJob, path: Path | None) -> str | None:
    if not path or len(job.expected) == len(job.instances):
        return None
    return f"{path} has answers for {len(job.expected):,} of the {len(job.instances):,} instances."


def describe_previous_demos(job: Job) -> str | None:
    if not (durations := read_previous_demo_durations(job)[-_MAX_DEMO_DURATIONS:]):
        return None
    return f"This demo learns from the previous ones. They took {', '.join(map(format_duration, durations))}."


def list_external_commands(job: Job) -> list[str]:
    """Return each command that `job` would execute, with its directory, environment and parameters."""
    if not isinstance(job, RaceJob):
        return []
    portfolio = job.portfolio
    lines = [f"(in {portfolio.directory}) {shlex.join(portfolio.features)}"] if portfolio.features else []
    for command in portfolio.commands:
        arguments = [*(f"{name}={value}" for name, value in command.env.items()), *command.arguments]
        parameters = f" with {command.parameters}" if command.parameters else ""
        lines.append(f"(in {command.cwd}) {shlex.join(arguments)}{parameters}")
    return list(map(escape_text, lines))
