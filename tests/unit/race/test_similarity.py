import msgspec
import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from engine.race.config import PolicyConfig
from engine.race.models.similarity import Tree, compute_similarities, fit_forest

CONFIG = PolicyConfig()


def make_races(race_count=200):
    """The winner depends on feature 0, which is heavy-tailed. The five other features are noise."""
    features = np.random.default_rng(0).normal(size=(6, race_count))
    features[0] = np.exp(10 * features[0])
    return features, (features[0] > 1).astype(int), np.ones(race_count)


def test_similar_races_match_in_the_feature_that_determines_the_winner():
    features, winners, times = make_races()
    forest = fit_forest(features, winners, times, CONFIG)
    for value, expected_winner in ((1e-4, 0), (1e4, 1)):
        similarities = compute_similarities(forest, features, np.array([value, 0, 0, 0, 0, 0]), CONFIG)
        assert np.average(winners == expected_winner, weights=similarities) > 0.95


def test_exported_forest_matches_scikit_learn(monkeypatch):
    fit, leaves = ExtraTreesRegressor.fit, []

    def fit_and_record_leaves(forest, inputs, targets):
        leaves.append(fit(forest, inputs, targets).apply(inputs))
        return forest

    monkeypatch.setattr(ExtraTreesRegressor, "fit", fit_and_record_leaves)
    features, winners, times = make_races()
    features[1], features[2, ::3], features[3], features[4] = features[1].round(), np.nan, np.nan, 7
    encoded = msgspec.json.encode(fit_forest(features, winners, times, CONFIG))
    forest = msgspec.json.decode(encoded, type=list[Tree])
    for race in range(20):
        expected = (leaves[0] == leaves[0][race]).mean(axis=1)
        assert compute_similarities(forest, features, features[:, race], CONFIG) == pytest.approx(expected)


def test_forest_applies_to_races_added_after_the_fit():
    features, winners, times = make_races()
    forest = fit_forest(features[:, :150], winners[:150], times[:150], CONFIG)
    similarities = compute_similarities(forest, features, features[:, 170], CONFIG)
    assert similarities[170] == 1
    assert similarities[winners != winners[170]].mean() < 0.05


def test_nearest_neighbours_are_used_without_a_forest():
    features = np.array([[1.0, 50.0, 2.0, 60.0, 70.0]])
    assert compute_similarities([], features, np.array([1.0]), CONFIG) == pytest.approx(
        [1, 9 / 25, 9 / 16, 9 / 36, 9 / 49]
    )
    assert compute_similarities([], features[:, :0], np.array([1.5]), CONFIG).tolist() == []


@pytest.mark.parametrize("features", [np.ones((2, 8)), np.full((2, 8), np.nan), np.ones((0, 8))])
def test_all_races_are_similar_without_an_informative_feature(features):
    forest = fit_forest(features, np.arange(8) % 2, np.ones(8), CONFIG)
    assert compute_similarities(forest, features, features[:, 0], CONFIG).tolist() == [1] * 8
