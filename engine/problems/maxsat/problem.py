"""A MaxSAT instance."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.problems.base import CheckedSolution, InvalidSolution, compute_digest
from engine.problems.file_problem import FileProblem
from engine.problems.linear import LinearModel
from engine.problems.sat.formula import Cnf


@dataclass(kw_only=True)
class MaxSat(FileProblem):
    kind = "maxsat"
    curve_label = "best cost"

    formula: Cnf
    """All clauses, hard and soft, in the file's order."""
    weights: NDArray[np.uint64]
    """0 for a hard clause."""
    is_hard: NDArray[np.bool_]
    has_header: bool

    @property
    def description(self) -> str:
        hard_count = int(self.is_hard.sum())
        soft_count = self.formula.clause_count - hard_count
        return (
            f"{self.formula.variable_count:,} variables, {hard_count:,} hard and {soft_count:,} soft clauses"
        )

    @property
    def is_checkable(self) -> bool:
        return True

    @property
    def solution_length(self) -> int:
        return self.formula.variable_count

    def compute_digest(self) -> str:
        return compute_digest(
            self.formula.compute_digest().encode(), self.weights.tobytes(), self.is_hard.tobytes()
        )

    def compute_builtin_features(self) -> dict[str, float]:
        soft_weights = self.weights[~self.is_hard]
        return self.formula.compute_features() | {
            "log_soft_clauses": math.log1p(len(soft_weights)),
            "hard_clauses": float(self.is_hard.sum() / self.formula.max_violation_count),
            "log_distinct_weights": math.log1p(len(np.unique(soft_weights))),
        }

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        """The dialect "classic" has the `p wcnf` header, which solvers from before 2022 require."""
        if self.path.is_file() and (dialect != "classic" or self.has_header):
            return self.path
        top = int(self.weights.sum()) + 1
        weights = np.where(self.is_hard, np.uint64(top), self.weights).tolist()
        with (path := directory / f"{stem}.classic.wcnf").open("w") as file:
            file.write(f"p wcnf {self.formula.variable_count} {self.formula.clause_count} {top}\n")
            for weight, clause in zip(weights, self.formula.iter_clauses(), strict=True):
                file.write(" ".join(map(str, [weight, *clause, "0\n"])))
        return path

    def split_clauses(self) -> tuple[list[list[int]], list[list[int]], list[int], int]:
        """Return the hard clauses, the soft ones, their weights, and the cost of the empty soft clauses.

        No clause is a tautology or repeats a literal, and no soft one is empty or free.
        """
        hard, soft, weights, constant = [], [], [], 0
        for clause, weight, is_hard in zip(
            self.formula.iter_clauses(), self.weights.tolist(), self.is_hard.tolist(), strict=True
        ):
            if len(set(map(abs, clause))) < len(clause):
                clause = list(dict.fromkeys(clause))
                if len(set(map(abs, clause))) < len(clause):
                    continue
            if is_hard:
                hard.append(clause)
            elif clause and weight:
                soft.append(clause)
                weights.append(weight)
            else:
                constant += weight
        return hard, soft, weights, constant

    def get_linear_model(self) -> LinearModel:
        """A column per variable, and one per soft clause of several literals that is 1 if it is violated."""
        hard, soft, weights, offset = self.split_clauses()
        costs, rows = [0] * self.solution_length, hard
        for clause, weight in zip(soft, weights, strict=True):
            if len(clause) == 1:
                costs[abs(clause[0]) - 1] += -weight if clause[0] > 0 else weight
                offset += weight if clause[0] > 0 else 0
            else:
                costs.append(weight)
                rows.append([*clause, len(costs)])
        matrix = Cnf.from_clauses(len(costs), rows)
        row_indices = np.repeat(np.arange(len(rows), dtype=np.int32), np.diff(matrix.starts))
        order = np.abs(matrix.literals).argsort(kind="stable")
        return LinearModel(
            column_names=[],
            row_names=[],
            costs=np.array(costs, float),
            offset=float(offset),
            column_lower=np.zeros(len(costs)),
            column_upper=np.ones(len(costs)),
            is_integer=np.ones(len(costs), bool),
            is_semicontinuous=np.zeros(len(costs), bool),
            row_lower=1 - np.bincount(row_indices, matrix.literals < 0, len(rows)).astype(np.float64),
            row_upper=np.full(len(rows), math.inf),
            rows=row_indices[order],
            columns=np.abs(matrix.literals[order]) - 1,
            coefficients=np.sign(matrix.literals[order]).astype(float),
            has_integer_objective=True,
        )

    def encode_columns(self, solution: Any, model: LinearModel) -> Any:
        """The last rows are the soft clauses, in the order of their violation columns."""
        values = np.zeros(len(model.costs))
        values[: self.solution_length] = self.formula.encode_literals(solution)
        is_violated = model.sum_by_row(model.coefficients * values[model.columns]) < model.row_lower
        values[self.solution_length :] = is_violated[len(is_violated) - len(values) + self.solution_length :]
        return values

    def decode_columns(self, values: Any) -> list[int]:
        return self.formula.decode_bits(values > 0.5)

    def check_solution(self, solution: Any) -> CheckedSolution:
        bits = self.formula.encode_literals(solution)
        unsatisfied = self.formula.find_unsatisfied(bits)
        if len(violated := unsatisfied[self.is_hard[unsatisfied]]):
            raise InvalidSolution(f"it violates the hard clause {violated[0] + 1}")
        return CheckedSolution(self.formula.decode_bits(bits), int(self.weights[unsatisfied].sum()))
