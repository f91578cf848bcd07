"""DIMACS dialects with XOR or cardinality constraints, or assumptions. They reach solvers unchanged."""

from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.problems.file_problem import FileProblem, prepare_plain_file
from engine.problems.files import get_suffix
from engine.protocol.events.race import Result


class ExtendedDimacsProblem(FileProblem):
    kind = "extended-dimacs"


class ExtendedDimacsKind(ProblemKind):
    name = "extended-dimacs"
    formats = {
        "xcnf": (".xcnf", ".cnf", ".dimacs"),
        "knf": (".knf", ".cnf", ".dimacs"),
        "cnf+": (".cnf+", ".cnfp", ".cnf", ".dimacs"),
        "icnf": (".icnf", ".cnf", ".dimacs"),
    }
    output_convention = "sat"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        path = prepare_plain_file(path, get_suffix(path), options)
        return ExtendedDimacsProblem(
            path=path, format=format_name, has_objective=False, byte_count=path.stat().st_size
        )

    def format_result(self, result: Result) -> str:
        return format_competition_lines(result, None if result.solution is None else [*result.solution, 0])
