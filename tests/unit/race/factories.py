"""Solvers, race records and synthetic scenarios for the tests of this package."""

import math

import numpy as np

from engine.protocol.enums import EndReason
from engine.protocol.events.race import AlgorithmRun, RaceRecord
from engine.race.policies import load_policy
from engine.race.simulation import create_recorded_solvers, simulate
from engine.solvers.base import Solver
from engine.storage.aslib import Scenario


def make_solvers(names, **fields):
    return [Solver(name, "", print, **{"family": name} | fields) for name in names]


def make_record(winner, samples=(), x=0.0, **cpu_by_solver):
    runs = [
        AlgorithmRun(name, list(samples), cpu, EndReason.WON if name in winner else EndReason.LOST)
        for name, cpu in cpu_by_solver.items()
    ]
    return RaceRecord(0, "file", {"x": x}, runs)


def make_scenario(times, features=None):
    """The solvers are named a, b, c and so on. By default all instances have the same features."""
    row_count, solver_count = times.shape
    instances = [f"i{row}" for row in range(row_count)]
    solvers = list("abcdefgh"[:solver_count])
    return Scenario("synthetic", 100.0, solvers, instances, times, features or [{"x": 0.0}] * row_count)


def make_partitioned_scenario(instance_count):
    """Each of four solvers solves one quarter of one feature's range. The other feature is noise."""
    rng = np.random.default_rng(0)
    features = rng.random((instance_count, 2))
    times = np.full((instance_count, 4), math.inf)
    times[np.arange(instance_count), (4 * features[:, 0]).astype(int)] = rng.uniform(5, 10, instance_count)
    return make_scenario(times, [{"signal": signal, "noise": noise} for signal, noise in features.tolist()])


def simulate_policy(scenario, name, records=()):
    """Return the time of each race, and the events with their times."""
    events, policy = [], load_policy(name, create_recorded_solvers(scenario), None)
    policy.reset(records)
    return simulate(scenario, policy, 0, lambda *timed_event: events.append(timed_event)), events
