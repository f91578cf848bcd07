"""The output of clasp and clingo on an answer set program."""

import re

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.solvers.external.parsers.base import (
    Claim,
    Failure,
    GaveUp,
    Incumbent,
    Messages,
    OutputParser,
    parse_objective,
)

_ATOM = re.compile(r'(?:[^\s"]|"(?:\\.|[^"\\])*")+')
# SATISFIABLE also ends an optimisation whose optimum is not proved.
_STATUSES = {"SATISFIABLE": Status.SAT, "UNSATISFIABLE": Status.UNSAT, "OPTIMUM FOUND": Status.OPTIMAL}


class AspParser(OutputParser):
    """With several priority levels, the objective is the cost at the highest one."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._expects_atoms = False
        self._atoms: list[str] | None = None

    def parse_line(self, line: str) -> Messages:
        if self._expects_atoms:
            self._expects_atoms, self._atoms = False, _ATOM.findall(line)
            yield Incumbent(self._atoms)
        elif line.startswith("Answer: "):
            self._expects_atoms = True
        elif line.startswith("Optimization: "):
            for objective in parse_objective(line.split(" ")[1]):
                yield objective if self._atoms is None else Incumbent(self._atoms, objective.value)
            self._atoms = None
        elif status := _STATUSES.get(line):
            yield Claim(status)
        elif line == "UNKNOWN":
            yield GaveUp(line)
        elif line.startswith("*** ERROR"):
            yield Failure(line)
