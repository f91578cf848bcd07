"""Events of a batch as a whole: the effects of the commands that manage it, and its time left."""

from msgspec import field

from engine.protocol.events.base import Event
from engine.protocol.events.race import SolverInfo
from engine.protocol.portfolio import SolverCommand


class BatchExtended(Event, frozen=True, tag="BatchExtended"):
    """`instances` and `solvers` continue the lists of `BatchStarted`."""

    instances: list[str] = field(name="instances", default=[])
    fingerprints: dict[str, str] = field(name="fingerprints", default={})
    commands: list[SolverCommand] = field(name="commands", default=[])
    """Added to the job's portfolio."""
    solvers: list[SolverInfo] = field(name="solvers", default=[])


class SolversJoined(Event, frozen=True, tag="SolversJoined"):
    """`solvers` continues the list of `InstanceStarted`."""

    instance: int = field(name="instance")
    solvers: list[int] = field(name="solvers")


class InstanceMoved(Event, frozen=True, tag="InstanceMoved"):
    instance: int = field(name="instance")
    is_to_front: bool = field(name="to_front")


class InstanceRetried(Event, frozen=True, tag="InstanceRetried"):
    """An undecided instance is queued again. Its next result replaces the earlier one."""

    instance: int = field(name="instance")
    timeout: float | None = field(name="timeout")


class CoresChanged(Event, frozen=True, tag="CoresChanged"):
    """New values of the job's fields. On a cluster, only `jobs` changes."""

    cpus: list[int] = field(name="cpus")
    jobs: int | None = field(name="jobs")


class TimeLeftEstimated(Event, frozen=True, tag="TimeLeftEstimated"):
    """The 10%, 50% and 90% quantiles of the wall seconds until the batch ends."""

    low: float = field(name="low")
    median: float = field(name="median")
    high: float = field(name="high")
