"""The QDIMACS output format: `s cnf 1` for true, `0` for false and `-1` for unknown, then `V` lines."""

import re

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.solvers.external.parsers.base import Claim, GaveUp, Incumbent, Messages, parse_integers
from engine.solvers.external.parsers.competition import SatParser

_RESULT_LINE = re.compile(r"s (?:cnf|qcir) (-1|0|1)\b|r (SAT|UNSAT)\b")


class QbfParser(SatParser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._certificate: list[int] = []

    def parse_line(self, line: str) -> Messages:
        if match := _RESULT_LINE.match(line):
            value = match[1] or match[2]
            yield (
                GaveUp(line)
                if value == "-1"
                else Claim(Status.SAT if value in ("1", "SAT") else Status.UNSAT)
            )
        elif line.startswith("V "):
            self._certificate += filter(None, parse_integers(line[2:].split()) or ())
        else:
            yield from super().parse_line(line)

    def flush(self, is_complete: bool) -> Messages:
        yield from super().flush(is_complete)
        # On a plain formula, the certificate omits the variables that the solver has eliminated.
        if self._certificate and is_complete and not self.problem.is_checkable:
            yield Incumbent(self._certificate)
