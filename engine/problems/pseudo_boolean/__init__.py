"""Pseudo-Boolean problems in the OPB and WBO formats. A solution is signed literals."""

import re
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.problems.file_problem import FileProblem, map_file, prepare_plain_file
from engine.problems.files import get_suffix
from engine.protocol.events.race import Result

_OBJECTIVE = re.compile(rb"^[ \t]*(min|max|soft)[ \t]*:", re.MULTILINE)


class PseudoBooleanProblem(FileProblem):
    kind = "pseudo-boolean"


class PseudoBooleanKind(ProblemKind):
    name = "pseudo-boolean"
    formats = {"opb": (".opb",), "wbo": (".wbo",)}
    output_convention = "pseudo-boolean"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        path = prepare_plain_file(path, get_suffix(path), options)
        with map_file(path) as content:
            keyword = match[1] if (match := _OBJECTIVE.search(content)) else None
        return PseudoBooleanProblem(
            path=path,
            format=format_name,
            has_objective=keyword is not None,
            sense="maximise" if keyword == b"max" else "minimise",
            byte_count=path.stat().st_size,
        )

    def format_result(self, result: Result) -> str:
        if not isinstance(result.solution, list):
            return format_competition_lines(result, None)
        literals = (f"x{literal}" if literal > 0 else f"-x{-literal}" for literal in result.solution)
        return format_competition_lines(result, literals)
