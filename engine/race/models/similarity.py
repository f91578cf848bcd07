"""Instance similarity: the fraction of a forest's extra trees in which two instances share a leaf.

It is a survival forest: scikit-learn fits it to each solver's observed minus expected wins, which makes a
split a log-rank test, and to the log run times. The trees are exported as plain lists, so that the engine can
apply them, also to races that ended after the fit.
"""

import numpy as np
from msgspec import Struct

from engine.jit.arrays import Array
from engine.race.config import PolicyConfig

_MIN_LEAF_SIZE = 2
_MISSING_RANK = -1.0
_MAX_NEIGHBOUR_RANK = 100


class Tree(Struct, frozen=True):
    """Lists by node, with the root at 0. A value above the threshold goes right, and NaN goes left."""

    features: list[int]
    thresholds: list[float]
    left_children: list[int]
    """-1 at a leaf."""
    right_children: list[int]


def fit_forest(features: Array, residuals: Array, times: Array, config: PolicyConfig) -> list[Tree]:
    """Fit trees to `features`, (features, races). Return none if the races cannot be split."""
    race_count = len(times)
    if race_count < 2 * _MIN_LEAF_SIZE:
        return []
    # Thresholds are drawn uniformly, so ranks keep outliers from attracting most of them.
    rankings = [_FeatureRanking(values) for values in features]
    if not any(np.ptp(ranking.ranks) for ranking in rankings):
        return []
    from sklearn.ensemble import ExtraTreesRegressor  # Slow to import: never in a live engine process.

    targets = np.column_stack([residuals, config.log_time_weight * np.log(times + 0.01)])
    forest = ExtraTreesRegressor(
        config.tree_count,
        max_features=min(config.split_candidate_count, len(features)),
        min_samples_split=_compute_leaf_size(race_count, config) + 1,
        min_samples_leaf=_MIN_LEAF_SIZE,
        random_state=race_count,
    ).fit(np.column_stack([ranking.ranks for ranking in rankings]), targets)
    trees = [estimator.tree_ for estimator in forest.estimators_]
    split_features = np.concatenate([tree.feature for tree in trees])
    thresholds = np.concatenate([tree.threshold for tree in trees])
    for feature, ranking in enumerate(rankings):
        is_split = split_features == feature
        thresholds[is_split] = ranking.convert_to_values(thresholds[is_split])
    tree_thresholds = np.split(thresholds, np.cumsum([tree.node_count for tree in trees])[:-1])
    return [
        Tree(
            tree.feature.tolist(), values.tolist(), tree.children_left.tolist(), tree.children_right.tolist()
        )
        for tree, values in zip(trees, tree_thresholds, strict=True)
    ]


def compute_similarities(
    forest: list[Tree], features: Array, instance_features: Array, config: PolicyConfig
) -> Array:
    """Return the similarity, from 0 to 1, of each race in `features`, (features, races), to the instance.

    Without a `forest`, as before the first fit, it falls with the rank of the distance.
    """
    race_count = features.shape[1]
    if not forest:
        distances = compute_distances(features, instance_features, config)
        ranks = np.searchsorted(np.sort(distances), distances)
        return np.where(ranks < _MAX_NEIGHBOUR_RANK, (1 + ranks / config.neighbour_rank_scale) ** -2, 0.0)
    # `ExtraTreesRegressor.apply` would need scikit-learn in the engine, whose import was measured at
    # 1.9 s of CPU time, and takes 5 ms for a single row. This loop takes about 1 ms for 500 races.
    values = instance_features.tolist()
    shared_leaf_counts = np.zeros(race_count)
    for tree in forest:
        path = _find_path(tree, values)
        split_features = [tree.features[node] for node in path]
        thresholds = np.array([tree.thresholds[node] for node in path])
        instance_goes_right = instance_features[split_features] > thresholds
        races_go_right = features[split_features] > thresholds[:, None]
        shared_leaf_counts += (races_go_right == instance_goes_right[:, None]).all(axis=0)
    return shared_leaf_counts / len(forest)


def compute_distances(features: Array, instance_features: Array, config: PolicyConfig) -> Array:
    """Return each race's RMS feature difference in standard deviations. A missing value counts as 0."""
    values = np.nan_to_num(np.column_stack([features, instance_features]))
    deviations = np.maximum(values.std(axis=1), config.min_relative_deviation * np.abs(values.mean(axis=1)))
    differences = (values[:, :-1] - values[:, -1:]) / (deviations[:, None] + 1e-9)
    distances: Array = np.sqrt(np.square(differences).sum(axis=0) / max(len(instance_features), 1))
    return distances


class _FeatureRanking:
    """The ranks of one feature's values. Ties get their mean rank, and missing values the lowest."""

    def __init__(self, values: Array) -> None:
        is_finite = np.isfinite(values)
        self._values, inverse, counts = np.unique(values[is_finite], return_inverse=True, return_counts=True)
        self._value_ranks = counts.cumsum() - counts / 2
        self.ranks = np.full(len(values), _MISSING_RANK)
        self.ranks[is_finite] = self._value_ranks[inverse]

    def convert_to_values(self, ranks: Array) -> Array:
        """A rank below that of every value separates the missing values from all others."""
        if not len(ranks):
            return ranks
        values: Array = np.interp(ranks, self._value_ranks, self._values, left=np.finfo(float).min)
        return values


def _compute_leaf_size(race_count: int, config: PolicyConfig) -> int:
    return min(config.max_leaf_size, max(race_count // config.min_leaf_count, _MIN_LEAF_SIZE))


def _find_path(tree: Tree, values: list[float]) -> list[int]:
    """Return the inner nodes from the root to the leaf of an instance with the feature `values`."""
    path, node = [], 0
    while tree.left_children[node] >= 0:
        path.append(node)
        goes_right = values[tree.features[node]] > tree.thresholds[node]
        node = tree.right_children[node] if goes_right else tree.left_children[node]
    return path
