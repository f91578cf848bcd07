"""The FlatZinc output format, which MiniZinc shares: assignments, separator lines and status lines."""

import re
from contextlib import suppress
from typing import Any

import msgspec

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.protocol.values import parse_number
from engine.solvers.external.parsers.base import Claim, Failure, GaveUp, Incumbent, Messages, OutputParser

_MAX_BLOCK_LENGTH = 2**26
_ASSIGNMENT = re.compile(r"^(\w+) *=\s*([^;]*);", re.MULTILINE)
_STATUS_LINES: dict[str, Claim | GaveUp] = {
    "=====UNSATISFIABLE=====": Claim(Status.UNSAT),
    "=====UNBOUNDED=====": Claim(Status.UNBOUNDED),
    "=====UNSATorUNBOUNDED=====": GaveUp("unsatisfiable or unbounded"),
    "=====UNKNOWN=====": GaveUp("=====UNKNOWN====="),
}


class MiniZincParser(OutputParser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._block: list[str] = []
        self._block_length = 0
        self._has_objective = bool(problem.has_objective)

    def parse_line(self, line: str) -> Messages:
        marker = line.rstrip()
        if marker == "----------":
            values, self._block, self._block_length = _parse_assignments("\n".join(self._block)), [], 0
            objective = values.pop("_objective", values.get(self.problem.objective_variable))
            objective = parse_number(objective) if isinstance(objective, int | float) else None
            self._has_objective |= objective is not None
            yield Incumbent(values, objective)
            yield Claim(Status.SAT)
        elif marker == "==========":
            # The search is complete, which for a satisfaction problem means that all solutions are out.
            yield Claim(Status.OPTIMAL if self._has_objective else Status.SAT)
        elif marker in _STATUS_LINES:
            yield _STATUS_LINES[marker]
        elif marker == "=====ERROR=====" or marker.startswith("Error:"):
            yield Failure(marker)
        elif self._block_length < _MAX_BLOCK_LENGTH:
            self._block.append(line)
            self._block_length += len(line) + 1


def _parse_assignments(text: str) -> dict[str, Any]:
    """A value that is not also JSON, such as a set or a matrix, stays in MiniZinc's syntax."""
    if (start := text.find("{\n")) >= 0:
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text[start:], type=dict[str, Any])
    values: dict[str, Any] = {}
    for name, value in _ASSIGNMENT.findall(text):
        values[name] = value
        if not value.startswith(('"', "{")):
            with suppress(msgspec.DecodeError, RecursionError):
                values[name] = msgspec.json.decode(value)
    return values
