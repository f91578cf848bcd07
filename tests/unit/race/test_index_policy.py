"""Single allocations of the `index` policy, given a history and the state of a race."""

import math

import pytest

from engine.protocol.events.race import ProgressSample
from engine.race.config import PolicyConfig
from engine.race.models.hazard_learner import HazardLearner
from engine.race.policies import load_policy
from engine.race.policies.base import InstanceContext
from engine.race.policies.index.policy import IndexInstancePolicy
from engine.race.solver_run import SolverRun
from tests.unit.race.factories import make_record, make_solvers


def make_curve(last_progress, gap=None):
    """The curve has stalled if `last_progress` is 0.2."""
    return [ProgressSample(0, 0), ProgressSample(1, 0.2, gap=gap), ProgressSample(2, last_progress, gap=gap)]


def make_runs(solvers, run_fields):
    return {
        index: SolverRun(index, solver, None, **run_fields.get(index, {}))
        for index, solver in enumerate(solvers)
    }


def compute_allocation(records, solvers, run_fields, x=0.0, kind="file", config=None, processes=None):
    """Return the allocation and its explanation. `run_fields` holds fields of `SolverRun` by solver."""
    policy, runs = load_policy("index", solvers, processes, config), make_runs(solvers, run_fields)
    policy.reset(records)
    instance_policy = policy.create_instance_policy(
        InstanceContext(0, "new", kind, {"x": x}, math.inf, 1, 1, has_plateaus=kind == "cnf")
    )
    allocation = instance_policy.allocate(runs, dict.fromkeys(runs, 1.0), math.inf)
    return allocation, instance_policy.explain_allocation(runs)


def compute_weights(*arguments, **options):
    return compute_allocation(*arguments, **options)[0].weights


def test_failure_of_one_solver_changes_the_order_of_two_others():
    """b wins where a has run briefly, and c wins where a has run for long without finishing."""
    records = (
        [make_record("b", a=0.1, b=5, c=5)] * 12
        + [make_record("c", a=40, b=5, c=5)] * 8
        + [make_record("a", a=1, b=0.1, c=0.1)] * 20
    )
    initial, later = (
        compute_allocation(records, make_solvers("abc"), {0: {"cpu": cpu}})[0].ranks for cpu in (0, 30)
    )
    assert initial[1] < initial[2]
    assert later[2] < later[1]


IMPROVING, STALLED = make_curve(0.5), make_curve(0.2)
CURVE_RECORDS = [
    *(make_record(name, IMPROVING, a=4, b=4) for name in "ab"),
    make_record("", STALLED, a=50, b=50),
] * 10
CURVE_RUN_FIELDS = {0: {"cpu": 2, "samples": STALLED}, 1: {"cpu": 2, "samples": IMPROVING}}


def test_stalled_curve_loses_its_share():
    allocation, text = compute_allocation(CURVE_RECORDS, make_solvers("ab", family="one"), CURVE_RUN_FIELDS)
    assert allocation.weights[1] > 0.9
    assert text.startswith("b:")


def test_first_fit_is_applied_to_a_running_race(monkeypatch):
    solvers = make_solvers("ab", family="one")
    learner, runs = HazardLearner(solvers, None, PolicyConfig()), make_runs(solvers, CURVE_RUN_FIELDS)
    learner.reset(CURVE_RECORDS)
    with monkeypatch.context() as patch:
        patch.setattr(learner, "poll_models", lambda _: None)
        policy = IndexInstancePolicy(learner, InstanceContext(0, "new", "file", {"x": 0.0}, math.inf, 1, 1))
        assert policy.allocate(runs, {0: 1, 1: 1}, math.inf).weights[1] == pytest.approx(0.5)
    assert policy.allocate(runs, {0: 1, 1: 1}, math.inf).weights[1] > 0.9


def test_features_select_the_solver_before_the_first_fit(process_manager):
    records = [make_record("a", x=1, a=1, b=1), make_record("b", x=9, a=1, b=1)] * 2
    options = {"processes": process_manager, "config": PolicyConfig(fit_start_delay=math.inf)}
    assert compute_weights(records, make_solvers("ab"), {}, x=1.5, **options)[0] > 0.8
    assert compute_weights(records, make_solvers("ab"), {}, x=8.5, **options)[1] > 0.8


def test_stalled_incomplete_solver_loses_its_share_without_history():
    run_fields = {0: {"cpu": 2, "samples": STALLED}, 1: {"cpu": 2}}
    incomplete, complete = (
        compute_weights([], make_solvers("ab", has_violation_curve=is_incomplete), run_fields)
        for is_incomplete in (True, False)
    )
    assert incomplete[0] < incomplete[1] / 3
    assert complete[0] == pytest.approx(complete[1])


