"""The log of toulbar2, with `-s` for its solutions."""

import re

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.protocol.values import Number
from engine.solvers.external.parsers.base import (
    Claim,
    GaveUp,
    Incumbent,
    Messages,
    OutputParser,
    parse_integers,
    parse_objective,
)

_COST_LINE = re.compile(r"(New solution|Optimum): (\S+)(?: energy: (\S+))?")
# "No solution found in" follows a limited search, and proves nothing.
_INFEASIBLE_LINE = re.compile(r"No solution (?:in |found by initial propagation)")
_GIVE_UP_LINE = re.compile(r"No solution found in |Primal bound: |Time limit expired")
_CLAUSAL_FORMATS = ("cnf", "wcnf")
_RENUMBERED_FORMATS = ("opb",)
"""toulbar2 numbers their variables in order of appearance, so its values cannot be attributed."""


class Toulbar2Parser(OutputParser):
    """The objective is the energy where one is printed, since the cost is then in internal units."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._objective: Number | None = None
        self._expects_values = False

    def parse_line(self, line: str) -> Messages:
        expects_values, self._expects_values = self._expects_values, False
        if match := _COST_LINE.match(line):
            for objective in parse_objective(match[3] or match[2]):
                self._objective = objective.value
                yield objective
            if match[1] == "New solution":
                self._expects_values = self.problem.format not in _RENUMBERED_FORMATS
            elif self.problem.has_objective is False:
                yield Claim(Status.UNSAT if self._objective else Status.SAT)
            else:
                yield Claim(Status.OPTIMAL)
        elif expects_values and (values := parse_integers(line.split())) is not None:
            if self.problem.format in _CLAUSAL_FORMATS:
                values = [variable if value else -variable for variable, value in enumerate(values, 1)]
            yield Incumbent(values, self._objective)
        elif _INFEASIBLE_LINE.match(line):
            yield Claim(Status.UNSAT)
        elif _GIVE_UP_LINE.match(line):
            yield GaveUp(line)
