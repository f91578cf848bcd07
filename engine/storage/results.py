"""The results of a batch, as far as its session has them."""

from engine.protocol.events.batch import BatchExtended
from engine.protocol.events.race import BatchStarted, IncumbentFound, InstanceEnded, Result, SolverInfo
from engine.storage.session import SessionReader


def read_batch_members(session: SessionReader) -> tuple[list[str], list[SolverInfo]]:
    """Return the instances and the solvers, with those that were added while the batch ran."""
    events: list[BatchStarted | BatchExtended] = [*session.read_latest(BatchStarted, 1)]
    events += reversed(session.read_latest(BatchExtended))
    return [name for event in events for name in event.instances], [
        info for event in events for info in event.solvers
    ]


def read_latest_results(session: SessionReader) -> dict[int, Result]:
    """Return results by instance, in the order of their ends. An unfinished instance has its incumbent."""
    results = {event.instance: event.result for event in reversed(session.read_latest(InstanceEnded))}
    for event in session.read_last_per_instance(IncumbentFound):
        results.setdefault(event.instance, event.result)
    return results
