"""The logs and solution files of cbc, glpsol, highs and scip, whose exit statuses say nothing."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import dropwhile, takewhile
from typing import Any, ClassVar

from engine.problems.base import InvalidSolution, Problem
from engine.protocol.enums import Status
from engine.protocol.values import Number, parse_number
from engine.solvers.external.parsers.base import (
    MAX_PATTERN_LENGTH,
    Bound,
    Claim,
    Failure,
    GaveUp,
    Incumbent,
    Messages,
    Objective,
    OutputParser,
)

_INFINITY = 1e20


class MipParser(OutputParser):
    """Subclasses give their log's patterns. Groups named `objective` and `bound` hold values."""

    is_exclusive = True
    BANNER: ClassVar[str]
    VALUE_PATTERNS: ClassVar[tuple[str, ...]]
    OPTIMAL: ClassVar[str]
    WITHIN_GAP: ClassVar[str] = "(?!)"
    """The search stopped at a gap that the user set, which may be too wide for `optimal`."""
    INFEASIBLE: ClassVar[str]
    RELAXATION_UNBOUNDED: ClassVar[str]
    """The model is then unbounded if it is feasible."""
    UNBOUNDED: ClassVar[str] = "(?!)"
    FAILURE: ClassVar[str]

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._model = problem.get_linear_model() if problem.solution_type is dict else None
        self._value_patterns = list(map(re.compile, self.VALUE_PATTERNS))
        self._status_pattern = re.compile(
            f"(?P<failure>{self.FAILURE})|(?P<within_gap>{self.WITHIN_GAP})|(?P<optimal>{self.OPTIMAL})"
            f"|(?P<relaxation>{self.RELAXATION_UNBOUNDED})|(?P<unsat>{self.INFEASIBLE})|(?P<unbounded>{self.UNBOUNDED})"
        )
        self._status: str | None = None
        self._objective: Number | None = None
        self._bound: Number | None = None
        self._last_point: dict[str, Any] = {}

    def parse_line(self, line: str) -> Messages:
        line = line[:MAX_PATTERN_LENGTH]
        if match := self._status_pattern.match(line):
            self._status = match.lastgroup
            if self._status == "failure":
                yield Failure(line.strip())
        for pattern in self._value_patterns:
            if match := pattern.match(line):
                yield from self._parse_values(match)

    def flush(self, is_complete: bool) -> Messages:
        """The status line precedes the final bounds and the solution, so the claim waits for the exit."""
        if not is_complete or self._status in (None, "failure"):
            return
        if self._status == "relaxation":
            yield Claim(Status.UNBOUNDED) if self._has_feasible_point() else GaveUp("infeasible or unbounded")
        elif self._status == "within_gap":
            yield Claim(Status.OPTIMAL) if self._is_gap_closed() else GaveUp("it stopped at its gap limit")
        else:
            yield Claim(Status(str(self._status)))

    def _convert_value(self, value: Number, line: str) -> Number:
        """Return the objective, in the instance's terms, that `value` on `line` stands for."""
        return value

    def _parse_values(self, match: re.Match[str]) -> Messages:
        for name, text in match.groupdict().items():
            if (value := parse_number(text)) is None or abs(value) >= _INFINITY:
                continue
            value = self._convert_value(value, match.string)
            if name == "bound":
                self._bound = value
                yield Bound(value)
            elif value != self._objective:
                self._objective = value
                yield Objective(value)

    def _make_incumbent(self, pairs: Iterable[Iterable[str]]) -> Messages:
        """`pairs` are names and values. A point that the solver does not call feasible is only noted."""
        self._last_point = {name: value for name, text in pairs if (value := parse_number(text))}
        if self._status not in ("unsat", "relaxation", "unbounded", "failure"):
            yield Incumbent(self._last_point, self._objective)

    def _is_gap_closed(self) -> bool:
        if self._objective is None or self._bound is None:
            return False
        magnitude = max(abs(self._objective), abs(self._bound))
        return abs(self._objective - self._bound) <= self.problem.get_gap_tolerance(magnitude)

    def _has_feasible_point(self) -> bool:
        """Try the solver's last point, and the one nearest to the origin."""
        if not (model := self._model):
            return False
        origin = dict(
            zip(model.column_names, model.column_lower.clip(0).clip(max=model.column_upper), strict=True)
        )
        for point in (self._last_point, origin):
            with suppress(InvalidSolution):
                return bool(self.problem.check_solution(point))
        return False


