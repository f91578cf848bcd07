"""What a client may ask of a running engine. Each is recorded in a `CommandReceived` event."""

from msgspec import Struct, field

from engine.protocol.enums import OverrideAction, SubproblemAction
from engine.protocol.portfolio import SolverCommand


class Command(Struct, frozen=True, omit_defaults=True):
    """Stored as JSON under its `tag` and its fields' `name`s."""


class Quit(Command, frozen=True, tag="Quit"):
    """Stop, and report what is known."""


class Suspend(Command, frozen=True, tag="Suspend"):
    """Stop every process, and the run's clock, until the next command."""


class Continue(Command, frozen=True, tag="Continue"):
    """End a `Suspend`."""


class ShowOutput(Command, frozen=True, tag="ShowOutput"):
    """Request a `SolverOutput` event."""

    instance: int = field(name="instance")
    solver: int = field(name="solver")


class OverrideSolver(Command, frozen=True, tag="Override"):
    """Set one solver's share by hand, starting from its share on `instance`."""

    instance: int = field(name="instance")
    solver: int = field(name="solver")
    action: OverrideAction = field(name="action")


class SkipInstance(Command, frozen=True, tag="Skip"):
    """Leave `instance` undecided and go on."""

    instance: int = field(name="instance")


class OverrideSubproblems(Command, frozen=True, tag="SteerSubproblems"):
    """A subproblem cannot be dropped, since the proof needs them all."""

    round: int = field(name="round")
    ids: list[int] = field(name="ids")
    action: SubproblemAction = field(name="action")


class SetPaused(Command, frozen=True, tag="SetPaused"):
    """Stop every process and the run's clock, or let them continue."""

    is_paused: bool = field(name="is_paused")


class AddInstances(Command, frozen=True, tag="AddInstances"):
    """Append to a batch's queue. The fields are as in `RaceJob`."""

    instances: list[str] = field(name="instances")
    fingerprints: dict[str, str] = field(name="fingerprints")


class AddSolvers(Command, frozen=True, tag="AddSolvers"):
    commands: list[SolverCommand] = field(name="commands")


class MoveInstance(Command, frozen=True, tag="MoveInstance"):
    """Move a queued instance to the front or the back."""

    instance: int = field(name="instance")
    is_to_front: bool = field(name="to_front")


class RetryInstance(Command, frozen=True, tag="RetryInstance"):
    """Queue an instance that ended undecided. Without `timeout`, it gets twice its last one."""

    instance: int = field(name="instance")
    timeout: float | None = field(name="timeout", default=None)


class SetCores(Command, frozen=True, tag="SetCores"):
    count: int = field(name="count")


BatchCommand = AddInstances | AddSolvers | MoveInstance | RetryInstance | SetCores
UserCommand = (
    Quit
    | Suspend
    | Continue
    | SetPaused
    | ShowOutput
    | OverrideSolver
    | SkipInstance
    | OverrideSubproblems
    | BatchCommand
)
