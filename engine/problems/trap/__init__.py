"""Harik and Lobo's trap functions, which are generated and have no file format."""

import re
from collections.abc import Sequence
from pathlib import Path

from engine.problems.base import Problem, ProblemKind, ReadOptions
from engine.problems.competition import format_competition_lines
from engine.problems.trap.problem import Trap
from engine.protocol.errors import InputError
from engine.protocol.events.race import Result

MAX_BLOCK_BITS, MAX_LENGTH = 32, 100_000
# Gagliolo and Schmidhuber give only the first and last of their 21 sizes; these step evenly between.
TRAP_SUITE = [
    f"trap:{block_bits}x{block_count}"
    for block_bits, block_counts in ((2, range(15, 28, 2)), (3, range(12, 25, 2)), (4, range(12, 25, 2)))
    for block_count in block_counts
]


class TrapKind(ProblemKind):
    name = "trap"
    formats = {"trap": ()}
    example = "trap:1x1"
    generators = ("trap",)

    def read(self, path: Path, format_name: str, options: ReadOptions) -> Problem:
        raise InputError(f"{path}: a trap is named, as in trap:4x12, and has no file")

    def generate(self, family: str, sizes: Sequence[int], seed: int) -> Problem:
        return Trap(sizes[0], sizes[1])

    def format_result(self, result: Result) -> str:
        return format_competition_lines(result, result.solution)


def expand_trap_name(name: str) -> list[str]:
    if name == "trap:suite":
        return TRAP_SUITE
    match = re.fullmatch(r"trap:([0-9]{1,9})x([0-9]{1,9})", name)
    if match and 1 <= int(match[1]) <= MAX_BLOCK_BITS and 1 <= int(match[1]) * int(match[2]) <= MAX_LENGTH:
        return [name]
    raise InputError(
        f"{name}: write trap:suite, or trap:BITSxBLOCKS (trap:4x12 is 12 blocks of 4 bits), "
        f"with at most {MAX_BLOCK_BITS} bits a block and {MAX_LENGTH:,} in all"
    )
