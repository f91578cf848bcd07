"""Feeds an external solver's output to its parsers, and folds their messages into messages for the race."""

import re
from collections.abc import Iterable

from engine.problems.base import Problem
from engine.problems.registry import get_kind_of_format, is_known_format
from engine.protocol.enums import EndReason, Status
from engine.protocol.portfolio import SolverCommand
from engine.protocol.values import Number, Sense, get_sign
from engine.runtime.processes import describe_exit
from engine.solvers.base import SolverMessage
from engine.solvers.external.parsers import PARSERS
from engine.solvers.external.parsers.base import (
    Bound,
    Claim,
    Failure,
    GaveUp,
    Incumbent,
    Message,
    Objective,
    OutputParser,
    Progress,
)
from engine.solvers.external.parsers.competition import EXIT_STATUSES, CompetitionParser
from engine.solvers.external.parsers.custom import JsonLinesParser, PatternParser
from engine.solvers.external.presets import PRESETS

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_BASE_LINE_LIMIT, _BYTES_PER_VALUE = 2**24, 12
_MAX_DETAIL_LENGTH = 200
_NEGATIVE_STATUSES = (Status.UNSAT, Status.UNBOUNDED)


class OutputReader:
    """Its memory is bounded by the size of a solution, however much output there is."""

    def __init__(self, command: SolverCommand, problem: Problem, goal: Sense = "minimise") -> None:
        self._command, self._problem, self._sign = command, problem, get_sign(problem.sense or goal)
        preset = PRESETS[command.preset]
        self._parsers = _create_parsers(command, problem)
        self._patterns = PatternParser(
            problem, command.progress or preset.progress, command.objective, command.success
        )
        self._has_cutoff = any(re.fullmatch(preset.cutoff_option, argument) for argument in command.arguments)
        self._has_cutoff |= command.uses_placeholder("objective")
        self._line_limit = _BASE_LINE_LIMIT + _BYTES_PER_VALUE * (problem.solution_length or 0)
        self._partial_line = bytearray()
        self._last_line = ""
        self._progress = SolverMessage()
        self._incumbents: list[Incumbent] = []
        self._has_solution = self._is_interrupted = False
        self._outcome: Claim | GaveUp | Failure | None = None
        self.last_objective: Number | None = None

    @property
    def has_claim(self) -> bool:
        return isinstance(self._outcome, Claim) and not self._is_merely_feasible(self._outcome)

    @property
    def has_complete_answer(self) -> bool:
        """Whether nothing that the solver may still print belongs to its answer."""
        if not (isinstance(claim := self._outcome, Claim) and self.has_claim):
            return False
        is_script = self._problem.query_count is not None
        return claim.is_final or (
            not is_script and (claim.status in _NEGATIVE_STATUSES or self._has_solution)
        )

    def feed(self, chunk: bytes) -> None:
        complete, newline, rest = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n").rpartition(b"\n")
        if newline:
            text = (self._partial_line + complete).decode(errors="replace")
            self._partial_line.clear()
            for line in _ESCAPE_SEQUENCE.sub("", text).split("\n"):
                self._parse_line(line)
        self._partial_line += rest[: self._line_limit - len(self._partial_line)]

    def flush(self) -> None:
        """Call when the output pauses."""
        for parser in self._parsers:
            self._apply_all(parser.flush(is_complete=False))

    def mark_interrupted(self) -> None:
        """A solver may mistake a stop request for the end of its search, so later proofs are void."""
        self._is_interrupted = True

    def take_messages(self) -> list[SolverMessage]:
        messages = [
            SolverMessage(solution=item.solution, objective=item.objective) for item in self._incumbents
        ]
        if self._progress != SolverMessage():
            messages.append(self._progress)
        self._incumbents, self._progress = [], SolverMessage()
        return messages

    def finish(self, exit_code: int | None, solution_file: str = "") -> list[SolverMessage]:
        """Return the last messages. `exit_code` is negative for a signal, and None if it still runs."""
        is_complete = (exit_code or 0) >= 0 or self.has_claim
        if self._partial_line and is_complete:
            self.feed(b"\n")
        for parser in self._parsers:
            if solution_file and is_complete:
                self._apply_all(parser.parse_solution_file(solution_file.splitlines()))
            self._apply_all(parser.flush(is_complete))
        if exit_code is not None and not self._is_interrupted and (claim := self._infer_claim(exit_code)):
            self._apply(claim)
        return [*self.take_messages(), self._make_final_message(exit_code or 0)]

    def _make_final_message(self, exit_code: int) -> SolverMessage:
        match self._outcome:
            case Claim(status, _, signature):
                return SolverMessage(status=status, signature=signature, ended=EndReason.GAVE_UP)
            case Failure(detail):
                return SolverMessage(ended=EndReason.CRASHED, detail=detail[:_MAX_DETAIL_LENGTH])
            case GaveUp(detail):
                return SolverMessage(ended=EndReason.GAVE_UP, detail=detail[:_MAX_DETAIL_LENGTH])
        if exit_code and not self._is_interrupted:
            quotation = f": {self._last_line}" if self._last_line and exit_code > 0 else ""
            return SolverMessage(ended=EndReason.CRASHED, detail=describe_exit(exit_code) + quotation)
        return SolverMessage(ended=EndReason.GAVE_UP)

    def _infer_claim(self, exit_code: int) -> Claim | None:
        """Infer a claim from `exit_code` only if the solver printed no status."""
        command = self._command
        if self._outcome:
            return None
        if command.success_codes is not None:
            return Claim(Status.SOLVED) if exit_code in command.success_codes else None
        if exit_code:
            follows_competition = any(isinstance(parser, CompetitionParser) for parser in self._parsers)
            status = EXIT_STATUSES.get(exit_code) if follows_competition else None
            return Claim(status) if status else None
        is_plain_script = command.preset == "none" and not command.success and self.last_objective is None
        return Claim(Status.SOLVED) if is_plain_script and not is_known_format(self._problem.format) else None

    def _is_merely_feasible(self, claim: Claim) -> bool:
        has_objective = self._problem.has_objective
        is_optimisation = self.last_objective is not None if has_objective is None else has_objective
        return claim.status is Status.SAT and is_optimisation

    def _parse_line(self, line: str) -> None:
        self._last_line = line[:_MAX_DETAIL_LENGTH].strip() or self._last_line
        for parser in self._parsers:
            self._apply_all(parser.parse_line(line))
            if parser.is_exclusive:
                self._parsers = [parser]
                break
        self._apply_all(self._patterns.parse_line(line))

    def _apply_all(self, messages: Iterable[Message]) -> None:
        for message in messages:
            self._apply(message)

    def _apply(self, message: Message) -> None:
        match message:
            case Progress(value, state):
                self._progress.value = self._progress.value if value is None else value
                self._progress.state = dict(state) or self._progress.state
            case Objective(value):
                self._has_solution &= value == self.last_objective
                self.last_objective = self._progress.objective = value
            case Bound(value):
                self._progress.bound = value
            case Incumbent():
                self._add_incumbent(message)
            case _ if not isinstance(self._outcome, Failure):
                self._set_outcome(message)

    def _add_incumbent(self, incumbent: Incumbent) -> None:
        """An unsent solution is dropped if the solver says that the new one is at least as good."""
        self._has_solution = True
        if incumbent.objective is not None:
            self.last_objective, self._progress.objective = incumbent.objective, None
        if self._incumbents:
            previous = self._incumbents[-1].objective
            if previous is None or incumbent.objective is None:
                is_superseded = not self._problem.is_checkable
            else:
                is_superseded = self._sign * incumbent.objective <= self._sign * previous
            if is_superseded:
                self._incumbents.pop()
        self._incumbents.append(incumbent)

    def _set_outcome(self, outcome: Claim | GaveUp | Failure) -> None:
        previous = self._outcome
        if self._is_interrupted and (
            self.has_claim or not isinstance(outcome, Claim) or outcome.status is not Status.SAT
        ):
            return
        if isinstance(outcome, Claim) and outcome.status is Status.UNSAT:
            if self._has_cutoff:
                outcome = GaveUp("it found no solution within its cutoff")
            elif isinstance(previous, Claim) and previous.status is Status.SAT:
                outcome = GaveUp("it printed both satisfiable and unsatisfiable")
        self._outcome = outcome


def _create_parsers(command: SolverCommand, problem: Problem) -> list[OutputParser]:
    """A solver without a preset may also use competition lines and JSON lines, whatever the format."""
    preset = PRESETS[command.preset]
    if preset.parser:
        return [PARSERS[preset.parser](problem)]
    is_known = is_known_format(problem.format)
    parser_type = PARSERS[
        get_kind_of_format(problem.format).output_convention if is_known else preset.fallback_parser
    ]
    parsers = [parser_type(problem), JsonLinesParser(problem)]
    return parsers if issubclass(parser_type, CompetitionParser) else [*parsers, CompetitionParser(problem)]
