"""Computation of a subproblem's features, in the order of FEATURE_NAMES."""

import math

import numpy as np

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.estimation.sampling import NodeCountEstimate, StratifiedSampler
from engine.aobb.heuristics.minibucket_heuristic import MiniBucketHeuristic
from engine.aobb.parallel.frontier import OrNode
from engine.aobb.search.kernel import SearchStack
from engine.aobb.search.space import CompiledSearchSpace
from engine.jit.arrays import Array
from engine.jit.compilation import kernel


class FeatureExtractor:
    """Only searched variables count, since the others cost no nodes.

    Bounds are relative to the heuristic's bound on the whole model, and on a log scale, so that models of
    any size are comparable.
    """

    def __init__(
        self, heuristic: MiniBucketHeuristic, has_private_cache: bool, config: SearchConfig = DEFAULT_CONFIG
    ) -> None:
        self._max_gap, self._probe_node_count = float(config.max_feature_gap), config.probe_node_count
        sample_count = (
            config.private_cache_sample_count if has_private_cache else config.shared_cache_sample_count
        )
        tree, is_searched = heuristic.tree, heuristic.tables.is_searched
        self._tree, self._ibound, self._space = tree, heuristic.plan.ibound, heuristic.searcher.space
        self._sampler = StratifiedSampler(tree, self._space, sample_count, config)
        self._searched_variables = np.flatnonzero(is_searched)
        self._domains, self._depths = np.array(tree.domains), np.array(tree.depths)
        self._is_leaf = np.array(
            [not any(is_searched[child] for child in children) for children in tree.children]
        )
        self._contexts = np.full((len(self._searched_variables), tree.width), -1, np.int32)
        for row, variable in enumerate(self._searched_variables):
            self._contexts[row, : len(tree.contexts[variable])] = tree.contexts[variable]
        self._structure_cache: dict[int, tuple[list[float], float]] = {}

    def extract_features(self, node: OrNode, limit: float, probe: SearchStack) -> list[float]:
        """`probe` is the search stack after `probe_node_count` nodes."""
        if node.variable not in self._structure_cache:
            self._structure_cache[node.variable] = self._compute_structure(node.variable)
        structure, max_width = self._structure_cache[node.variable]
        top, depth, nodes, depths, pruned, dead_ends, leaves, terminal_depths = probe.counters[0].tolist()
        gap = min(max(limit, 0.0), self._max_gap)
        path_cost = max(node.path_cost, 0.0)
        bounds = [-math.log1p(path_cost + gap), -math.log1p(path_cost), math.log1p(gap)]
        terminals = pruned + dead_ends + leaves
        terminal_depth = terminal_depths / terminals - top if terminals else 0.0
        node_depth = max(depths / nodes - top, 1.0)
        ratios = [pruned / nodes, dead_ends / nodes, leaves / nodes]
        samples = [terminal_depth, node_depth, nodes ** (1 / node_depth)]
        published = [*structure, *bounds, *ratios, *samples, self._ibound, max_width - self._ibound]
        sampled = [math.log10(1 + count) for count in self.estimate_nodes(node, limit)]
        return [
            *published,
            *sampled,
            *_measure_progress(self._space, probe, top, depth, self._max_gap, self._probe_node_count),
        ]

    def estimate_nodes(self, node: OrNode, limit: float) -> NodeCountEstimate:
        return self._sampler.estimate_nodes(node, min(max(limit, 1e-9), self._max_gap))

    def _compute_structure(self, top: int) -> tuple[list[float], float]:
        rows = slice(*np.searchsorted(self._searched_variables, [top, self._tree.ends[top]]))
        variables, contexts = self._searched_variables[rows], self._contexts[rows]
        leaf_depths = self._depths[variables[self._is_leaf[variables]]] - self._depths[top]
        widths = (contexts >= 0).sum(axis=1)
        structure = [
            len(variables),
            *_compute_statistics(self._domains[variables]),
            self._tree.depths[top],
            *_compute_statistics(leaf_depths),
            len(leaf_depths),
            *_compute_statistics(widths),
            *_compute_statistics((contexts >= top).sum(axis=1)),
        ]
        return structure, float(widths.max())


@kernel
def _measure_progress(
    space: CompiledSearchSpace,
    probe: SearchStack,
    top: int,
    depth: int,
    max_gap: float,
    probe_node_count: int,
) -> tuple[float, float]:
    """Measure the probe's progress from the untried values on its path, weighted by their slack."""
    log_untried, early_frame_count = 0.0, 0
    for level in range(top, depth + 1):
        frame, untried = probe.frames[level], 0.0
        limit = min(max(min(frame.limit, frame.best), 1e-9), max_gap)
        for value in range(space.variables[frame.variable].domain):
            untried += min(max(1 - probe.residuals[level, value] / limit, 0.0), 1.0) ** 3
        log_untried += math.log10(1 + untried)
        early_frame_count += frame.entered_at < probe_node_count / 10
    return log_untried, math.log1p(early_frame_count)


def _compute_statistics(values: Array) -> list[float]:
    ordered = np.sort(values)
    median = (ordered[len(ordered) // 2] + ordered[(len(ordered) - 1) // 2]) / 2
    return [
        float(statistic) for statistic in (ordered[0], ordered[-1], ordered.mean(), median, ordered.std())
    ]
