"""From what the user typed, to the commands that add it to a running batch."""

from collections.abc import Sequence

from engine.app.jobs import compute_fingerprints, expand_instances
from engine.protocol.commands import AddInstances, AddSolvers
from engine.protocol.errors import InputError
from engine.protocol.jobs import Job, RaceJob, get_job_kind
from engine.solvers.portfolio_files import choose_portfolio


def create_add_commands(
    job: Job | None, paths: Sequence[str] = (), command_lines: Sequence[str] = ()
) -> list[AddSolvers | AddInstances]:
    """Paths and programs are resolved here, in the client's directory and PATH. Solvers come first."""
    if not isinstance(job, RaceJob) or get_job_kind(job) != "race":
        raise InputError("only a batch of races takes more instances and solvers")
    commands: list[AddSolvers | AddInstances] = []
    if command_lines:
        commands.append(AddSolvers(choose_portfolio(None, list(command_lines)).commands))
    if paths:
        instances = expand_instances(paths, job.portfolio).instances
        commands.append(AddInstances(instances, compute_fingerprints(instances)))
    return commands
