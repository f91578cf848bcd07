"""The default policy over whole batches, on a virtual clock."""

import random

import numpy as np

from tests.support.running import run_json
from tests.unit.race.factories import make_partitioned_scenario, make_scenario, simulate_policy


def test_features_bring_the_default_policy_near_the_oracle():
    scenario = make_partitioned_scenario(120)
    learned = np.mean(simulate_policy(scenario, "index")[0][60:])
    # Equal shares need no training races.
    uniform = np.mean(simulate_policy(make_scenario(scenario.times[:20]), "uniform")[0])
    oracle = scenario.times.min(axis=1).mean()
    assert learned < 1.6 * oracle < 3 * oracle < uniform


def test_early_winner_does_not_hide_a_faster_solver():
    """b loses the first race, by chance, and would win all the others."""
    times = np.tile([10.0, 6.0], (40, 1))
    times[random.Random(0).sample(range(40), 40)[0]] = 10, 60
    assert np.mean(simulate_policy(make_scenario(times), "index")[0][30:]) < 7


def test_aslib_par10_is_below_the_single_best_solver_and_equal_shares(data, sessions):
    (result,) = run_json("simulate", data / "aslib/CPMP-2015")
    assert (result["scenario"], result["policy"], result["instances"]) == ("CPMP-2015", "index", 527)
    assert [round(result[key]) for key in ("oracle", "single_best", "equal_shares")] == [228, 7003, 3446]
    assert result["oracle"] < result["par10"] < min(result["single_best"], result["equal_shares"])
    assert not list(sessions.glob("*.solvetop"))
