"""Properties of the remaining work estimate that hold for any tuning."""

import math

import pytest

from engine.aobb.config import DEFAULT_CONFIG, SearchConfig
from engine.aobb.estimation.feature_names import FEATURE_NAMES, PRIVATE_NODES_INDEX, SHARED_NODES_INDEX
from engine.aobb.estimation.remaining_work import RemainingWorkEstimator
from engine.aobb.parallel.splitter import Subproblem
from engine.protocol.events import TimedEvent
from engine.protocol.events.search import Prediction, SearchProgress
from engine.state import SearchState

NODE_COUNT = 10**6
"""The actual and the predicted size of every subproblem."""
CONFIGS = [
    DEFAULT_CONFIG,
    SearchConfig(remaining_scale=0.5, cache_growth_exponent=0.9, trend_weight=0.6, max_running_progress=0.9),
    SearchConfig(remaining_scale=4, overlap_exponent=0.6, trend_weight=0.05, max_cache_discount=100),
]


@pytest.fixture(params=CONFIGS)
def config(request):
    return request.param


def make_subproblem(sampled_size=NODE_COUNT, overlap=1):
    features = [0.0] * len(FEATURE_NAMES)
    features[SHARED_NODES_INDEX] = math.log10(sampled_size / overlap)
    features[PRIVATE_NODES_INDEX] = math.log10(sampled_size)
    return Subproblem(None, features, Prediction(math.log10(NODE_COUNT), []), sampled_size, limit=1.0)


def estimate_nodes(config, has_shared_cache, solved_count, waiting_count, **fields):
    estimator, subproblem = RemainingWorkEstimator(has_shared_cache, config), make_subproblem(**fields)
    for _ in range(solved_count):
        estimator.record_solved(subproblem)
    return estimator.estimate_remaining_nodes(solved_count * NODE_COUNT, {}, [subproblem] * waiting_count)


@pytest.mark.parametrize("has_shared_cache", [True, False])
@pytest.mark.parametrize("bias", [0.01, 100])
def test_constant_sampler_bias_cancels(config, has_shared_cache, bias):
    biased = estimate_nodes(config, has_shared_cache, 25, 75, sampled_size=bias * NODE_COUNT)
    assert biased == pytest.approx(estimate_nodes(config, has_shared_cache, 25, 75))


@pytest.mark.parametrize("solved_count", [25, 50, 90])
def test_estimate_is_exact_for_equal_subproblems_with_private_caches(config, solved_count):
    waiting_count = 100 - solved_count
    assert estimate_nodes(config, False, solved_count, waiting_count) == pytest.approx(
        waiting_count * NODE_COUNT
    )


@pytest.mark.parametrize("has_shared_cache", [True, False])
def test_estimate_increases_from_zero_with_the_waiting_work(config, has_shared_cache):
    estimates = [estimate_nodes(config, has_shared_cache, 50, count) for count in (0, 1, 10, 1000)]
    assert 0 == estimates[0] < estimates[1] < estimates[2] < estimates[3]


def test_predictions_are_used_until_a_subproblem_is_solved(config):
    assert estimate_nodes(config, True, 0, 3, sampled_size=5) == pytest.approx(3 * NODE_COUNT)


@pytest.mark.parametrize("has_shared_cache", [True, False])
def test_estimate_for_an_overrun_grows_with_its_node_count(config, has_shared_cache):
    def estimate_overrun(node_count):
        estimator = RemainingWorkEstimator(has_shared_cache, config)
        return estimator.estimate_remaining_nodes(node_count, {make_subproblem(): node_count}, [])

    assert estimate_overrun(50 * NODE_COUNT) == pytest.approx(10 * estimate_overrun(5 * NODE_COUNT))
    assert estimate_overrun(5 * NODE_COUNT) > 0


def test_cache_discount_is_bounded(config):
    estimator = RemainingWorkEstimator(True, config)
    estimator.record_solved(make_subproblem(overlap=40))
    estimate = estimator.estimate_remaining_nodes(NODE_COUNT, {}, [make_subproblem(10**15, overlap=40)])
    assert estimate >= 10**15 / config.max_cache_discount


def test_overlap_reduces_the_estimate_only_with_a_shared_cache(config):
    assert estimate_nodes(config, True, 50, 50, overlap=10) < estimate_nodes(config, True, 50, 50)
    assert estimate_nodes(config, False, 50, 50, overlap=10) == estimate_nodes(config, False, 50, 50)


def test_faster_decline_of_open_work_reduces_the_estimate(config):
    def estimate_after_decline(previous_count):
        estimator = RemainingWorkEstimator(True, config)
        estimator.record_solved(make_subproblem(50 * NODE_COUNT))
        estimator.estimate_remaining_nodes(40 * NODE_COUNT, {}, [make_subproblem()] * previous_count)
        return estimator.estimate_remaining_nodes(50 * NODE_COUNT, {}, [make_subproblem()] * 50)

    assert estimate_after_decline(50) > estimate_after_decline(100) > estimate_after_decline(400)


def test_temporary_slowdown_does_not_increase_the_remaining_time():
    state, node_count = SearchState(), 0
    assert state.remaining_seconds is None
    for second, rate in enumerate([NODE_COUNT] * 20 + [NODE_COUNT // 3] * 10):
        node_count += rate
        state.apply(TimedEvent(second, SearchProgress(node_count, {}, 7 * NODE_COUNT)))
    assert state.remaining_seconds == pytest.approx(7)
