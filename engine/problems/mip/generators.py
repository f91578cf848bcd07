"""Generated mixed-integer programs. Every variable is between 0 and 1, and every row is an upper limit."""

from pathlib import Path
from typing import Any

import numpy as np

from engine.problems.linear import LinearModel
from engine.problems.mip.problem import Mip
from engine.protocol.jobs import DEFAULT_GAP


def generate_knapsack(item_count: int, dimension_count: int, seed: int) -> Mip:
    """Return a multidimensional knapsack whose profits, as negative costs, are correlated with the sizes."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 1000, (dimension_count, item_count))
    profits = sizes.mean(axis=0).round() + rng.integers(1, 500, item_count)
    return _create_problem(-profits, sizes, sizes.sum(axis=1) // 4, item_count)


def generate_facility_location(facility_count: int, customer_count: int, seed: int) -> Mip:
    """Open facilities of limited capacity, and choose the fraction of each demand that each one serves."""
    rng = np.random.default_rng(seed)
    demands = rng.integers(5, 35, customer_count)
    offsets = rng.random((facility_count, 1, 2)) - rng.random((customer_count, 2))
    transport_costs = (10 * np.linalg.norm(offsets, axis=2) * demands).round()
    capacities = rng.integers(1, 6, facility_count) * demands.sum() // facility_count
    coverage = np.tile(-np.eye(customer_count), facility_count)
    matrix = np.block(
        [
            [np.zeros((customer_count, facility_count)), coverage],
            [-np.diag(capacities), np.kron(np.eye(facility_count), demands)],
        ]
    )
    opening_costs = (100 * np.sqrt(capacities)).round() + rng.integers(0, 90, facility_count)
    limits = np.repeat([-1, 0], [customer_count, facility_count])
    return _create_problem(np.append(opening_costs, transport_costs), matrix, limits, facility_count)


def _create_problem(costs: Any, matrix: Any, limits: Any, integer_count: int) -> Mip:
    """The first `integer_count` columns are binary. The names are those that HiGHS writes."""
    columns, rows = np.nonzero(matrix.T)
    model = LinearModel(
        column_names=[f"c{column}" for column in range(len(costs))],
        row_names=[f"r{row}" for row in range(len(limits))],
        costs=costs.astype(float),
        offset=0.0,
        column_lower=np.zeros(len(costs)),
        column_upper=np.ones(len(costs)),
        is_integer=np.arange(len(costs)) < integer_count,
        is_semicontinuous=np.zeros(len(costs), bool),
        row_lower=np.full(len(limits), -np.inf),
        row_upper=limits.astype(float),
        rows=rows.astype(np.int32),
        columns=columns.astype(np.int32),
        coefficients=matrix[rows, columns].astype(float),
        relative_gap=DEFAULT_GAP,
    )
    return Mip(
        path=Path(), format="mps", has_objective=True, sense="minimise", relative_gap=DEFAULT_GAP, model=model
    )


GENERATORS = {"knapsack": generate_knapsack, "facilities": generate_facility_location}
