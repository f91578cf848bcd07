"""Events that every type of run has."""

from msgspec import Struct, field

from engine.protocol.commands import UserCommand
from engine.protocol.enums import RunOutcome
from engine.protocol.jobs import Job

COMPILATION_PHASE = "compiling (first run only)"


class Event(Struct, frozen=True, omit_defaults=True):
    """Stored as JSON under its `tag` and its fields' `name`s. Every float in one must be finite."""


class RunStarted(Event, frozen=True, tag="Started"):
    job: Job = field(name="job")


class PhaseChanged(Event, frozen=True, tag="Busy"):
    """The engine has begun a step without other events, such as reading. An empty `text` ends the phase."""

    text: str = field(name="text", default="")
    done: int = field(name="done", default=0)
    total: int = field(name="total", default=0)


class WarningIssued(Event, frozen=True, tag="Notice"):
    text: str = field(name="text")


class CommandReceived(Event, frozen=True, tag="CommandReceived"):
    command: UserCommand = field(name="command")


class CommandRefused(Event, frozen=True, tag="CommandRefused"):
    reason: str = field(name="reason")
    command: UserCommand | None = field(name="command", default=None)
    """None if the server refused it. That is reported only to its sender, and is not stored."""


class PauseChanged(Event, frozen=True, tag="PauseChanged"):
    is_paused: bool = field(name="is_paused")


class RunEnded(Event, frozen=True, tag="Ended"):
    outcome: RunOutcome = field(name="outcome")
    message: str = field(name="message", default="")
    has_lost_output: bool = field(name="has_lost_output", default=False)
    """A file of `--output` could not be written."""
