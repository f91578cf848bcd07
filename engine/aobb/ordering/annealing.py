"""Elimination orders by simulated annealing on a contraction tree, whose leaves are the factors.

A node represents the sum of the factors below it, and keeps the variables that occur elsewhere. Exchanging
a node's child with its sibling changes the variables of that node alone, so a move costs a few word
operations. Tensor networks are ordered this way (Kalachev, Panteleev and Yung).
"""

import heapq
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.aobb.preprocessing.factors import Scope
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.intrinsics import count_trailing_zeros
from engine.jit.rng import draw_fraction, draw_word

_ONE = np.uint64(1)


class _ContractionTree(NamedTuple):
    children: Array
    """Shape (nodes, 2). The leaves come first and have none; the last node is the root."""
    kept: Array
    """Shape (nodes, words): the variables that a node shares with the rest of the tree, as a bit set."""
    log_kept: Array
    log_sizes: Array
    """log2 of the entries of the table over both children's variables."""
    log_domains: Array
    leaf_count: int


class Annealer:
    """Variables are numbered from 0, and each is in some scope."""

    def __init__(self, log_domains: Array, scopes: Sequence[Scope], order: Sequence[int], rng: Array) -> None:
        children, kept = _build_contraction_tree(scopes, order)
        word_count = len(order) // 64 + 1
        bits = np.frombuffer(
            b"".join(bit_set.to_bytes(8 * word_count, "little") for bit_set in kept), np.uint64
        )
        sizes = np.zeros((2, len(kept)))
        self._scopes, self._rng = scopes, rng
        self._tree = _ContractionTree(
            np.array(children, np.uint32),
            bits.reshape(-1, word_count).copy(),
            sizes[0],
            sizes[1],
            log_domains,
            len(scopes),
        )
        _compute_sizes(self._tree)

    @property
    def log_size(self) -> float:
        """log2 of the entries of all the tree's tables."""
        return float(np.logaddexp2.reduce(self._tree.log_sizes))

    @property
    def sweep_cost(self) -> int:
        """The approximate number of word operations in one sweep."""
        return self._tree.leaf_count * (len(self._tree.kept[0]) + 12)

    def anneal(self, temperature: float, sweep_count: int) -> None:
        _run_sweeps(self._tree, temperature, sweep_count, self._rng)

    def extract_order(self) -> list[int]:
        """Return an elimination order. Leaves are removed lightest first, so it ends at the large tables."""
        tree = self._tree
        neighbours: list[set[int]] = [set() for _ in tree.children]
        for node, pair in enumerate(tree.children[tree.leaf_count :].tolist(), tree.leaf_count):
            for child in pair:
                neighbours[node].add(child)
                neighbours[child].add(node)
        kept = [int.from_bytes(row, "little") for row in tree.kept]
        clusters = [sum(1 << variable for variable in scope) for scope in self._scopes]
        clusters += [
            kept[first] | kept[second] for first, second in tree.children[tree.leaf_count :].tolist()
        ]
        weights, order = (2 ** np.minimum(tree.log_sizes / 2, 500)).tolist(), []
        ready = [(0.0, node) for node, others in enumerate(neighbours) if len(others) <= 1]
        while ready:
            node = heapq.heappop(ready)[1]
            eliminated = clusters[node]
            for other in neighbours[node]:
                eliminated &= ~clusters[other]
                neighbours[other].remove(node)
                weights[other] += weights[node]
                if len(neighbours[other]) == 1:
                    heapq.heappush(ready, (weights[other], other))
            while eliminated:
                order.append(eliminated.bit_length() - 1)
                eliminated ^= 1 << order[-1]
        return order


