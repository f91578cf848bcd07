"""Propositional satisfiability: formulas in DIMACS CNF."""

from collections.abc import Sequence
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.protocol.events.race import Result


class SatKind(ProblemKind):
    name = "cnf"
    formats = {"cnf": (".cnf", ".dimacs")}
    output_convention = "sat"
    example = "random:3x1"
    generators = ("random", "pigeons", "colouring")

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        from engine.problems.sat.dimacs import read_cnf

        return read_cnf(path, options)

    def read_header(self, path: Path) -> Problem | None:
        from engine.problems.sat.dimacs import read_clean_header

        return read_clean_header(path)

    def generate(self, family: str, sizes: Sequence[int], seed: int) -> Problem:
        from engine.problems.sat.generators import GENERATORS

        return GENERATORS[family](*sizes, seed)

    def format_result(self, result: Result) -> str:
        return format_competition_lines(result, None if result.solution is None else [*result.solution, 0])
