"""Beam search on the heuristic's residuals, for a good solution before branch and bound starts.

Partial solutions that agree on every variable in a later context are merged, so independent components do
not multiply. They are compared by hash; a collision can only reduce solution quality.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from engine.aobb.ordering.pseudotree import PseudoTree
from engine.aobb.search.space import GREEDY, VALUE, CompiledSearchSpace, fill_residuals
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.rng import mix_bits


class _Beam(NamedTuple):
    costs: Array
    hashes: Array
    paths: Array


class _Candidates(NamedTuple):
    costs: Array
    hashes: Array
    parents: Array
    values: Array
    slots: Array
    """A hash table of indices into the other arrays. An index past the candidate count is an empty slot."""


def run_beam_search(
    tree: PseudoTree, space: CompiledSearchSpace, width: int, limit: float, on_step: Callable[[], None]
) -> Array | None:
    """Return the values of a solution whose residuals total less than `limit`, or None."""
    searched_variables = np.flatnonzero(space.variables["is_searched"]).tolist()
    expired_depths = _find_expired_depths(tree, searched_variables)
    capacity = width * max(tree.domains[variable] for variable in searched_variables)
    slots = np.zeros(1 << (2 * capacity).bit_length(), np.int32)
    candidates = _Candidates(
        np.empty(capacity),
        np.empty(capacity, np.uint64),
        np.empty(capacity, np.int32),
        np.empty(capacity, VALUE),
        slots,
    )
    beam = _Beam(np.zeros(1), np.zeros(1, np.uint64), np.zeros((1, tree.height + 1), VALUE))
    residuals, backpointers = np.empty(max(tree.domains)), []
    for variable in searched_variables:
        count = _expand_beam(
            space, beam, variable, np.array(expired_depths[variable], np.int64), limit, candidates, residuals
        )
        if not count:
            return None
        kept = np.arange(count)
        if count > width:
            kept = np.argpartition(candidates.costs[:count], width)[:width]
        parents, values = candidates.parents[kept], candidates.values[kept]
        beam = _Beam(candidates.costs[kept], candidates.hashes[kept], beam.paths.take(parents, axis=0))
        beam.paths[:, tree.depths[variable]] = values
        backpointers.append((parents, values))
        on_step()
    solution = np.full(len(tree.domains), GREEDY, VALUE)
    index = beam.costs.argmin()
    for variable, (parents, values) in zip(reversed(searched_variables), reversed(backpointers), strict=True):
        solution[variable], index = values[index], parents[index]
    return solution


def _find_expired_depths(tree: PseudoTree, searched_variables: list[int]) -> dict[int, list[int]]:
    """Map each variable to the depths of the values that no later variable depends on."""
    last_use = {
        ancestor: variable
        for variable in searched_variables
        for ancestor in (*tree.contexts[variable], variable)
    }
    expired_depths: dict[int, list[int]] = {variable: [] for variable in searched_variables}
    for ancestor, variable in last_use.items():
        expired_depths[variable].append(tree.depths[ancestor])
    return expired_depths


@kernel
def _expand_beam(
    space: CompiledSearchSpace,
    beam: _Beam,
    variable: int,
    expired_depths: Array,
    limit: float,
    candidates: _Candidates,
    residuals: Array,
) -> int:
    variable_info = space.variables[variable]
    count = 0
    for parent in range(len(beam.costs)):
        path = beam.paths[parent]
        fill_residuals(space, variable, path, residuals)
        for value in range(variable_info.domain):
            cost = beam.costs[parent] + residuals[value]
            if cost >= limit:
                continue
            path[variable_info.depth] = value
            digest = beam.hashes[parent] ^ _hash_value(path, variable_info.depth)
            for index in range(len(expired_depths)):
                digest ^= _hash_value(path, expired_depths[index])
            slot = digest & np.uint64(len(candidates.slots) - 1)
            index = candidates.slots[slot]
            if index >= count or candidates.hashes[index] != digest:
                index = candidates.slots[slot] = count
                count += 1
            elif candidates.costs[index] <= cost:
                continue
            candidates.costs[index], candidates.hashes[index] = cost, digest
            candidates.parents[index], candidates.values[index] = parent, value
    return count


@inline_kernel
def _hash_value(path: Array, depth: int) -> np.uint64:
    return mix_bits(np.uint64((depth + 1) * 65536 + path[depth]))
