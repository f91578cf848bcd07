"""Generated formulas, for the demo."""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from engine.problems.sat.formula import Cnf


def generate_random_3sat(variable_count: int, clause_count: int, seed: int) -> Cnf:
    rng = np.random.default_rng(seed)
    clauses = np.zeros((clause_count, 4), np.int64)
    while (has_repeats := (clauses[:, [0, 1, 2]] == clauses[:, [1, 2, 0]]).any(axis=1)).any():
        clauses[has_repeats, :3] = rng.integers(1, variable_count + 1, (has_repeats.sum(), 3))
    return Cnf.from_terminated(variable_count, (clauses * rng.choice([-1, 1], clauses.shape)).ravel())


def generate_pigeonhole(hole_count: int, seed: int) -> Cnf:
    """Return an unsatisfiable formula with one pigeon more than holes. `seed` permutes the variables."""
    variables = np.random.default_rng(seed).permutation((hole_count + 1) * hole_count) + 1
    by_pigeon = variables.reshape(-1, hole_count)
    exclusions = [
        [-first, -second] for hole in by_pigeon.T.tolist() for first, second in combinations(hole, 2)
    ]
    return Cnf.from_clauses(variables.size, by_pigeon.tolist() + exclusions)


def generate_colouring(vertex_count: int, edge_count: int, colour_count: int, seed: int) -> Cnf:
    """Return the colouring problem of a random graph."""
    rng = np.random.default_rng(seed)
    by_vertex = np.arange(1, vertex_count * colour_count + 1).reshape(vertex_count, colour_count)
    clauses = by_vertex.tolist()
    for _ in range(edge_count):
        clauses += (-by_vertex[rng.choice(vertex_count, 2, replace=False)].T).tolist()
    return Cnf.from_clauses(by_vertex.size, clauses)


GENERATORS: dict[str, Callable[..., Cnf]] = {
    "random": generate_random_3sat,
    "pigeons": generate_pigeonhole,
    "colouring": generate_colouring,
}
