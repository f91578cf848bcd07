"""The two conventions for a user's own solver: JSON lines, and the patterns of a portfolio file."""

import re
from typing import Any

import msgspec

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.protocol.values import parse_number
from engine.solvers.external.parsers.base import (
    MAX_PATTERN_LENGTH,
    Bound,
    Claim,
    GaveUp,
    Incumbent,
    Messages,
    Objective,
    OutputParser,
    Progress,
    parse_objective,
)

_MAX_STATE_KEYS, _MAX_KEY_LENGTH = 12, 40
_STATUSES: dict[str, Claim | GaveUp] = {
    "sat": Claim(Status.SAT),
    "unsat": Claim(Status.UNSAT),
    "infeasible": Claim(Status.UNSAT),
    "optimal": Claim(Status.OPTIMAL),
    "unbounded": Claim(Status.UNBOUNDED),
    "solved": Claim(Status.SOLVED, is_final=True),
    "feasible": GaveUp(),
    "unknown": GaveUp(),
}


class JsonLinesParser(OutputParser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._state: dict[str, float] = {}
        self._objective: Objective | None = None

    def parse_line(self, line: str) -> Messages:
        if not line.startswith("{"):
            return
        try:
            fields: dict[str, Any] = msgspec.json.decode(line)
        except (msgspec.DecodeError, RecursionError):
            return
        numbers = {
            key: number
            for key, value in fields.items()
            if isinstance(value, int | float) and (number := parse_number(value)) is not None
        }
        if "objective" in numbers:
            self._objective = Objective(numbers.pop("objective"))
            yield self._objective
        if _is_solution(fields.get("solution")):
            yield Incumbent(fields["solution"], self._objective.value if self._objective else None)
        if "bound" in numbers:
            yield Bound(numbers["bound"])
        value = numbers.pop("progress", None)
        for key, number in numbers.items():
            if key[:_MAX_KEY_LENGTH] in self._state or len(self._state) < _MAX_STATE_KEYS:
                self._state[key[:_MAX_KEY_LENGTH]] = float(number)
        yield Progress(value, dict(self._state))
        if status := _STATUSES.get(str(fields.get("status"))):
            yield status


def _is_solution(value: Any) -> bool:
    if isinstance(value, list):
        return all(type(item) is int and abs(item) < 2**63 for item in value)
    return isinstance(value, dict)


class PatternParser(OutputParser):
    def __init__(
        self,
        problem: Problem,
        progress: str | None = None,
        objective: str | None = None,
        success: str | None = None,
    ) -> None:
        super().__init__(problem)
        self._progress, self._objective, self._success = (
            re.compile(pattern) if pattern else None for pattern in (progress, objective, success)
        )

    def parse_line(self, line: str) -> Messages:
        line = line[:MAX_PATTERN_LENGTH]
        if self._objective and (match := self._objective.search(line)):
            yield from parse_objective(match[1])
        if self._progress and (match := self._progress.search(line)):
            yield Progress(parse_number(match[1]))
        if self._success and self._success.search(line):
            yield Claim(Status.SOLVED, is_final=True)
