"""Linear and mixed-integer programs. A solution maps variable names to their nonzero values."""

import re
from collections.abc import Sequence
from pathlib import Path

from engine.problems.base import OtherFormat, Problem, ProblemKind, ReadOptions, find_number_after
from engine.problems.file_problem import map_file, prepare_plain_file
from engine.protocol.enums import Status
from engine.protocol.events.race import Result
from engine.protocol.values import Number, format_number

_LP_SECTION = re.compile(
    rb"^[ \t]*(?:(?:min|max)(?:imi[sz]e|imum)?|subject to|such that|s\.t\.|st)"
    rb"(?:[ \t\r]*$|[ \t]+[^(:\s]|:[^-])",
    re.IGNORECASE | re.MULTILINE,
)
_ASP_STATEMENT = re.compile(rb"[\w)}\]]\.[ \t\r]*(?:%.*)?$", re.MULTILINE)


class MipKind(ProblemKind):
    name = "mip"
    formats = {"mps": (".mps",), "lp": (".lp",)}
    output_convention = "mip"
    generators = ("knapsack", "facilities")
    reads_with_native_code = True

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        from engine.problems.mip.reader import read_mip

        plain_path = prepare_plain_file(path, f".{format_name}", options)
        if format_name == "lp":
            with map_file(plain_path) as content:
                is_asp = not _LP_SECTION.search(content) and bool(_ASP_STATEMENT.search(content))
            if is_asp:
                raise OtherFormat("asp")
        return read_mip(path, plain_path, format_name, options)

    def generate(self, family: str, sizes: Sequence[int], seed: int) -> Problem:
        from engine.problems.mip.generators import GENERATORS

        return GENERATORS[family](sizes[0], sizes[1], seed)

    def format_result(self, result: Result) -> str:
        """MIPLIB's solution format."""
        lines = ["=infeas="] if result.status is Status.UNSAT else []
        if result.objective is not None:
            lines.append(f"=obj= {format_number(result.objective)}")
        if isinstance(result.solution, dict):
            lines += [f"{name} {value!r}" for name, value in result.solution.items()]
        return "\n".join(lines or [f"# {result.status}"]) + "\n"

    def read_saved_objective(self, solution_path: Path, instance: str) -> Number | None:
        return find_number_after("=obj= ", solution_path)