def _build_contraction_tree(
    scopes: Sequence[Scope], order: Sequence[int]
) -> tuple[list[tuple[int, int]], list[int]]:
    """Return each node's children and kept variables, for pairwise bucket elimination along `order`."""
    step_by_variable = {variable: step for step, variable in enumerate(order)}
    children, variables = [(0, 0)] * len(scopes), [set(scope) for scope in scopes]
    subtree_variables = [sum(1 << variable for variable in scope) for scope in scopes]
    buckets: list[list[int]] = [[] for _ in range(len(order) + 1)]
    for leaf, scope in enumerate(scopes):
        buckets[min(map(step_by_variable.__getitem__, scope))].append(leaf)
    for step, bucket in enumerate(buckets):
        node, *others = sorted(bucket, key=lambda member: len(variables[member]))
        for other in others:
            children.append((node, other))
            variables.append(variables[node] | variables[other])
            subtree_variables.append(subtree_variables[node] | subtree_variables[other])
            node = len(children) - 1
        if step < len(order):
            variables[node].discard(order[step])
            buckets[min(map(step_by_variable.__getitem__, variables[node]), default=len(order))].append(node)
    kept = [0] * len(children)
    for node in range(len(children) - 1, len(scopes) - 1, -1):
        for child, sibling in (children[node], children[node][::-1]):
            kept[child] = subtree_variables[child] & (subtree_variables[sibling] | kept[node])
    return children, kept


@kernel
def _compute_sizes(tree: _ContractionTree) -> None:
    for node in range(len(tree.kept)):
        first, second = tree.kept[tree.children[node, 0]], tree.kept[tree.children[node, 1]]
        for word in range(len(first)):
            tree.log_kept[node] += _get_log_size(tree, word, tree.kept[node, word])
            if node >= tree.leaf_count:
                tree.log_sizes[node] += _get_log_size(tree, word, first[word] | second[word])


@kernel
def _run_sweeps(tree: _ContractionTree, temperature: float, sweep_count: int, rng: Array) -> None:
    for _ in range(sweep_count):
        for top in range(tree.leaf_count, len(tree.children)):
            choice = draw_word(rng)
            side, inner_side = choice & _ONE, choice >> _ONE & _ONE
            if tree.children[top, side] < tree.leaf_count:
                side ^= _ONE
            if tree.children[top, side] >= tree.leaf_count:
                _try_exchange(tree, np.uint32(top), side, inner_side, temperature, rng)


@inline_kernel
def _try_exchange(
    tree: _ContractionTree,
    top: np.uint32,
    side: np.uint64,
    inner_side: np.uint64,
    temperature: float,
    rng: Array,
) -> None:
    """Propose ((fixed_child, sibling), moved_child) in place of ((fixed_child, moved_child), sibling)."""
    inner, sibling = tree.children[top, side], tree.children[top, side ^ _ONE]
    fixed_child, moved_child = tree.children[inner, inner_side], tree.children[inner, inner_side ^ _ONE]
    kept = tree.kept
    # Measuring the intersection of two sets is faster than measuring their union.
    inner_size, eliminated_size, top_size = (
        tree.log_kept[fixed_child] + tree.log_kept[sibling],
        0.0,
        tree.log_kept[top],
    )
    for word in range(kept.shape[1]):
        intersection = kept[fixed_child, word] & kept[sibling, word]
        inner_size -= _get_log_size(tree, word, intersection)
        eliminated_size += _get_log_size(
            tree, word, intersection & ~(kept[moved_child, word] | kept[top, word])
        )
        top_size += _get_log_size(tree, word, kept[moved_child, word] & ~kept[top, word])
    old_log_size = _add_log2(tree.log_sizes[inner], tree.log_sizes[top])
    delta = _add_log2(inner_size, top_size) - old_log_size
    if delta > 1e-9 and (delta > 12 * temperature or delta > -temperature * math.log(draw_fraction(rng))):
        return
    tree.children[top, side ^ _ONE], tree.children[inner, inner_side ^ _ONE] = moved_child, sibling
    tree.log_sizes[inner], tree.log_sizes[top], tree.log_kept[inner] = (
        inner_size,
        top_size,
        inner_size - eliminated_size,
    )
    for word in range(kept.shape[1]):
        kept[inner, word] = (kept[fixed_child, word] | kept[sibling, word]) & (
            kept[moved_child, word] | kept[top, word]
        )


@inline_kernel
def _add_log2(first: float, second: float) -> float:
    return max(first, second) + math.log2(1.0 + 2.0 ** -abs(first - second))


@inline_kernel
def _get_log_size(tree: _ContractionTree, word: int, bits: np.uint64) -> float:
    total = 0.0
    while bits:
        total += tree.log_domains[np.uint64(64 * word + count_trailing_zeros(bits))]
        bits &= bits - _ONE
    return total
