"""SMT-LIB 2 scripts. A solution is the text of the solver's responses."""

from collections.abc import Sequence
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.file_problem import map_file, prepare_plain_file
from engine.problems.smt.generators import GENERATORS
from engine.problems.smt.script import parse_script
from engine.protocol.events.race import Result


class SmtKind(ProblemKind):
    name = "smt"
    formats = {"smt2": (".smt2",)}
    output_convention = "smt-lib"
    generators = ("jobshop", "factors")

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        with map_file(plain_path := prepare_plain_file(path, ".smt2", options)) as content:
            return parse_script(str(path), content, plain_path)

    def generate(self, family: str, sizes: Sequence[int], seed: int) -> Problem:
        text = "\n".join([*GENERATORS[family](*sizes, seed), "(check-sat)\n"])
        problem = parse_script(family, text.encode(), Path())
        problem.generated_text = text
        return problem

    def format_result(self, result: Result) -> str:
        return f"{result.solution or result.status}\n"
