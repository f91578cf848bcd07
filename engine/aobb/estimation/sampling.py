"""Estimation of a subproblem's node count under a cost limit, by stratified sampling of paths.

At each variable the sampled paths are expanded and then resampled, each with a weight for the paths that it
represents. That estimates the size of a tree. The cache merges paths that differ only outside a variable's
context, so the count is divided by the branching factor of each ancestor outside the context.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.ordering.pseudotree import ROOT, PseudoTree
from engine.aobb.parallel.frontier import OrNode
from engine.aobb.search.space import NONE, VALUE, CompiledSearchSpace, fill_residuals
from engine.jit.arrays import Array
from engine.jit.compilation import inline_kernel, kernel
from engine.jit.rng import create_rng_state, draw_fraction

_SAMPLE = np.dtype([("cost", np.float64), ("weight", np.float64)])
_CANDIDATE = np.dtype(
    [
        *_SAMPLE.descr,
        ("importance", np.float64),
        ("parent", np.uint32),
        ("value", VALUE),
        ("stratum", np.uint16),
    ]
)


class NodeCountEstimate(NamedTuple):
    """Estimated OR node counts of a subproblem."""

    uncached: float
    private_cache: float
    shared_cache: float
    """Its share of the nodes if all subproblems use one cache."""
    sampled_variable_count: float


class _SamplerState(NamedTuple):
    samples: Array
    """Shape (slots, sample count)."""
    paths: Array
    counts: Array
    slots: Array
    """Shape (variables, 2): the slots of each variable's input and output samples."""
    candidates: Array
    strata: Array
    residuals: Array
    rng: Array
    stratum_exponent: float
    widest_level_cutoff: float
    total_nodes_cutoff: float


class _Contexts(NamedTuple):
    depths: Array
    """The depths of the variables in each context, concatenated."""
    starts: Array
    log_branchings: Array
    """By depth, summed from the root along the branch that is being sampled."""
    merge_exponent: float


class StratifiedSampler:
    def __init__(
        self,
        tree: PseudoTree,
        space: CompiledSearchSpace,
        sample_count: int,
        config: SearchConfig = DEFAULT_CONFIG,
    ) -> None:
        # A last child may overwrite its parent's input, so a chain alternates between two slots.
        has_sibling, branch_counts = (space.variables["next_sibling"] != NONE).tolist(), [0]
        for variable, parent in enumerate(tree.parents[1:], 1):
            branch_counts.append(branch_counts[parent] + has_sibling[variable])
        outputs = 2 * np.array(branch_counts) + np.array(tree.depths) % 2
        slots = np.column_stack([outputs[tree.parents], outputs])
        slots[ROOT, 0], count = 1, int(outputs.max()) + 2
        self._space = space
        self._state = _SamplerState(
            np.zeros((count, sample_count), _SAMPLE),
            np.zeros((count, sample_count, tree.height + 1), VALUE),
            np.zeros(count, np.int64),
            slots,
            np.empty(sample_count * max(tree.domains), _CANDIDATE),
            np.empty(config.stratum_count),
            np.empty(max(tree.domains)),
            create_rng_state(0),
            float(config.stratum_exponent),
            float(config.widest_level_cutoff),
            float(config.total_nodes_cutoff),
        )
        self._contexts = _Contexts(
            space.variables["depth"][np.fromiter(chain.from_iterable(tree.contexts), np.int64)],
            np.cumsum([0, *map(len, tree.contexts)]),
            np.zeros(tree.height + 2),
            float(config.context_merge_exponent),
        )

    def estimate_nodes(self, node: OrNode, limit: float) -> NodeCountEstimate:
        state, slot, depth = self._state, self._state.slots[node.variable, 0], len(node.path)
        state.samples[slot, 0], state.counts[slot] = (0.0, 1.0), 1
        state.paths[slot, 0, :depth] = node.path
        self._contexts.log_branchings[: depth + 1] = node.log_branchings
        return NodeCountEstimate(*_sample_subtree(self._space, state, self._contexts, node.variable, limit))


@kernel
def _sample_subtree(
    space: CompiledSearchSpace, state: _SamplerState, contexts: _Contexts, top: int, limit: float
) -> tuple[float, float, float, float]:
    variable, uncached_total, private_total, shared_total, sampled_count = top, 0.0, 0.0, 0.0, 0.0
    widest_level = 0.0
    while variable < space.variables[top].end:
        variable_info, slot = space.variables[variable], state.slots[variable, 0]
        path_count = (
            _sum_weights(state.samples[slot, : state.counts[slot]]) if variable_info.is_searched else 0.0
        )
        private_count = path_count * _get_distinct_fraction(
            contexts, variable, space.variables[top].depth, variable_info.depth
        )
        uncached_total, private_total, widest_level = (
            uncached_total + path_count,
            private_total + private_count,
            max(widest_level, private_count),
        )
        shared_total += path_count * _get_distinct_fraction(contexts, variable, 0, variable_info.depth)
        if private_count <= max(
            state.widest_level_cutoff * widest_level, state.total_nodes_cutoff * private_total
        ):
            variable = variable_info.end
            continue
        candidates = state.candidates[: _expand_samples(space, state, variable, limit)]
        branching = max(
            _assign_importance(candidates, state.strata, state.stratum_exponent) / path_count, 1.0
        )
        _resample_candidates(state, candidates, variable, variable_info.depth)
        contexts.log_branchings[variable_info.depth + 1] = contexts.log_branchings[
            variable_info.depth
        ] + math.log(branching)
        variable, sampled_count = variable + 1, sampled_count + 1
    return uncached_total, private_total, shared_total, sampled_count


