"""Solver configurations as vectors, so that similar configurations can share observations."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from engine.jit.arrays import Array
from engine.protocol.portfolio import Parameter
from engine.solvers.base import Solver


def encode_configurations(solvers: Sequence[Solver]) -> list[list[float]]:
    """Encode a number as its index among its family's values, so that adjacent grid points are 1 apart."""
    domains: dict[tuple[str, str], set[Parameter]] = defaultdict(set)
    for solver in solvers:
        for name, value in solver.parameters.items():
            domains[solver.family, name].add(value)
    names_by_family: dict[str, list[str]] = defaultdict(list)
    for family, name in sorted(domains):
        names_by_family[family].append(name)
    return [
        [
            coordinate
            for name in names_by_family[solver.family]
            for coordinate in _encode_parameter(solver.parameters.get(name), domains[solver.family, name])
        ]
        for solver in solvers
    ]


def compute_configuration_similarity(solvers: Sequence[Solver], bandwidth: float) -> Array | None:
    """Return a (solvers, solvers) matrix with a zero diagonal, or None if no two solvers share a family."""
    vectors, similarity = encode_configurations(solvers), np.zeros((len(solvers), len(solvers)))
    for row, solver in enumerate(solvers):
        for column, other in enumerate(solvers[:row]):
            if solver.family == other.family:
                distance = math.dist(vectors[row], vectors[column])
                similarity[row, column] = similarity[column, row] = math.exp(-(distance**2) / bandwidth)
    return similarity if similarity.any() else None


def _encode_parameter(value: Parameter | None, domain: set[Parameter]) -> list[float]:
    if len(domain) > 2 and any(isinstance(option, str) for option in domain):
        return [(value == option) / math.sqrt(2) for option in sorted(domain, key=str)]
    ordered = sorted(domain, key=lambda option: (isinstance(option, str), option))
    return [float(ordered.index(value)) if value in domain else -1.0] * (len(domain) > 1)
