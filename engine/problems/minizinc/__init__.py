"""MiniZinc models and data, and FlatZinc. A solution maps variable names to values."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions, find_number_after
from engine.problems.file_problem import FileProblem, map_file, prepare_plain_file
from engine.problems.files import get_suffix
from engine.protocol.enums import Status
from engine.protocol.events.race import Result
from engine.protocol.values import Number, format_number

_TOKEN = re.compile(
    rb'%[^\n]*|/\*.*?\*/|\binclude\s*"(?P<include>[^"]*)"|"(?:\\.|[^"\\])*"'
    rb"|\b(?P<goal>satisfy|minimize|maximize)\b\s*(?:(?P<variable>\w+)\s*;)?",
    re.DOTALL,
)
_STATUS_LINES = {
    Status.UNSAT: "=====UNSATISFIABLE=====",
    Status.UNBOUNDED: "=====UNBOUNDED=====",
    Status.OPTIMAL: "----------\n==========",
}


@dataclass(kw_only=True)
class MiniZincProblem(FileProblem):
    kind = "minizinc"
    solution_type = dict

    objective_variable: str = ""


class MiniZincKind(ProblemKind):
    name = "minizinc"
    formats = {"mzn": (".mzn",), "dzn": (".dzn",), "fzn": (".fzn",)}
    output_convention = "minizinc"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        """The solve item may be in the file, in a model that a command names, or in an include."""
        path = prepare_plain_file(path, get_suffix(path), options)
        problem = MiniZincProblem(path=path, format=format_name, byte_count=path.stat().st_size)
        sources = [
            path,
            *(Path(argument) for argument in options.solver_arguments if argument.endswith(".mzn")),
        ]
        for source in sources:
            if source.is_file() and problem.has_objective is None:
                _read_solve_item(source, problem, sources)
        return problem

    def format_result(self, result: Result) -> str:
        values = result.solution if isinstance(result.solution, dict) else {}
        lines = [
            f"{name} = {value if isinstance(value, str) else json.dumps(value)};"
            for name, value in values.items()
        ]
        if result.objective is not None:
            lines.append(f"_objective = {format_number(result.objective)};")
        return "\n".join([*lines, _STATUS_LINES.get(result.status, "----------")]) + "\n"

    def read_saved_objective(self, solution_path: Path, instance: str) -> Number | None:
        return find_number_after("_objective = ", solution_path)


def _read_solve_item(source: Path, problem: MiniZincProblem, sources: list[Path]) -> None:
    """Set the goal of `problem` if `source` has one, and append its includes to `sources`."""
    with map_file(source) as content:
        tokens = [match.groupdict() for match in _TOKEN.finditer(content) if match.lastgroup]
    for token in tokens:
        if token["goal"]:
            problem.has_objective = token["goal"] != b"satisfy"
            problem.sense = "maximise" if token["goal"] == b"maximize" else "minimise"
            problem.objective_variable = (token["variable"] or b"").decode()
        elif (
            included := (source.parent / token["include"].decode(errors="replace")).resolve()
        ) not in sources:
            sources.append(included)
