"""Files of no known format. They reach the solvers unchanged, and no answer can be checked."""

from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.problems.file_problem import FileProblem, get_readable_size
from engine.protocol.events.race import Result


class GenericProblem(FileProblem):
    kind = "file"


class GenericKind(ProblemKind):
    name = "file"
    formats = {}

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        return GenericProblem(path=path, format=format_name, byte_count=get_readable_size(path))

    def format_result(self, result: Result) -> str:
        return format_competition_lines(result, result.solution)
