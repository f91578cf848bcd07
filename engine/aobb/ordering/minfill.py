"""Elimination orders by randomised min-fill, scored by the total size of the tables they imply."""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from engine.aobb.preprocessing.factors import Scope
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.intrinsics import count_ones, count_trailing_zeros
from engine.jit.rng import draw_fraction

_ONE = np.uint64(1)
_SCANS_PER_CALL = 2**22
"""A kernel cannot be interrupted, so a large model is ordered in several calls."""


class _Graph(NamedTuple):
    edges: Array
    """Shape (variables, words): each variable's neighbours as a bit set."""
    fill: Array
    """The number of non-adjacent pairs among each variable's neighbours; inf once it is eliminated."""
    neighbours: Array
    """A scratch buffer."""


class MinFill:
    """Variables are numbered from 0."""

    def __init__(self, log_domains: Array, scopes: Sequence[Scope]) -> None:
        count, self._log_domains = len(log_domains), log_domains
        self._original = _Graph(
            _build_adjacency_matrix(count, scopes), np.zeros(count), np.empty(count, np.int64)
        )
        _count_fill(self._original)

    def generate_order(self, cutoff: float, rng: Array) -> tuple[float, list[int]]:
        """Return the log2 size and one greedy order. The size is inf unless it is below `cutoff`."""
        graph = _Graph(*(array.copy() for array in self._original))
        order, noise = np.empty_like(graph.neighbours), np.empty_like(graph.fill)
        _draw_noise(rng, noise)
        log_size, chunk_size = 0.0, _SCANS_PER_CALL // max(len(order), 1) + 1
        for start in range(0, len(order), chunk_size):
            if log_size < math.inf:
                log_size = _run_min_fill(
                    graph, self._log_domains, cutoff, noise, log_size, order[start : start + chunk_size]
                )
        return log_size, order.tolist()


def _build_adjacency_matrix(count: int, scopes: Sequence[Scope]) -> Array:
    pairs = [pair for scope in scopes for pair in permutations(scope, 2)]
    rows, columns = np.array(pairs, np.int64).reshape(-1, 2).T
    edges = np.zeros((count, count // 64 + 1), np.uint64)
    np.bitwise_or.at(edges, (rows, columns // 64), _ONE << (columns % 64).astype(np.uint64))
    return edges


@kernel
def _count_fill(graph: _Graph) -> None:
    for variable in range(len(graph.fill)):
        degree = _list_neighbours(graph, variable)
        for index in range(degree):
            non_adjacent_count = (
                _count_difference(graph.edges[variable], graph.edges[graph.neighbours[index]]) - 1
            )
            graph.fill[variable] += non_adjacent_count / 2


@kernel
def _draw_noise(rng: Array, noise: Array) -> None:
    amplitude = 1.0 + 4.0 * draw_fraction(rng) ** 2
    for variable in range(len(noise)):
        noise[variable] = amplitude * draw_fraction(rng)


@kernel
def _run_min_fill(
    graph: _Graph, log_domains: Array, cutoff: float, noise: Array, log_size: float, order: Array
) -> float:
    """Eliminate len(order) more variables, and return `log_size` with their tables added."""
    for step in range(len(order)):
        chosen, minimum = 0, math.inf
        for variable in range(len(noise)):
            if graph.fill[variable] + noise[variable] < minimum:
                chosen, minimum = variable, graph.fill[variable] + noise[variable]
        order[step] = chosen
        degree = _eliminate_variable(graph, chosen)
        log_table = log_domains[chosen]
        for index in range(degree):
            log_table += log_domains[graph.neighbours[index]]
        log_size = max(log_size, log_table) + math.log2(1.0 + 2.0 ** -abs(log_size - log_table))
        if log_size >= cutoff:
            return math.inf
    return log_size


@inline_kernel
def _eliminate_variable(graph: _Graph, variable: int) -> int:
    degree = _list_neighbours(graph, variable)
    for index in range(degree):
        first = graph.neighbours[index]
        for word in range(graph.edges.shape[1]):
            missing = graph.edges[variable, word] & ~graph.edges[first, word]
            while missing:
                second = 64 * word + count_trailing_zeros(missing)
                missing &= missing - _ONE
                if second != first:
                    _add_edge(graph, first, second)
    for index in range(degree):
        neighbour = graph.neighbours[index]
        _flip_bit(graph.edges[neighbour], variable)
        graph.fill[neighbour] -= _count_difference(graph.edges[neighbour], graph.edges[variable])
    graph.fill[variable] = math.inf
    return degree


@inline_kernel
def _add_edge(graph: _Graph, first: int, second: int) -> None:
    graph.fill[first] += _count_difference(graph.edges[first], graph.edges[second])
    graph.fill[second] += _count_difference(graph.edges[second], graph.edges[first])
    for word in range(graph.edges.shape[1]):
        common = graph.edges[first, word] & graph.edges[second, word]
        while common:
            graph.fill[64 * word + count_trailing_zeros(common)] -= 1
            common &= common - _ONE
    _flip_bit(graph.edges[first], second)
    _flip_bit(graph.edges[second], first)


@inline_kernel
def _list_neighbours(graph: _Graph, variable: int) -> int:
    degree = 0
    for word in range(graph.edges.shape[1]):
        bits = graph.edges[variable, word]
        while bits:
            graph.neighbours[degree] = 64 * word + count_trailing_zeros(bits)
            bits &= bits - _ONE
            degree += 1
    return degree


@inline_kernel
def _count_difference(first: Array, second: Array) -> int:
    count = 0
    for word in range(len(first)):
        count += count_ones(first[word] & ~second[word])
    return count


@inline_kernel
def _flip_bit(bits: Array, position: int) -> None:
    bits[position >> 6] ^= _ONE << np.uint64(position & 63)
