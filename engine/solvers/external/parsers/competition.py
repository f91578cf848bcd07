"""The `s`, `o` and `v` lines of the SAT, MaxSAT and pseudo-Boolean competitions."""

import re
from collections.abc import Iterable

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

EXIT_STATUSES = {10: Status.SAT, 20: Status.UNSAT, 30: Status.OPTIMAL}
_STATUSES = {
    "SAT": Status.SAT,
    "SATISFIABLE": Status.SAT,
    "UNSAT": Status.UNSAT,
    "UNSATISFIABLE": Status.UNSAT,
    "OPTIMUM FOUND": Status.OPTIMAL,
}
_GIVE_UP_LINE = re.compile(
    r"(?:s )?=*(?:unknown|indet(?:erminate)?|unsupported|time ?out|mem ?out|interrupted)=*", re.IGNORECASE
)
_MAX_STATUS_LENGTH = 40
_MAX_EXTRA_TOKENS = 2**20
_PB_LITERAL_PREFIX = re.compile(r"(?<!\S)([-~]?)x(?=[0-9])")


class CompetitionParser(OutputParser):
    """Consecutive `v` lines hold one solution: integers with an optional closing 0, or a 0/1 string."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._tokens: list[str] | None = None
        """Of the open block of `v` lines."""
        self._line_count = self._flushed_line_count = 0
        self._required_length = problem.solution_length
        self._requires_terminator = False
        self._objective: Number | None = None
        self._unpaired: list[int] | None = None
        """A solution that came before its `o` line."""
        self._prints_solution_first = False

    def parse_line(self, line: str) -> Messages:
        if line[:2] in ("v ", "v\t", "v"):
            yield from self._append_tokens(self._split_values(line[2:]))
        elif line[:2] in ("o ", "o\t"):
            yield from self._close_block()
            yield from self._parse_objective_line(line)
        elif len(line) < _MAX_STATUS_LENGTH:
            if status := _STATUSES.get(" ".join(line.removeprefix("s ").split())):
                yield from self.flush(is_complete=True)
                yield from self._make_claim(status)
            elif _GIVE_UP_LINE.fullmatch(line.rstrip()):
                yield GaveUp(line.rstrip())

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """MiniSat's result file has its literals without the `v`."""
        for line in lines:
            yield from self.parse_line("v " + line if line.lstrip("- ")[:1].isdigit() else line)

    def flush(self, is_complete: bool) -> Messages:
        """A block without a closing 0 may still grow, so it stays open."""
        if not self._tokens or self._line_count == self._flushed_line_count:
            return
        solution = self._decode_tokens(self._tokens)
        is_short = len(solution or ()) < (self._required_length or 0)
        if solution is not None and (is_complete or not (is_short or self._requires_terminator)):
            self._flushed_line_count = self._line_count
            yield self._make_incumbent(solution)

    def _split_values(self, text: str) -> list[str]:
        return text.split()

    def _make_claim(self, status: Status) -> Messages:
        yield Claim(status)

    def _parse_objective_line(self, line: str) -> Messages:
        for objective in parse_objective(next(iter(line[2:100].split()), None)):
            self._prints_solution_first |= self._objective is None and self._unpaired is not None
            self._objective = objective.value
            yield objective
            if self._unpaired is not None:
                yield Incumbent(self._unpaired, objective.value)
                self._unpaired = None

    def _append_tokens(self, tokens: list[str]) -> Messages:
        if self._tokens is None:
            self._tokens, self._line_count, self._flushed_line_count = [], 0, 0
        if len(self._tokens) > (self.problem.solution_length or 0) + _MAX_EXTRA_TOKENS:
            return
        self._tokens += tokens
        self._line_count += 1
        if bits := self._join_bits(self._tokens):
            if len(bits) >= (self.problem.solution_length or len(bits) + 1):
                yield from self._close_block()
        elif tokens[-1:] == ["0"]:
            self._requires_terminator = True
            yield from self._close_block()

    def _close_block(self) -> Messages:
        tokens, self._tokens = self._tokens, None
        if tokens is not None and (solution := self._decode_tokens(tokens)) is not None:
            if self._line_count > 1 and not self.problem.solution_length:
                self._required_length = len(solution)
            if self._line_count != self._flushed_line_count:
                yield self._make_incumbent(solution)

    def _make_incumbent(self, solution: list[int]) -> Incumbent:
        if self._objective is None or self._prints_solution_first:
            self._unpaired = solution
            return Incumbent(solution)
        return Incumbent(solution, self._objective)

    def _join_bits(self, tokens: list[str]) -> str:
        """Return the 0/1 string in `tokens`, or "" if they are literals."""
        is_bits = bool(tokens) and not any(token.strip("01") for token in tokens)
        return "".join(tokens) if is_bits and self._can_be_bits(tokens) else ""

    def _can_be_bits(self, tokens: list[str]) -> bool:
        return len(tokens[0]) > 1 and len(tokens) == self._line_count and tokens[-1] != "0"

    def _decode_tokens(self, tokens: list[str]) -> list[int] | None:
        if bits := self._join_bits(tokens)[: self.problem.solution_length]:
            return [variable if bit == "1" else -variable for variable, bit in enumerate(bits, 1)]
        integers = parse_integers(tokens)
        return integers[:-1] if integers and integers[-1] == 0 else integers


class SatParser(CompetitionParser):
    """A MaxSAT solver on a plain formula prints the number of clauses that it leaves unsatisfied."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._status: Status | None = None

    def _can_be_bits(self, tokens: list[str]) -> bool:
        return self._objective is not None and sum(map(len, tokens)) == self.problem.solution_length

    def _parse_objective_line(self, line: str) -> Messages:
        for objective in parse_objective(next(iter(line[2:100].split()), None)):
            self._objective = objective.value
            if self._status:
                yield from self._make_claim(self._status)

    def _make_incumbent(self, solution: list[int]) -> Incumbent:
        return Incumbent(solution)

    def _make_claim(self, status: Status) -> Messages:
        self._status = status
        if status is Status.UNSAT or (status is Status.SAT and not self._objective):
            yield Claim(status)
        elif status is Status.SAT:
            yield GaveUp(f"its best assignment leaves a cost of {self._objective}")
        elif self._objective is None:
            yield Claim(Status.OPTIMAL)
        else:
            yield Claim(Status.UNSAT if self._objective > 0 else Status.SAT)


class MaxSatParser(CompetitionParser):
    """Since 2020 a solution is a 0/1 string, which may be split by spaces or over lines."""

    def _can_be_bits(self, tokens: list[str]) -> bool:
        if (variable_count := self.problem.solution_length) is None:
            return super()._can_be_bits(tokens)
        # Too long, or with a leading zero, for a literal.
        has_string = any(len(token) > len(str(variable_count)) or token[0] == "0" for token in tokens[:-1])
        return (
            has_string or len(tokens[0]) > len(str(variable_count)) or len("".join(tokens)) == variable_count
        )


class PseudoBooleanParser(CompetitionParser):
    """Literals are `x1` and `-x2`, with no closing 0."""

    def _split_values(self, text: str) -> list[str]:
        return _PB_LITERAL_PREFIX.sub(lambda match: "-" * bool(match[1]), text).split()

    def _can_be_bits(self, tokens: list[str]) -> bool:
        return False
