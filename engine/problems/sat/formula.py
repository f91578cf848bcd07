"""Formulas in conjunctive normal form."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.problems.base import CheckedSolution, InvalidSolution, Problem, compute_digest
from engine.problems.files import read_blocks

_CLAUSES_PER_BLOCK = 4096


@dataclass
class Cnf(Problem):
    kind = "cnf"
    format = "cnf"
    curve_label = "unsatisfied clauses"
    has_objective = False
    has_plateaus = True

    variable_count: int
    literals: NDArray[np.int32]
    starts: NDArray[np.int64]
    """Clause i is literals[starts[i]:starts[i + 1]]."""
    source_path: Path | None = None
    is_source_clean: bool = False

    @classmethod
    def from_terminated(cls, variable_count: int, numbers: NDArray[Any]) -> "Cnf":
        """Build a formula from literals in which a 0 ends each clause."""
        ends = np.flatnonzero(numbers == 0)
        starts = np.concatenate([[0], ends - np.arange(len(ends))])
        return cls(variable_count, numbers[numbers != 0].astype(np.int32), starts)

    @classmethod
    def from_clauses(cls, variable_count: int, clauses: Iterable[Iterable[int]]) -> "Cnf":
        numbers = [literal for clause in clauses for literal in (*clause, 0)]
        return cls.from_terminated(variable_count, np.array(numbers, np.int64))

    @property
    def clause_count(self) -> int:
        return len(self.starts) - 1

    @property
    def description(self) -> str:
        return f"{self.variable_count:,} variables, {self.clause_count:,} clauses"

    @property
    def is_checkable(self) -> bool:
        return True

    @property
    def solution_length(self) -> int:
        return self.variable_count

    @property
    def max_violation_count(self) -> float:
        return max(self.clause_count, 1)

    def iter_clauses(self) -> Iterator[list[int]]:
        """Convert one block at a time, since lists take fifteen times the memory of the arrays."""
        for first in range(0, self.clause_count, _CLAUSES_PER_BLOCK):
            starts = self.starts[first : first + _CLAUSES_PER_BLOCK + 1]
            literals = self.literals[starts[0] : starts[-1]].tolist()
            yield from (literals[start:end] for start, end in pairwise((starts - starts[0]).tolist()))

    def compute_digest(self) -> str:
        return compute_digest(self.literals.tobytes(), self.starts.tobytes())

    def compute_features(self) -> dict[str, float]:
        """Return size, clause length, sign and variable occurrence statistics."""
        lengths = np.diff(self.starts) if self.clause_count else np.zeros(1)
        positive_counts = self._count_per_clause(self.literals > 0)
        occurrences = np.bincount(np.abs(self.literals), minlength=2)[1:]
        return {
            "log_variables": math.log1p(self.variable_count),
            "log_density": math.log((self.clause_count + 1) / (self.variable_count + 1)),
            "log_length": math.log1p(lengths.mean()),
            "length_spread": math.log1p(lengths.std()),
            "binary_clauses": float(np.mean(lengths == 2)),
            "horn_clauses": float(np.sum(positive_counts <= 1) / self.max_violation_count),
            "positive_literals": float(positive_counts.sum() / max(len(self.literals), 1)),
            "occurrence_spread": float(occurrences.std() / max(occurrences.mean(), 1e-9)),
        }

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        path = directory / f"{stem}.cnf"
        if self.source_path and self.is_source_clean:
            if self.source_path.suffix == ".cnf":
                return self.source_path
            with path.open("wb") as copy:
                copy.writelines(read_blocks(self.source_path))
            return path
        with path.open("w") as file:
            file.write(f"p cnf {self.variable_count} {self.clause_count}\n")
            file.writelines(" ".join(map(str, [*clause, "0\n"])) for clause in self.iter_clauses())
        return path

    def decode_bits(self, bits: NDArray[Any]) -> list[int]:
        """Return the signed literals of an assignment that has one bit per variable."""
        variables = np.arange(1, self.variable_count + 1)
        literals: list[int] = np.where(bits[: self.variable_count], variables, -variables).tolist()
        return literals

    def encode_literals(self, literals: Any) -> NDArray[np.bool_]:
        """Return one bit per variable. A variable that `literals` leaves out is false."""
        given = np.array(literals or np.empty(0, np.int64))
        if given.dtype.kind != "i" or given.ndim != 1 or not given.all():
            raise InvalidSolution("it is not a list of literals")
        if ((given > self.variable_count) | (given < -self.variable_count)).any():
            raise InvalidSolution(f"it has a literal beyond the {self.variable_count:,} variables")
        bits = np.zeros(self.variable_count, bool)
        bits[given[given > 0] - 1] = True
        if bits[-given[given < 0] - 1].any():
            raise InvalidSolution("it has a literal and its negation")
        return bits

    def find_unsatisfied(self, bits: NDArray[np.bool_]) -> NDArray[np.intp]:
        """Return the indices of the clauses that the assignment `bits` does not satisfy."""
        is_true = bits[np.abs(self.literals) - 1] == (self.literals > 0)
        return np.flatnonzero(self._count_per_clause(is_true) == 0)

    def check_solution(self, solution: Any) -> CheckedSolution:
        bits = self.encode_literals(solution)
        if len(unsatisfied := self.find_unsatisfied(bits)):
            raise InvalidSolution(f"it violates clause {unsatisfied[0] + 1}")
        return CheckedSolution(self.decode_bits(bits))

    def _count_per_clause(self, literal_flags: NDArray[np.bool_]) -> NDArray[np.int64]:
        return np.diff(np.concatenate([[0], np.cumsum(literal_flags)])[self.starts])
