"""The job of a batch, as its events change it."""

from msgspec.structs import replace

from engine.protocol.events.batch import BatchExtended, CoresChanged
from engine.protocol.jobs import RaceJob


def apply_job_change(job: RaceJob, change: BatchExtended | CoresChanged) -> RaceJob:
    if isinstance(change, CoresChanged):
        return replace(job, cpus=change.cpus, jobs=change.jobs)
    return replace(
        job,
        instances=job.instances + change.instances,
        fingerprints=job.fingerprints | change.fingerprints,
        portfolio=replace(job.portfolio, commands=job.portfolio.commands + change.commands),
    )
