from pathlib import Path

import pytest

from benchmarks.harness import make_race_job, run_to_end
from engine.problems.generic import GenericProblem
from engine.protocol.events.race import (
    InstanceEnded,
    InstanceRequeued,
    InstanceResumed,
    InstanceStarted,
    SharesAllocated,
)
from engine.race.backends.virtual import RecordedPool, VirtualBackend
from engine.race.batch import FIRST_BUDGET
from engine.race.policies import load_policy
from engine.race.simulation import create_virtual_batch
from tests.unit.race.factories import make_solvers


def test_hard_instance_is_requeued_and_resumed():
    times, events = [[3 * FIRST_BUDGET], [1.0], [9 * FIRST_BUDGET]], []
    backend = VirtualBackend(
        lambda index: (GenericProblem(path=Path(), format="file"), RecordedPool(times[index]))
    )
    solvers = make_solvers("a", formats=("file",))
    create_virtual_batch(
        solvers, load_policy("index", solvers, None), backend, "xyz", None, events.append
    ).run(list)
    assert [event.instance for event in events if isinstance(event, InstanceStarted)] == [0, 1, 2]
    assert [event.instance for event in events if isinstance(event, InstanceResumed)] == [0, 2]
    budgets = [event.next_budget for event in events if isinstance(event, InstanceRequeued)]
    assert budgets == [2 * FIRST_BUDGET, 4 * FIRST_BUDGET]
    results = [event.result for event in events if isinstance(event, InstanceEnded)]
    assert [result.status for result in results] == ["solved"] * 3
    assert [result.wall_s / FIRST_BUDGET for result in results[1:]] == pytest.approx([3, 9])


def test_concurrent_races_share_the_cores_and_the_last_gets_all(sessions):
    job = make_race_job(sessions, "pigeons:9", "random:30x60")
    if len(job.cpus) < 2:
        pytest.skip("needs two cores")
    live = run_to_end(job)
    assert list(live.state.results) == [1, 0]
    core_counts = [event.cores for event in live.get_events(SharesAllocated) if event.instance == 0]
    assert list(dict.fromkeys(core_counts)) == [1, 2]
