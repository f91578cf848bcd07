"""A linear model with integrality constraints, which MIP solvers take, and its feasibility check."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from engine.problems.base import InvalidSolution

FEASIBILITY_TOLERANCE = 1e-5
"""Relative to the magnitude of a row's terms or of a variable's value, and absolute below 1."""
INTEGRALITY_TOLERANCE = 1e-4
Floats = NDArray[np.float64]


@dataclass
class LinearModel:
    """The matrix is in coordinate form, sorted by column."""

    column_names: list[str]
    row_names: list[str]
    costs: Floats
    offset: float
    column_lower: Floats
    column_upper: Floats
    is_integer: NDArray[np.bool_]
    is_semicontinuous: NDArray[np.bool_]
    row_lower: Floats
    row_upper: Floats
    rows: NDArray[np.int32]
    columns: NDArray[np.int32]
    coefficients: Floats
    is_maximisation: bool = False
    relative_gap: float = 0.0
    """The gap at which a solution counts as optimal."""
    has_integer_objective: bool = False

    def sum_by_row(self, terms: Floats) -> Any:
        """`terms` has a value for each coefficient."""
        return np.bincount(self.rows, terms, len(self.row_lower))

    def iter_rows(self) -> Iterator[tuple[list[int], list[float]]]:
        """Yield each row's columns and coefficients."""
        order = self.rows.argsort(kind="stable")
        columns, coefficients = self.columns[order].tolist(), self.coefficients[order].tolist()
        starts = np.searchsorted(self.rows[order], np.arange(len(self.row_lower) + 1)).tolist()
        return ((columns[start:end], coefficients[start:end]) for start, end in pairwise(starts))

    def create_highs(self) -> Any:
        """Return a silent HiGHS instance that holds this model."""
        import highspy

        highs, column_count = highspy.Highs(), len(self.costs)
        highs.setOptionValue("output_flag", False)
        highs.passModel(
            column_count, len(self.row_lower), len(self.coefficients), int(highspy.MatrixFormat.kColwise),
            -1 if self.is_maximisation else 1, self.offset, self.costs, self.column_lower, self.column_upper,
            self.row_lower, self.row_upper,
            np.searchsorted(self.columns, np.arange(column_count)).astype(np.int32),
            self.rows, self.coefficients, (self.is_integer + 2 * self.is_semicontinuous).astype(np.int32),
        )  # fmt: skip
        return highs

    def check_values(self, values: Floats) -> None:
        """Raise InvalidSolution if `values` violates a bound, an integrality constraint or a row."""
        in_bounds = _is_within(values, self.column_lower, self.column_upper, np.abs(values))
        in_bounds |= self.is_semicontinuous & (np.abs(values) <= FEASIBILITY_TOLERANCE)
        if not in_bounds.all():
            raise InvalidSolution(f"{self.column_names[in_bounds.argmin()]} is outside its bounds")
        if (
            is_fractional := self.is_integer & (np.abs(values - values.round()) > INTEGRALITY_TOLERANCE)
        ).any():
            raise InvalidSolution(f"{self.column_names[is_fractional.argmax()]} is not an integer")
        terms = self.coefficients * values[self.columns]
        activities, magnitudes = self.sum_by_row(terms), self.sum_by_row(np.abs(terms))
        if not (is_satisfied := _is_within(activities, self.row_lower, self.row_upper, magnitudes)).all():
            raise InvalidSolution(f"it violates the row {self.row_names[is_satisfied.argmin()]}")


def _is_within(values: Any, lower: Floats, upper: Floats, magnitudes: Any) -> NDArray[np.bool_]:
    tolerances = FEASIBILITY_TOLERANCE * np.maximum(magnitudes, 1.0)
    is_within: NDArray[np.bool_] = (lower - tolerances <= values) & (values <= upper + tolerances)
    return is_within
