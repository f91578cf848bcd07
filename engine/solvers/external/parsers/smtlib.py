"""SMT-LIB 2 responses. A solver answers by responding to every check-sat command of the script."""

import re

from engine.problems.base import Problem
from engine.protocol.enums import Status
from engine.solvers.external.parsers.base import (
    MAX_PATTERN_LENGTH,
    Claim,
    Failure,
    GaveUp,
    Incumbent,
    Messages,
    OutputParser,
)

_MAX_TRANSCRIPT_LENGTH = 2**24
_ERROR = re.compile(r"\(error\b|\[error\]")
_QUERY_ERROR = re.compile(
    r"(?:model|core|proof|assignment|assumptions)s? "
    r"(?:generation |construction )?(?:is )?not (?:available|enabled)"
    r"|cannot get|can't get|context is (?:un)?satisfiable",
    re.IGNORECASE,
)
"""A failed get-model or the like, which leaves the assertions as they are."""


class SmtLibParser(OutputParser):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._expected_count = problem.query_count
        self._answers: list[str] = []
        self._transcript: list[str] = []
        self._transcript_length = self._flushed_line_count = 0

    @property
    def _is_finished(self) -> bool:
        return len(self._answers) >= (self._expected_count or 1)

    def parse_line(self, line: str) -> Messages:
        if self._transcript_length < _MAX_TRANSCRIPT_LENGTH:
            self._transcript.append(line)
            self._transcript_length += len(line) + 1
        response = line[:MAX_PATTERN_LENGTH].strip()
        # cvc5's library appends the reason.
        response = "unknown" if response.startswith("unknown (") else response
        if response in ("sat", "unsat", "unknown", "timeout"):
            self._answers.append(response)
            yield from self._make_claim()
        # z3 skips a command that it cannot parse, so its answer would be to another problem.
        elif _ERROR.match(response) and not self._is_finished and not _QUERY_ERROR.search(response):
            yield Failure(response)

    def flush(self, is_complete: bool) -> Messages:
        if is_complete and self._answers and not self._is_finished:
            yield GaveUp(f"it answered {len(self._answers)} of {self._expected_count} check-sat commands")
        if self._is_finished and 1 < len(self._transcript) != self._flushed_line_count:
            self._flushed_line_count = len(self._transcript)
            yield Incumbent("\n".join(self._transcript).strip())

    def _make_claim(self) -> Messages:
        if len(self._answers) > (self._expected_count or len(self._answers)):
            yield Failure(f"it printed more answers than the {self._expected_count} check-sat commands")
        elif not (distinct := set(self._answers)) <= {"sat", "unsat"}:
            yield GaveUp(min(distinct - {"sat", "unsat"}))
        elif self._is_finished and len(distinct) == 1:
            yield Claim(Status(self._answers[0]))
        elif self._is_finished:
            yield Claim(Status.SOLVED, signature=" ".join(self._answers))
