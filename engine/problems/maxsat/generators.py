"""Generated MaxSAT instances."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from engine.problems.maxsat.problem import MaxSat
from engine.problems.sat.formula import Cnf


def generate_max_cut(vertex_count: int, edge_count: int, seed: int) -> MaxSat:
    """Return the weighted maximum cut problem of a random graph. An uncut edge costs its weight."""
    rng = np.random.default_rng(seed)
    edges = _draw_edges(vertex_count, edge_count, rng)
    weights = np.tile(rng.integers(1, 10, edge_count), 2)
    return _create_problem(vertex_count, [], np.concatenate([edges, -edges]).tolist(), weights)


def generate_vertex_cover(vertex_count: int, edge_count: int, seed: int) -> MaxSat:
    """Return the weighted vertex cover problem of a random graph."""
    rng = np.random.default_rng(seed)
    edges = _draw_edges(vertex_count, edge_count, rng).tolist()
    soft_clauses = [[-vertex] for vertex in range(1, vertex_count + 1)]
    return _create_problem(vertex_count, edges, soft_clauses, rng.integers(1, 10, vertex_count))


def _draw_edges(vertex_count: int, edge_count: int, rng: np.random.Generator) -> NDArray[np.int64]:
    return np.array([rng.choice(vertex_count, 2, replace=False) + 1 for _ in range(edge_count)])


def _create_problem(
    variable_count: int, hard: list[list[int]], soft: list[list[int]], weights: NDArray[np.int64]
) -> MaxSat:
    return MaxSat(
        path=Path(),
        format="wcnf",
        has_objective=True,
        sense="minimise",
        formula=Cnf.from_clauses(variable_count, hard + soft),
        weights=np.pad(weights, (len(hard), 0)).astype(np.uint64),
        is_hard=np.arange(len(hard) + len(soft)) < len(hard),
        has_header=False,
    )


GENERATORS = {"maxcut": generate_max_cut, "cover": generate_vertex_cover}
