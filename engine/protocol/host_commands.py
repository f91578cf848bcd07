"""What a cluster run asks of the engine on a worker. These are never stored."""

from msgspec import Struct

from engine.protocol.commands import Command
from engine.protocol.enums import EndReason
from engine.protocol.events.race import OverrideApplied, RaceRecord, Result


class SoloRun(Struct, frozen=True):
    """A race of one solver, as a benchmark measures it.

    The clock starts once the instance is read, and an external solver is not charged for its supervisor.
    """

    solver: int
    seed: int


class StartRace(Command, frozen=True, tag="StartRace"):
    instance: int
    path: str
    label: str
    race_number: int
    race_count: int
    overrides: list[OverrideApplied]
    saved_result: Result | None = None
    """The best result of earlier attempts."""
    records: list[RaceRecord] = []
    replaces_history: bool = False
    """Whether `records` replace the worker's history, or extend it."""
    solo: SoloRun | None = None
    timeout: float | None = None


class StopRace(Command, frozen=True, tag="StopRace"):
    instance: int
    reason: EndReason


class ApplyOverride(Command, frozen=True, tag="ApplyOverride"):
    override: OverrideApplied


HostCommand = StartRace | StopRace | ApplyOverride
