import math

import numpy as np

from engine.race.models.time_left import PendingRace, estimate_time_left


def test_equal_durations_give_their_sum_over_the_slots():
    estimate = estimate_time_left([10.0] * 50, [PendingRace(4.0, 10.0), *[PendingRace(0.0, 10.0)] * 9], 2)
    assert (estimate.low, estimate.median, estimate.high) == (48, 48, 48)


def test_a_race_that_outlasts_all_others_is_expected_to_last_as_long_again():
    estimate = estimate_time_left([1.0, 2.0, 3.0], [PendingRace(100.0, math.inf)], 4)
    assert 0 < estimate.low < 50 < estimate.median < 200 < estimate.high


def test_the_interval_is_calibrated_on_independent_durations():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        durations = np.minimum(rng.lognormal(2, 2, 80), 100)
        estimate = estimate_time_left(durations[:40].tolist(), [PendingRace(0.0, 100.0)] * 40, 1)
        covered.append(estimate.low <= durations[40:].sum() <= estimate.high)
    assert 0.7 <= np.mean(covered) <= 0.95