@inline_kernel
def _sum_weights(samples: Array) -> float:
    total = 0.0
    for index in range(len(samples)):
        total += samples[index].weight
    return total


@inline_kernel
def _get_distinct_fraction(contexts: _Contexts, variable: int, start: int, depth: int) -> float:
    """Return the fraction of paths from depth `start` to `variable` that have distinct contexts."""
    sums = contexts.log_branchings
    log_merged = sums[depth] - sums[start]
    for index in range(contexts.starts[variable], contexts.starts[variable + 1]):
        context_depth = contexts.depths[index]
        if context_depth >= start:
            log_merged -= sums[context_depth + 1] - sums[context_depth]
    return math.exp(-contexts.merge_exponent * log_merged)


@inline_kernel
def _expand_samples(space: CompiledSearchSpace, state: _SamplerState, variable: int, limit: float) -> int:
    """Store each extension of a sample that costs less than `limit` as a candidate; return the count."""
    slot, count = state.slots[variable, 0], 0
    for parent in range(state.counts[slot]):
        sample = state.samples[slot, parent]
        fill_residuals(space, variable, state.paths[slot, parent], state.residuals)
        for value in range(space.variables[variable].domain):
            cost = max(sample.cost + state.residuals[value], 0.0)
            if cost < limit:
                candidate, count = state.candidates[count], count + 1
                candidate.cost, candidate.weight = cost, sample.weight
                candidate.parent, candidate.value = parent, value
                candidate.stratum = min(math.floor(cost / limit * len(state.strata)), len(state.strata) - 1)
    return count


@inline_kernel
def _assign_importance(candidates: Array, strata: Array, exponent: float) -> float:
    """Set each candidate's importance, and return their total weight.

    Cheap paths are rare and have the largest subtrees, so they get a higher importance.
    """
    for stratum in range(len(strata)):
        strata[stratum] = 0.0
    for index in range(len(candidates)):
        strata[candidates[index].stratum] += candidates[index].weight
    total_weight = 0.0
    for stratum in range(len(strata)):
        if strata[stratum] > 0:
            total_weight += strata[stratum]
            strata[stratum] = total_weight**-exponent
    for index in range(len(candidates)):
        candidates[index].importance = candidates[index].weight * strata[candidates[index].stratum]
    return total_weight


@inline_kernel
def _get_inclusion_scale(candidates: Array, capacity: int) -> float:
    """Return the inclusion probability per unit of importance that keeps at most `capacity` candidates.

    The excess of probabilities above 1 is redistributed to the other candidates.
    """
    if len(candidates) <= capacity:
        return math.inf
    scale = 0.0
    for _ in range(3):
        certain_count, importance = 0, 0.0
        for index in range(len(candidates)):
            is_certain = candidates[index].importance * scale >= 1
            certain_count, importance = (
                certain_count + is_certain,
                importance + candidates[index].importance * (not is_certain),
            )
        scale = (capacity - certain_count) / importance if certain_count < capacity else scale
    return scale


@inline_kernel
def _resample_candidates(state: _SamplerState, candidates: Array, variable: int, depth: int) -> None:
    """Resample systematically: adjacent candidates are similar, so one represents its neighbours well."""
    input_slot, output_slot, capacity = (
        state.slots[variable, 0],
        state.slots[variable, 1],
        state.samples.shape[1],
    )
    scale, cumulative, count = _get_inclusion_scale(candidates, capacity), draw_fraction(state.rng), 0
    for index in range(len(candidates)):
        candidate = candidates[index]
        probability = min(candidate.importance * scale, 1.0)
        cumulative += probability
        if cumulative >= 1 and count < capacity:
            sample, path = state.samples[output_slot, count], state.paths[output_slot, count]
            sample.cost, sample.weight = candidate.cost, min(candidate.weight / probability, 1e100)
            parent_path = state.paths[input_slot, candidate.parent]
            for level in range(depth):
                path[level] = parent_path[level]
            path[depth], cumulative, count = candidate.value, cumulative - 1, count + 1
    state.counts[output_slot] = count
