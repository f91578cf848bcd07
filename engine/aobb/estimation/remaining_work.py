"""Estimation of the number of nodes that remain in a search.

Within one search, the sampler's error tends to be a constant factor. It therefore provides only the ratio
of remaining to completed work, and the searched node count provides the scale.
"""

import math
import statistics
from collections import deque
from collections.abc import Collection, Mapping
from typing import NamedTuple

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.estimation.feature_names import PRIVATE_NODES_INDEX, SHARED_NODES_INDEX
from engine.aobb.parallel.splitter import Subproblem


class _Snapshot(NamedTuple):
    searched_node_count: int
    open_work: float


class RemainingWorkEstimator:
    def __init__(self, has_shared_cache: bool, config: SearchConfig = DEFAULT_CONFIG) -> None:
        self._has_shared_cache, self._config = has_shared_cache, config
        self._solved_work = 0.0
        self._snapshots: deque[_Snapshot] = deque()

    def record_solved(self, subproblem: Subproblem) -> None:
        """Count a subproblem that a worker solved. Pruned and probed ones do not indicate the scale."""
        self._solved_work += subproblem.size

    def estimate_remaining_nodes(
        self, searched_node_count: int, running: Mapping[Subproblem, int], waiting: Collection[Subproblem]
    ) -> float:
        """`running` maps each running subproblem to its node count so far."""
        config, subproblems = self._config, [*running, *waiting]
        completed_work, open_work = self._solved_work, sum(subproblem.size for subproblem in waiting)
        for subproblem, node_count in running.items():
            progress = min(node_count / 10**subproblem.prediction.log_nodes, config.max_running_progress)
            completed_work += progress * subproblem.size
            open_work += (1 - progress) * subproblem.size
        if not (completed_work and open_work):
            return sum(10**subproblem.prediction.log_nodes for subproblem in subproblems)
        ratio = open_work / completed_work
        if not self._has_shared_cache:
            return searched_node_count * ratio
        discounted = searched_node_count * self._discount_ratio(ratio, subproblems)
        estimate = self._blend_with_trend(discounted, _Snapshot(searched_node_count, open_work))
        return max(config.remaining_scale * estimate, searched_node_count * ratio / config.max_cache_discount)

    def _discount_ratio(self, ratio: float, subproblems: Collection[Subproblem]) -> float:
        """Subproblems fill the cache for each other, so nodes grow as a power of the sampled work."""
        overlap = 10 ** statistics.fmean(
            subproblem.features[PRIVATE_NODES_INDEX] - subproblem.features[SHARED_NODES_INDEX]
            for subproblem in subproblems
        )
        exponent = self._config.cache_growth_exponent / overlap**self._config.overlap_exponent
        return float((1 + ratio) ** exponent - 1)

    def _blend_with_trend(self, estimate: float, current: _Snapshot) -> float:
        """Splitting can add open work as fast as it is completed, so its rate of decline also counts."""
        config, oldest = self._config, self._advance_window(current)
        decline = max(math.log(oldest.open_work / current.open_work), config.min_trend_decline)
        trend_estimate = (current.searched_node_count - oldest.searched_node_count) / decline or estimate
        return float(estimate ** (1 - config.trend_weight) * trend_estimate**config.trend_weight)

    def _advance_window(self, current: _Snapshot) -> _Snapshot:
        """Append `current`, and return the oldest snapshot in the trend window."""
        window_start = (1 - self._config.trend_window_fraction) * current.searched_node_count
        while len(self._snapshots) > 1 and self._snapshots[0].searched_node_count < window_start:
            self._snapshots.popleft()
        self._snapshots.append(current)
        return self._snapshots[0]