def test_stalled_incomplete_solver_with_the_smaller_gap_ranks_first():
    small_gap, large_gap = make_curve(0.2, gap=1), make_curve(0.2, gap=4)
    records = [
        make_record("a", small_gap, a=4),
        make_record("b", small_gap, b=4),
        make_record("", large_gap, a=50, b=50),
    ] * 10
    # Solver 1's best value has improved since its last sample.
    run_fields = {
        0: {"cpu": 3, "samples": large_gap, "best": 4},
        1: {"cpu": 3, "samples": large_gap, "best": 1},
    }
    assert (
        compute_weights(records, make_solvers("ab", family="one", has_violation_curve=True), run_fields)[1]
        > 0.9
    )


def test_smallest_gap_ranks_first_on_a_formula_without_history():
    def compute_gap_weights(kind, small_gap_cpu):
        run_fields = {
            0: {"cpu": 2, "samples": STALLED, "best": 4},
            1: {"cpu": small_gap_cpu, "samples": STALLED, "best": 1},
        }
        return compute_weights([], make_solvers("ab", has_violation_curve=True), run_fields, kind=kind)

    assert compute_gap_weights("cnf", 2)[1] > 0.8
    assert compute_gap_weights("trap", 2)[1] == pytest.approx(0.5)
    # A solver is not compared with a gap that took far more CPU time.
    assert compute_gap_weights("cnf", 64)[0] > 0.7


def test_failure_of_one_solver_raises_the_forecast_of_another():
    """Instances are easy or hard for both solvers."""
    records = [make_record("ab", a=seconds, b=seconds) for seconds in (0.1, 30)] * 20
    solvers, medians = make_solvers("ab"), []
    for cpu in (0, 5):
        policy, runs = load_policy("index", solvers, None), make_runs(solvers, {0: {"cpu": cpu}})
        policy.reset(records)
        instance_policy = policy.create_instance_policy(
            InstanceContext(0, "new", "file", {"x": 0.0}, 99, 1, 1)
        )
        instance_policy.allocate(runs, {0: 1, 1: 1}, 99)
        medians.append(instance_policy.compute_forecasts(runs)[1].remaining_seconds[2])
    assert medians[1] > 3 * medians[0]


def test_time_goes_to_the_improving_solver_once_a_proof_is_unlikely():
    run_fields = {0: {"cpu": 2}, 1: {"cpu": 2, "last_improvement_cpu": 1.9, "improvement_periods": {1, 5, 7}}}
    proofs, timeouts = [make_record("a", a=4, b=4)] * 20, [make_record("", a=1e6, b=1e6)] * 40
    assert compute_weights(proofs, make_solvers("ab"), run_fields)[0] > 0.8
    allocation, text = compute_allocation(timeouts, make_solvers("ab"), run_fields)
    assert allocation.weights[1] > 0.8
    assert text.startswith("b: likeliest to find a better solution")


def test_exploration_runs_continue_until_the_winner_has_won_a_contested_race():
    uncontested, contested = [make_record("a", a=1, b=0.02)] * 10, [make_record("a", a=1, b=1)]
    solvers = make_solvers("ab")
    allocation, text = compute_allocation(uncontested, solvers, {})
    assert allocation.weights[1] > 0.9
    assert text == "b: exploration run of 1s against a"
    assert compute_weights(uncontested, solvers, {1: {"cpu": 1.1}})[0] > 0.7
    assert compute_weights(uncontested + contested, solvers, {})[0] > 0.9
    assert compute_weights(uncontested, solvers, {}, x=5.0)[0] > 0.5


def test_config_disables_exploration_runs():
    records, config = [make_record("a", a=1, b=0.02)] * 10, PolicyConfig(exploration_min_wins=11)
    assert compute_weights(records, make_solvers("ab"), {}, config=config)[0] > 0.5


def test_instances_of_a_homogeneous_batch_are_near_duplicates():
    records = [make_record("a", x=1 + index / 1000, a=1, b=0.02) for index in range(10)]
    assert compute_weights(records, make_solvers("ab"), {}, x=0.99)[1] > 0.9


def test_no_solver_starves_and_a_race_that_outlasts_its_forecasts_is_shared():
    records, solvers = [make_record("a", a=1, b=1, c=1)] * 60, make_solvers("abc")
    late = compute_weights(records, solvers, {0: {"cpu": 500}, 1: {"cpu": 2}, 2: {"cpu": 2}})
    assert 0 < min(compute_weights(records, solvers, {}).values()) < 0.02
    assert min(late.values()) > 0.1


def test_changed_solver_definition_discounts_the_history():
    records = [make_record("a", a=1, b=1)] * 6
    unchanged, changed = (
        compute_weights(records, make_solvers("ab", definition=definition), {})[1]
        for definition in ("", "new")
    )
    assert unchanged * 3 < changed < 0.5
