"""Weighted partial MaxSAT. A solution is signed literals, and its cost is an exact integer."""

from collections.abc import Sequence
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.protocol.events.race import Result


class MaxSatKind(ProblemKind):
    name = "maxsat"
    formats = {"wcnf": (".wcnf",)}
    output_convention = "maxsat"
    generators = ("maxcut", "cover")
    example = "maxcut:2x1"

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        from engine.problems.maxsat.wcnf import read_wcnf

        return read_wcnf(path, options)

    def generate(self, family: str, sizes: Sequence[int], seed: int) -> Problem:
        from engine.problems.maxsat.generators import GENERATORS

        return GENERATORS[family](sizes[0], sizes[1], seed)

    def format_result(self, result: Result) -> str:
        if not isinstance(result.solution, list):
            return format_competition_lines(result, None)
        bits = "".join("1" if literal > 0 else "0" for literal in result.solution)
        return format_competition_lines(result, [bits])