class CbcParser(MipParser):
    BANNER = "Welcome to the CBC MILP Solver"
    VALUE_PATTERNS = (
        r"Cbc00(?:04|12|16)I Integer solution of (?P<objective>\S+)",
        r"Cbc0010I .* (?P<objective>\S+) best solution, best possible (?P<bound>\S+)",
        r"(?:Objective value:|Optimal objective) +(?P<objective>\S+)",
        r"(?:Lower|Upper) bound: +(?P<bound>\S+)",
    )
    OPTIMAL = r"Result - Optimal solution found|Optimal objective \S+ - "
    WITHIN_GAP = r"Result - Optimal solution found \(within gap"
    INFEASIBLE = (
        r"Problem is infeasible|Pre-processing says infeasible|PrimalInfeasible objective"
        r"|Result - (?:Problem proven|Linear relaxation) infeasible"
    )
    RELAXATION_UNBOUNDED = (
        r"Problem is unbounded|Result - Linear relaxation unbounded|DualInfeasible objective"
    )
    FAILURE = r"There were \S+ errors on input|\*\* Current model not valid|Unable to open file|### ERROR"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._was_told_to_maximise = False

    def parse_line(self, line: str) -> Messages:
        if line.startswith("command line - "):
            self._was_told_to_maximise = bool(re.search(r" -?max(?:imize)? ", line))
        elif line.startswith("MAX found after OBJSENSE - Coin ignores") and not self._was_told_to_maximise:
            yield Failure("cbc ignores OBJSENSE MAX; put `max` after the instance in its command")
        # An LP solve before branch and bound ends with "Optimal objective" too.
        elif line.startswith(("Result - Stopped", "Result - User", "Result - Difficulties")):
            self._status = None
        yield from super().parse_line(line)

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """A status line, then the index, name, value and reduced cost of each column."""
        status, *rows = list(lines) or [""]
        if "no integer solution" not in status and status.startswith(("Optimal", "Stopped", "Unbounded")):
            fields = (row.removeprefix("**").split() for row in rows)
            yield from self._make_incumbent(row[1:3] for row in fields if len(row) > 2)

    def _convert_value(self, value: Number, line: str) -> Number:
        """Branch and bound logs the negated objective of a maximisation."""
        return -value if line.startswith("Cbc") and self.problem.sense == "maximise" else value


class GlpkParser(MipParser):
    BANNER = "GLPSOL"
    VALUE_PATTERNS = (
        r"\+ *\d+: (?:mip =|>>>>>) +(?:not found yet|(?P<objective>\S+)) [<>]= +(?P<bound>\S+)",
        r"Solution found by heuristic: (?P<objective>\S+)",
    )
    OPTIMAL = r"INTEGER OPTIMAL SOLUTION FOUND"
    WITHIN_GAP = r"RELATIVE MIP GAP TOLERANCE REACHED"
    INFEASIBLE = r"(?:PROBLEM|LP) HAS NO (?:PRIMAL |INTEGER )?FEASIBLE SOLUTION"
    RELAXATION_UNBOUNDED = (
        r"(?:PROBLEM|LP|LP RELAXATION) HAS (?:UNBOUNDED (?:PRIMAL )?|NO DUAL FEASIBLE )SOLUTION"
    )
    FAILURE = r"\S+:\d+: (?!warning)|.* processing error$|Unable to open|Invalid option"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._is_integer = False
        self._simplex_objective = ""

    def parse_line(self, line: str) -> Messages:
        self._is_integer |= line.startswith("GLPK Integer Optimizer")
        if match := re.match(r"\* *\d+: obj = +(\S+)", line):
            self._simplex_objective = match[1]
        elif not self._is_integer and re.match(r"OPTIMAL (?:LP )?SOLUTION FOUND", line):
            self._status = "optimal"
            yield from self._parse_number(self._simplex_objective)
        yield from super().parse_line(line)

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """The format of `--write`: `s TYPE ROWS COLUMNS STATUS ... OBJECTIVE`, and a `j` line per column."""
        rows = [fields for line in lines if (fields := line.split()) and fields[0] in ("s", "j")]
        if not rows or len(summary := rows[0]) < 6 or summary[4] not in ("o", "f"):
            return
        yield from self._parse_number(summary[-1])
        values = [
            row[3 if summary[1] == "bas" else 2] for row in rows[1:] if len(row) > 2 + (summary[1] == "bas")
        ]
        if self._model and len(values) == len(self._model.column_names):
            yield from self._make_incumbent(zip(self._model.column_names, values, strict=True))

    def _parse_number(self, text: str) -> Messages:
        return self._parse_values(match) if (match := re.match(r"(?P<objective>\S+)", text)) else ()

    def _convert_value(self, value: Number, line: str) -> Number:
        """GLPK gives an MPS file's objective constant the opposite sign to other solvers."""
        return value + 2 * self._model.offset if self._model and self.problem.format == "mps" else value


