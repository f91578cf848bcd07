"""The interface of an output parser, and the messages that it produces."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.protocol.values import Number, Solution, parse_number

MAX_PATTERN_LENGTH = 4096
"""Patterns see only this many characters of a line."""


@dataclass(frozen=True)
class Progress:
    value: Number | None = None
    state: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Objective:
    """The value of a solution that the solver has, and has not printed."""

    value: Number


@dataclass(frozen=True)
class Incumbent:
    solution: Solution
    objective: Number | None = None


@dataclass(frozen=True)
class Bound:
    value: Number


@dataclass(frozen=True)
class Claim:
    status: Status
    is_final: bool = False
    """Whether the solver has nothing more to print for this answer."""
    signature: str = ""
    """What two solvers must agree on, beyond the status and the objective."""


@dataclass(frozen=True)
class GaveUp:
    detail: str = ""


@dataclass(frozen=True)
class Failure:
    """An error after which no claim of this run counts."""

    detail: str


Message = Progress | Objective | Incumbent | Bound | Claim | GaveUp | Failure
Messages = Iterable[Message]


class OutputParser(ABC):
    """Turns one output convention into messages. It does not judge them. One instance serves one run."""

    is_exclusive = False
    """Set once the output is known to follow this convention alone."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @abstractmethod
    def parse_line(self, line: str) -> Messages: ...

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """Parse the file that the solver wrote to `{result}`."""
        for line in lines:
            yield from self.parse_line(line)

    def flush(self, is_complete: bool) -> Messages:
        """Called when the output pauses or ends. `is_complete` means that the solver exited by itself."""
        return ()


def parse_objective(text: str | None) -> list[Objective]:
    """Return one message if `text` is a number, and otherwise none."""
    return [] if (value := parse_number(text)) is None else [Objective(value)]


def parse_integers(tokens: Iterable[str]) -> list[int] | None:
    """Return None unless every token is a 64-bit integer."""
    try:
        integers = list(map(int, tokens))
    except ValueError:
        return None
    return integers if max(map(abs, integers), default=0) < 2**63 else None
