"""Depth-first AND/OR branch and bound with context caching.

Costs are residuals (see `MiniBucketTables`), so 0 is a lower bound on every subproblem. The search returns
a subproblem's optimum if that is below a limit, and otherwise a lower bound. The stack is explicit, so a
search can pause after any node and resume with a lower limit.
"""

import math
from typing import NamedTuple

import numpy as np

from engine.aobb.search.cache import get_bucket_address, read_entry, write_entry
from engine.aobb.search.space import (
    NONE,
    UNKNOWN,
    CompiledSearchSpace,
    evaluate_term,
    fill_residuals,
    find_min_index,
)
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.intrinsics import prefetch

TOLERANCE = 1e-10
"""A branch must improve by this much to be searched, so that rounding does not reopen ties."""

FRAME = np.dtype(
    [
        ("variable", np.uint32),
        ("child", np.uint32),  # the next to solve under the current value; NONE between values
        ("limit", np.float64),
        ("best", np.float64),  # the cost of the best solution found
        ("failed_bound", np.float64),  # the minimum lower bound of the values that failed
        ("total", np.float64),  # the current value's residual, plus its solved children
        ("key", np.int64),
        ("entered_at", np.int64),
    ],
    align=True,
)
COUNTERS = np.dtype(
    [
        (name, np.int64)
        for name in ("top", "depth", "nodes", "depths", "pruned", "dead_ends", "leaves", "terminal_depths")
    ]
)


class SearchStack(NamedTuple):
    """Every array but `counters` is indexed by depth first."""

    frames: Array
    path: Array
    residuals: Array
    """The residuals of the untried values; inf for the others."""
    solutions: Array
    """By variable: the best solution below the variable at this depth."""
    counters: Array


@kernel
def advance(
    space: CompiledSearchSpace,
    cache: Array,
    stack: SearchStack,
    variable: int,
    limit: float,
    node_budget: int,
) -> bool:
    """Search about `node_budget` more nodes below `variable`. Return True once its frame holds the result.

    Zero the counters to start a new subproblem.
    """
    counters = stack.counters[0]
    if counters.nodes == 0:
        counters.top = counters.depth = space.variables[variable].depth
        stack.frames[counters.top].limit = limit
    else:
        _tighten_limits(stack, limit)
        variable = -1
    depth, pause_at = np.uint64(counters.depth), counters.nodes + node_budget
    while True:
        frame = stack.frames[depth]
        is_finished = variable >= 0 and not _open_or_node(space, cache, stack, variable, depth)
        if not is_finished and frame.child == NONE:
            is_finished = not _open_and_node(space, stack, depth)
            if is_finished and frame.key:
                work = counters.nodes - frame.entered_at
                write_entry(
                    get_bucket_address(cache, frame.key),
                    frame.key,
                    min(frame.best, frame.failed_bound),
                    frame.best < frame.limit,
                    work,
                )
        variable = -1
        if is_finished:
            if depth == counters.top:
                return True
            depth -= np.uint64(1)
            _report_to_parent(space, stack, depth)
        elif counters.nodes >= pause_at:
            counters.depth = depth
            return False
        elif frame.child != NONE:
            variable = frame.child
            depth += np.uint64(1)
            stack.frames[depth].limit = min(frame.limit, frame.best) - frame.total


@inline_kernel
def _open_or_node(
    space: CompiledSearchSpace, cache: Array, stack: SearchStack, variable: int, depth: np.uint64
) -> bool:
    """Open an OR node. Return False if the heuristic or the cache resolves it immediately."""
    variable_info, frame, counters = space.variables[variable], stack.frames[depth], stack.counters[0]
    frame.variable, frame.child, frame.key = variable, NONE, 0
    frame.best = frame.failed_bound = math.inf
    frame.entered_at = counters.nodes
    counters.nodes += 1
    counters.depths += np.int64(depth)
    bucket = 0
    if variable_info.is_cached:
        frame.key = evaluate_term(space, variable_info.key, stack.path)
        bucket = get_bucket_address(cache, frame.key)
        prefetch(bucket)
    residuals = stack.residuals[depth]
    fill_residuals(space, variable, stack.path, residuals)
    lower_bound = residuals[find_min_index(residuals, variable_info.domain)]
    if variable_info.is_cached and lower_bound < frame.limit - TOLERANCE:
        lower_bound, is_exact = read_entry(bucket, frame.key)
        # The subproblem's root is searched even on a hit, to recover its values.
        if is_exact and lower_bound < frame.limit - TOLERANCE and depth != counters.top:
            frame.best = lower_bound
            stack.solutions[depth, variable] = UNKNOWN
            return False
    if lower_bound < frame.limit - TOLERANCE:
        return True
    frame.failed_bound = lower_bound
    _count_cutoff(counters, lower_bound, depth)
    return False


@inline_kernel
def _open_and_node(space: CompiledSearchSpace, stack: SearchStack, depth: np.uint64) -> bool:
    """Open the untried AND node with the lowest residual. Return False if none can improve."""
    frame, counters, residuals = stack.frames[depth], stack.counters[0], stack.residuals[depth]
    variable_info = space.variables[frame.variable]
    value = find_min_index(residuals, variable_info.domain)
    if residuals[value] >= min(frame.limit, frame.best) - TOLERANCE:
        frame.failed_bound = min(frame.failed_bound, residuals[value])
        if residuals[value] < math.inf:
            _count_cutoff(counters, residuals[value], depth)
        return False
    frame.total, frame.child = residuals[value], variable_info.first_child
    residuals[value] = math.inf
    stack.path[depth] = value
    counters.nodes += 1
    counters.depths += np.int64(depth)
    if frame.child == NONE:
        counters.leaves += 1
        counters.terminal_depths += np.int64(depth)
        _store_solution(space, stack, depth)
    return True


@inline_kernel
def _report_to_parent(space: CompiledSearchSpace, stack: SearchStack, depth: np.uint64) -> None:
    parent, child = stack.frames[depth], stack.frames[depth + np.uint64(1)]
    parent.total += min(child.best, child.failed_bound)
    if child.best < child.limit:
        parent.child = space.variables[child.variable].next_sibling
        if parent.child == NONE:
            _store_solution(space, stack, depth)
    else:
        parent.child = NONE
        parent.failed_bound = min(parent.failed_bound, parent.total)


@inline_kernel
def _store_solution(space: CompiledSearchSpace, stack: SearchStack, depth: np.uint64) -> None:
    frame = stack.frames[depth]
    frame.best = frame.total
    solution, child_solution = stack.solutions[depth], stack.solutions[depth + np.uint64(1)]
    solution[frame.variable] = stack.path[depth]
    for variable in range(np.uint64(frame.variable + 1), np.uint64(space.variables[frame.variable].end)):
        solution[variable] = child_solution[variable]


@inline_kernel
def _tighten_limits(stack: SearchStack, limit: float) -> None:
    for depth in range(stack.counters[0].top, stack.counters[0].depth + 1):
        frame = stack.frames[depth]
        frame.limit = min(frame.limit, limit)
        limit = min(frame.limit, frame.best) - frame.total


@inline_kernel
def _count_cutoff(counters: np.recarray, cost: float, depth: np.uint64) -> None:
    counters.pruned += cost < math.inf
    counters.dead_ends += cost == math.inf
    counters.terminal_depths += np.int64(depth)