class HighsParser(MipParser):
    BANNER = "Running HiGHS"
    VALUE_PATTERNS = (
        r" [ A-Za-z] +\d\S* +\d\S* +\d\S* +[\d.]+% +(?P<bound>\S+) +(?P<objective>\S+)",
        r"  Primal bound +(?P<objective>\S+)",
        r"  Dual bound +(?P<bound>\S+)",
    )
    OPTIMAL = r"Model +status +: Optimal"
    WITHIN_GAP = r"  Status +Optimal"
    INFEASIBLE = r"(?:  Status|Model +status +:) +Infeasible"
    RELAXATION_UNBOUNDED = r"(?:  Status|Model +status +:) +Primal infeasible or unbounded"
    UNBOUNDED = r"(?:  Status|Model +status +:) +Unbounded"
    FAILURE = r"ERROR: |Error loading file"

    def parse_line(self, line: str) -> Messages:
        # After any other status of an LP, this value belongs to no feasible point.
        if self._status == "optimal" and (match := re.match(r"Objective value +: +(?P<objective>\S+)", line)):
            yield from self._parse_values(match)
        yield from super().parse_line(line)

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """The lines `Feasible`, `Objective X` and `# Columns N` precede the names and values."""
        section = list(dropwhile(lambda line: line != "# Primal solution values", lines))
        if section[1:2] == ["Feasible"]:
            rows = takewhile(lambda line: not line.startswith("# Rows"), section[4:])
            yield from self._make_incumbent(fields for row in rows if len(fields := row.rsplit(None, 1)) == 2)


class ScipParser(MipParser):
    BANNER = "SCIP version"
    VALUE_PATTERNS = (
        r".*\| *(?P<bound>[-\d.e+]+) *\| *(?P<objective>[-\d.e+]+)\*? *\| *(?:[\d.]+%|Inf|Large) *(?:\||$)",
        r"Primal Bound +: (?P<objective>\S+)",
        r"Dual Bound +: (?P<bound>\S+)",
    )
    OPTIMAL = r"SCIP Status +: .*\[optimal solution found\]"
    WITHIN_GAP = r"SCIP Status +: .*\[gap limit reached\]"
    INFEASIBLE = r"SCIP Status +: .*\[infeasible\]"
    RELAXATION_UNBOUNDED = r"SCIP Status +: .*\[infeasible or unbounded\]"
    UNBOUNDED = r"SCIP Status +: .*\[unbounded\]"
    FAILURE = r"\[reader_\w+\.c:\d+\] ERROR|error reading file|file <.*> not found"

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._rows: list[list[str]] | None = None

    def parse_line(self, line: str) -> Messages:
        """A solution is `objective value:`, then names and values up to an empty line."""
        if line.startswith("objective value:"):
            self._rows = []
        elif self._rows is None:
            yield from super().parse_line(line)
        elif len(fields := line.split()) > 1:
            self._rows.append(fields[:2])
        else:
            rows, self._rows = self._rows, None
            yield from self._make_incumbent(rows)

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        return super().parse_solution_file([*lines, ""])


class MipBannerParser(OutputParser):
    """For a wrapper script: the banner of the program that it runs selects the parser."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._parser: MipParser | None = None

    def parse_line(self, line: str) -> Messages:
        if self._parser:
            return self._parser.parse_line(line)
        for parser_type in (CbcParser, GlpkParser, HighsParser, ScipParser):
            if line.startswith(parser_type.BANNER):
                self._parser, self.is_exclusive = parser_type(self.problem), True
        return ()

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        return self._parser.parse_solution_file(lines) if self._parser else ()

    def flush(self, is_complete: bool) -> Messages:
        return self._parser.flush(is_complete) if self._parser else ()
