"""UAI result files, and `v` lines that hold one value per variable."""

from collections.abc import Iterable

from engine.problems.base import Problem
from engine.solvers.external.parsers.base import Incumbent, Messages, parse_integers
from engine.solvers.external.parsers.competition import CompetitionParser

_SECTION_HEADERS = ("MPE", "MAP", "-BEGIN-")


class UaiParser(CompetitionParser):
    """A section has an optional sample count of 1, the variable count and the values. It proves nothing."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._section: list[int] | None = None

    def parse_line(self, line: str) -> Messages:
        if line.strip() in _SECTION_HEADERS:
            self._section = []
        elif line.startswith("v "):
            if (values := parse_integers(line[2:].split())) is not None:
                yield Incumbent(values)
        elif self._section is not None and (integers := parse_integers(line.split())) is not None:
            yield from self._extend_section(self._section, integers)
        else:
            self._section = None
            yield from super().parse_line(line)

    def parse_solution_file(self, lines: Iterable[str]) -> Messages:
        """Outside a section, a line of numbers is a solution, with or without the variable count."""
        count = self.problem.solution_length
        for line in lines:
            if self._section is None and (values := parse_integers(line.split())):
                yield Incumbent(values[1:] if values[0] == count == len(values) - 1 else values)
            else:
                yield from self.parse_line(line)

    def _extend_section(self, section: list[int], integers: list[int]) -> Messages:
        section += integers
        count = self.problem.solution_length or 0
        if len(section) > count and section[: len(section) - count] in ([count], [1, count]):
            self._section = []
            yield Incumbent(section[len(section) - count :])
        elif len(section) > count + 1:
            self._section = None
