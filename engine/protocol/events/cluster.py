"""Events of a run on a cluster."""

from msgspec import Struct, field

from engine.protocol.events.base import Event
from engine.protocol.events.race import RaceRecord, Result


class WorkerStatus(Struct, frozen=True, array_like=True):
    name: str = field(name="name")
    core_count: int = field(name="cores")
    busy_count: int = field(name="busy")


class ClusterStatus(Event, frozen=True, tag="Crew"):
    """The cluster's workers and their load, whenever either changes."""

    workers: list[WorkerStatus] = field(name="members")


class RaceFinished(Event, frozen=True, tag="RaceFinished"):
    """From a worker, never stored: the last event of a race."""

    result: Result = field(name="result")
    record: RaceRecord | None = field(name="record")
    is_requeued: bool = field(name="is_requeued")
