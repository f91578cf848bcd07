"""A deceptive function: the optimum is all ones, while each block's fitness rises toward zeros."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from engine.problems.base import CheckedSolution, InvalidSolution, Problem
from engine.protocol.enums import Status
from engine.protocol.errors import InputError


@dataclass
class Trap(Problem):
    """A block of m bits with q ones scores m if q = m, and m - q - 1 otherwise."""

    kind = "trap"
    format = "trap"
    curve_label = "mean fitness below the optimum"
    has_objective = False
    feasible_status = Status.SOLVED

    block_bits: int
    block_count: int

    @property
    def is_checkable(self) -> bool:
        return True

    @property
    def solution_length(self) -> int:
        return self.block_bits * self.block_count

    @property
    def max_violation_count(self) -> float:
        return self.solution_length

    @property
    def description(self) -> str:
        return f"{self.block_count} blocks of {self.block_bits} bits"

    def compute_digest(self) -> str:
        return self.description

    def compute_features(self) -> dict[str, float]:
        return {"log_length": math.log(self.solution_length), "block_bits": self.block_bits}

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        raise InputError("a trap has no file for an external solver to read")

    def decode_bits(self, bits: Any) -> list[int]:
        return [int(bit) for bit in bits[: self.solution_length]]

    def check_solution(self, solution: Any) -> CheckedSolution:
        if list(solution) != [1] * self.solution_length:
            raise InvalidSolution("it is not the optimum")
        return CheckedSolution(list(solution))
