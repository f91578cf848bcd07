"""A mixed-integer program."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from engine.problems.base import RELATIVE_TOLERANCE, CheckedSolution, InvalidSolution, compute_digest
from engine.problems.file_problem import FileProblem
from engine.problems.linear import LinearModel
from engine.protocol.values import Number

_ABSOLUTE_GAP = 1e-6
_INTEGER_NOISE = 1e-12
"""An integer variable that is this near to an integer is reported as that integer."""


@dataclass(kw_only=True)
class Mip(FileProblem):
    kind = "mip"
    curve_label = "best objective"
    solution_type = dict

    relative_gap: float
    model: LinearModel | None = None
    """None if the file uses features that cannot be read or checked."""

    @property
    def description(self) -> str:
        if not (model := self.model):
            return super().description
        integer_count = model.is_integer.sum()
        return f"{len(model.costs):,} columns ({integer_count:,} integer), {len(model.row_lower):,} rows"

    @property
    def is_checkable(self) -> bool:
        return self.model is not None

    @property
    def traits(self) -> frozenset[str]:
        if not self.model:
            return frozenset({"nonlinear"})
        traits = {
            "semicontinuous": self.model.is_semicontinuous.any(),
            "continuous": not self.model.is_integer.all(),
        }
        return frozenset(name for name, is_present in traits.items() if is_present)

    def prepare_file(self, directory: Path, stem: str, dialect: str = "") -> Path:
        if self.path.is_file() or not self.model:
            return self.path
        self.model.create_highs().writeModel(str(path := directory / f"{stem}.mps"))
        return path

    def compute_digest(self) -> str:
        if not self.model:
            return ""
        arrays = (value.tobytes() for value in vars(self.model).values() if isinstance(value, np.ndarray))
        return compute_digest(f"{self.sense} {self.model.offset}".encode(), *arrays)

    def compute_builtin_features(self) -> dict[str, float]:
        if not (model := self.model):
            return super().compute_builtin_features()
        column_count, row_count = max(len(model.costs), 1), max(len(model.row_lower), 1)
        is_binary = model.is_integer & (model.column_upper - model.column_lower <= 1)
        log_magnitudes = np.log10(np.append(np.abs(model.coefficients[model.coefficients != 0]), 1.0))
        return {
            "log_columns": math.log(column_count),
            "log_rows": math.log(row_count),
            "log_row_length": math.log1p(len(model.coefficients) / row_count),
            "integer_columns": float(model.is_integer.sum() / column_count),
            "binary_columns": float(is_binary.sum() / column_count),
            "equality_rows": float(np.sum(model.row_lower == model.row_upper) / row_count),
            "objective_density": float(np.count_nonzero(model.costs) / column_count),
            "coefficient_spread": float(log_magnitudes.std()),
        }

    def check_solution(self, solution: Any) -> CheckedSolution:
        assert self.model
        for name in solution.keys() - set(self.model.column_names):
            raise InvalidSolution(f"the model has no variable {name}")
        try:
            values = self.encode_columns(solution, self.model)
        except (TypeError, ValueError, OverflowError) as error:
            raise InvalidSolution("it has a value that is not a number") from error
        if not np.isfinite(values).all():
            raise InvalidSolution("it has a value that is not finite")
        is_noise = self.model.is_integer & (np.abs(values - values.round()) < _INTEGER_NOISE)
        values[is_noise] = values[is_noise].round()
        self.model.check_values(values)
        objective = math.fsum([self.model.offset, *(self.model.costs * values).tolist()])
        return CheckedSolution(self.decode_columns(values), objective)

    def get_linear_model(self) -> LinearModel | None:
        return self.model

    def encode_columns(self, solution: Any, model: LinearModel) -> Any:
        return np.array([solution.get(name, 0) for name in model.column_names], float)

    def decode_columns(self, values: Any) -> dict[str, Number]:
        assert self.model
        columns = np.flatnonzero(values)
        return {
            self.model.column_names[column]: int(value)
            if value.is_integer() and abs(value) < 2**53
            else value
            for column, value in zip(columns.tolist(), values[columns].tolist(), strict=True)
        }

    def get_gap_tolerance(self, objective: Number) -> Number:
        return self.get_tolerance(objective)

    def get_tolerance(self, objective: Number) -> Number:
        return max(self.relative_gap, RELATIVE_TOLERANCE) * abs(objective) + _ABSOLUTE_GAP
