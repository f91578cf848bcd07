"""Restarts as an action of the default policy, on a virtual clock."""

import math
import random
from pathlib import Path

import pytest

from engine.problems.generic import GenericProblem
from engine.protocol.events.race import SolverRestarted
from engine.race.backends.virtual import RecordedPool, VirtualBackend
from engine.race.config import PolicyConfig
from engine.race.policies import load_policy
from engine.race.simulation import create_virtual_batch
from tests.unit.race.factories import make_solvers

NO_RESTARTS = PolicyConfig(restart_min_wins=math.inf)


def run_batch(config, depends_on_seed):
    """Return the total time and the number of restarts. Half of the runs are 100 times as long."""
    rng, events = random.Random(1), []
    first_runtimes = [rng.choice([1, 100]) * rng.uniform(0.5, 1) for _ in range(40)]

    class SeededPool(RecordedPool):
        def draw_runtime(self, solver):
            return rng.choice(first_runtimes) if depends_on_seed else super().draw_runtime(solver)

    backend = VirtualBackend(
        lambda index: (GenericProblem(path=Path(), format=""), SeededPool([first_runtimes[index]]))
    )
    solvers, names = make_solvers("a", formats=None, is_randomised=True), list(map(str, range(40)))
    batch = create_virtual_batch(
        solvers, load_policy("index", solvers, None, config), backend, names, 1e4, events.append
    )
    batch.run(list)
    assert all(result.winner == "a" for result in batch.results.values())
    return backend.now(), sum(isinstance(event, SolverRestarted) for event in events)


def test_restarts_shorten_a_heavy_tailed_solver():
    (restarted, restart_count), (plain, _) = (
        run_batch(config, True) for config in (PolicyConfig(), NO_RESTARTS)
    )
    assert restart_count > 5
    assert restarted < plain / 2


def test_restarts_cost_little_where_the_instance_decides_the_time():
    assert run_batch(PolicyConfig(), False)[0] == pytest.approx(run_batch(NO_RESTARTS, False)[0], rel=0.1)
