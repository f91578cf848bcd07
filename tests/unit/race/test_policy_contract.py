"""The contract of `Policy`, for every registered policy."""

import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from engine.protocol.errors import InputError
from engine.protocol.events.race import FORECAST_LEVELS, InstanceEnded
from engine.race.policies import POLICY_NAMES, load_policy
from engine.race.policies.base import Forecaster, InstanceContext
from engine.race.solver_run import SolverRun
from tests.unit.race.factories import make_partitioned_scenario, make_record, make_solvers, simulate_policy

SOLVERS = make_solvers("abcd")
INSTANCE = InstanceContext(0, "new", "file", {"x": 0.0}, 100.0, 7, 10)
RECORDS = [make_record("b", a=1, b=1, c=1, d=1)] * 6


def make_runs():
    """Solver 2 has ended."""
    return {index: SolverRun(index, SOLVERS[index], None, cpu=0.1 * index) for index in (0, 1, 3)}


@pytest.mark.parametrize("records", [[], RECORDS], ids=["no history", "history"])
@pytest.mark.parametrize("eligible", [(0, 1, 3), (3,), ()])
@pytest.mark.parametrize("name", POLICY_NAMES)
def test_allocation_ranks_all_runs_and_weights_only_eligible_solvers(name, eligible, records):
    policy, runs = load_policy(name, SOLVERS, None), make_runs()
    policy.reset(records)
    instance_policy = policy.create_instance_policy(INSTANCE)
    weights, ranks, _ = instance_policy.allocate(runs, dict.fromkeys(eligible, 1.0), 100.0)
    assert ranks.keys() == runs.keys()
    assert min(ranks.values()) == 1
    assert weights.keys() <= set(eligible)
    assert bool(weights) == bool(eligible)
    assert all(0 < weight < math.inf for weight in weights.values())
    assert len(instance_policy.explain_allocation(runs).splitlines()) == 1
    if isinstance(instance_policy, Forecaster):
        forecasts = instance_policy.compute_forecasts(runs)
        assert forecasts.keys() == (runs.keys() if records else set())
        for forecast in forecasts.values():
            assert len(forecast.remaining_seconds) == len(FORECAST_LEVELS)
            assert forecast.remaining_seconds == sorted(forecast.remaining_seconds)


@pytest.mark.parametrize("name", POLICY_NAMES)
def test_reset_discards_earlier_records(name):
    used, unused = (load_policy(name, SOLVERS, None) for _ in range(2))
    for record in RECORDS:
        used.update(record)
    allocations = []
    for policy in (used, unused):
        policy.reset([])
        assert policy.race_count == 0
        allocations.append(policy.create_instance_policy(INSTANCE).allocate(make_runs(), {0: 1, 1: 1}, 100.0))
    assert allocations[0] == allocations[1]


@pytest.mark.parametrize("name", POLICY_NAMES)
def test_events_do_not_depend_on_censored_run_times(name):
    scenario = make_partitioned_scenario(12)
    scenario = replace(
        scenario, times=np.minimum(scenario.times, np.random.default_rng(1).uniform(4, 60, (12, 4)))
    )
    _, events = simulate_policy(scenario, name)
    times = scenario.times.copy()
    for _, event in events:
        if isinstance(event, InstanceEnded):
            row = scenario.instances.index(event.result.instance)
            for column, solver in enumerate(scenario.solvers):
                if solver != event.result.winner:
                    times[row, column] = event.result.cpu_s[solver] + 0.01 if column % 2 else math.inf
    assert not np.array_equal(times, scenario.times)
    assert simulate_policy(replace(scenario, times=times), name)[1] == events


@pytest.mark.parametrize("name", ["static", "static:0", "index:2", ""])
def test_unknown_policy_name_is_an_input_error(name):
    with pytest.raises(InputError, match="--policy"):
        load_policy(name, SOLVERS, None)


def test_registry_does_not_import_numpy():
    script = "import sys, engine.race.policies; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
