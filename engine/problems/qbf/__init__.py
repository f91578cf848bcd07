"""Quantified Boolean formulas. A solution is the signed literals of the outermost existential block."""

from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.file_problem import FileProblem, prepare_plain_file
from engine.problems.files import get_suffix
from engine.protocol.enums import Status
from engine.protocol.events.race import Result

_TRUTH_VALUES = {Status.SAT: "1", Status.UNSAT: "0"}


class QbfProblem(FileProblem):
    kind = "qbf"


class QbfKind(ProblemKind):
    name = "qbf"
    formats = {"qdimacs": (".qdimacs", ".qcnf", ".cnf", ".dimacs"), "qcir": (".qcir",)}
    output_convention = "qbf"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        path = prepare_plain_file(path, get_suffix(path), options)
        return QbfProblem(path=path, format=format_name, has_objective=False, byte_count=path.stat().st_size)

    def format_result(self, result: Result) -> str:
        lines = [f"s cnf {_TRUTH_VALUES.get(result.status, '-1')}"]
        return "\n".join([*lines, *(f"V {literal} 0" for literal in result.solution or ())]) + "\n"
