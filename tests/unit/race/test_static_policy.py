import numpy as np
import pytest

from engine.protocol.events.race import InstanceEnded
from tests.unit.race.factories import make_record, make_scenario, simulate_policy


@pytest.mark.parametrize(("name", "expected_solvers"), [("static:1", "d"), ("static:2", "bd")])
def test_only_the_solvers_predicted_best_get_cpu_time(name, expected_solvers):
    past_times = {"a": 40, "b": 2, "c": 20, "d": 1}
    records = [make_record(solver, **{solver: cpu}) for solver, cpu in past_times.items() for _ in range(10)]
    # a and c would finish first, and the selected solvers run far beyond their forecasts.
    _, events = simulate_policy(make_scenario(np.array([[0.1, 30.0, 0.1, 30.0]])), name, records)
    (result,) = (event.result for _, event in events if isinstance(event, InstanceEnded))
    cpu_by_solver = {solver: cpu for solver, cpu in result.cpu_s.items() if cpu > 0}
    assert cpu_by_solver == pytest.approx(dict.fromkeys(expected_solvers, 30.0), rel=0.1)
