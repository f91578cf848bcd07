"""The pseudo tree and the heuristic as flat arrays, and the evaluation of residuals.

A `path` holds the values of a variable's ancestors, by depth.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from engine.aobb.heuristics.minibuckets import MiniBucketTables
from engine.aobb.ordering.pseudotree import PseudoTree
from engine.aobb.preprocessing.factors import Factor, get_address
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.intrinsics import as_float_pointer

VALUE = np.int16
GREEDY = -1
"""In a solution: take the value with the least residual, which is optimal where the heuristic is exact."""
UNKNOWN = -2
"""In a solution: this subtree's cost came from the cache, and its values are still to be found."""
NONE = 0
"""No child or sibling; the root is neither."""

_VARIABLE = np.dtype(
    [
        ("domain", np.uint32),
        ("depth", np.uint32),
        ("end", np.uint32),
        ("first_child", np.uint32),  # children and siblings: only those that are searched
        ("next_sibling", np.uint32),
        ("incoming", np.uint32),  # terms: incoming up to outgoing, outgoing up to key, then the key
        ("outgoing", np.uint32),
        ("key", np.uint32),
        ("is_cached", np.bool_),
        ("is_searched", np.bool_),
    ],
    align=True,
)
_TERM = np.dtype([("base", np.int64), ("first", np.uint32), ("last", np.uint32)], align=True)
_AXIS = np.dtype([("stride", np.int64), ("depth", np.uint32)], align=True)


class CompiledSearchSpace(NamedTuple):
    """Holds raw addresses of the mini-bucket tables, so the caller must keep those tables alive."""

    variables: Array
    terms: Array
    """Linear functions of the path: the address of a table's row, or a context's key."""
    axes: Array


def build_space(tree: PseudoTree, tables: MiniBucketTables) -> CompiledSearchSpace:
    variables, terms = [], []
    axes: list[tuple[int, int]] = []

    def add_term(base: int, scope: tuple[int, ...], strides: tuple[int, ...]) -> None:
        terms.append((base, len(axes), len(axes) + len(scope)))
        axes.extend((stride, tree.depths[variable]) for variable, stride in zip(scope, strides, strict=True))

    def add_tables(factors: list[Factor], fixed: slice) -> int:
        for scope, costs in factors:
            add_term(get_address(costs), scope[fixed], costs.strides[fixed])
        return len(terms)

    next_siblings: dict[int, int] = {}
    keys = _assign_key_ranges(tree, tables.is_searched)
    for variable, context in enumerate(tree.contexts):
        children = [child for child in tree.children[variable] if tables.is_searched[child]] + [NONE]
        next_siblings.update(pairwise(children))
        incoming = len(terms)
        outgoing = add_tables(tables.incoming[variable], slice(-1))
        key = add_tables(tables.outgoing[variable], slice(None))
        if variable in keys:
            sizes = [tree.domains[ancestor] for ancestor in context]
            add_term(keys[variable], context, tuple(math.prod(sizes[:index]) for index in range(len(sizes))))
        shape = tree.domains[variable], tree.depths[variable], tree.ends[variable]
        links = children[0], next_siblings.get(variable, NONE)
        variables.append(
            (*shape, *links, incoming, outgoing, key, variable in keys, tables.is_searched[variable])
        )
    return CompiledSearchSpace(np.array(variables, _VARIABLE), np.array(terms, _TERM), np.array(axes, _AXIS))


def _assign_key_ranges(tree: PseudoTree, is_searched: list[bool]) -> dict[int, int]:
    """Return the first key of each cached variable. A key encodes its context exactly, without collisions."""
    sizes = {
        variable: math.prod(tree.domains[ancestor] for ancestor in context)
        for variable, context in enumerate(tree.contexts)
        # A context made of the parent and its context is a dead cache: it recurs only with the parent's.
        if is_searched[variable] and len(context) <= len(tree.contexts[tree.parents[variable]])
    }
    first_keys, next_key = {}, 1
    for variable in sorted(sizes, key=sizes.__getitem__):
        if next_key + sizes[variable] < 2**63:
            first_keys[variable] = next_key
            next_key += sizes[variable]
    return first_keys


@inline_kernel
def evaluate_term(space: CompiledSearchSpace, term: int, path: Array) -> int:
    total: int = space.terms[term].base
    for axis in range(space.terms[term].first, space.terms[term].last):
        total += space.axes[np.uint64(axis)].stride * path[space.axes[np.uint64(axis)].depth]
    return total


@inline_kernel
def fill_residuals(space: CompiledSearchSpace, variable: int, path: Array, residuals: Array) -> None:
    """Write each value's increase of the heuristic bound to `residuals`. `path` must have a finite cost."""
    variable_info = space.variables[variable]
    outgoing_cost = 0.0
    for term in range(variable_info.outgoing, variable_info.key):
        outgoing_cost += as_float_pointer(evaluate_term(space, term, path))[0]
    for value in range(variable_info.domain):
        residuals[value] = -outgoing_cost
    for term in range(variable_info.incoming, variable_info.outgoing):
        row = as_float_pointer(evaluate_term(space, term, path))
        for value in range(variable_info.domain):
            residuals[value] += row[value]


@inline_kernel
def find_min_index(residuals: Array, domain: int) -> int:
    best = 0
    for value in range(1, domain):
        if residuals[value] < residuals[best]:
            best = value
    return best


@kernel
def trace_solution(
    space: CompiledSearchSpace,
    start: int,
    end: int,
    path: Array,
    values: Array,
    costs: Array,
    residuals: Array,
) -> int:
    """Follow a solution from `start`, resolving its GREEDY values and storing each residual in `costs`.

    Return the first UNKNOWN variable, with `path` leading to it, or else `end`. On return, `residuals`
    holds those of all values of the last variable.
    """
    for variable in range(start, end):
        variable_info = space.variables[variable]
        if variable_info.is_searched and values[variable] == UNKNOWN:
            return variable
        fill_residuals(space, variable, path, residuals)
        if not variable_info.is_searched or values[variable] == GREEDY:
            values[variable] = find_min_index(residuals, variable_info.domain)
        path[variable_info.depth] = values[variable]
        costs[variable] = residuals[values[variable]]
    return end
