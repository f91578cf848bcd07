from collections import Counter

import pytest

from engine.race.scheduler import Scheduler
from engine.race.solver_run import SolverRun
from tests.unit.race.factories import make_solvers


def create_scheduler(cores, targets, threads=1):
    """Solver 0 has `threads` threads, and the others one."""
    scheduler = Scheduler(cores)
    scheduler.targets = dict(enumerate(targets))
    solvers = [*make_solvers("a", threads=threads), *make_solvers("bcd")]
    return scheduler, {index: SolverRun(index, solvers[index], None) for index in scheduler.targets}


def run_slices(scheduler, runs, slice_count):
    """Return the number of core slices that each solver got."""
    counts, seconds = Counter(), scheduler.slice_seconds
    for _ in range(slice_count):
        placement = scheduler.compute_placement(runs)
        assigned = [core for cores in placement.values() for core in cores]
        assert len(set(assigned)) == len(assigned)
        assert set(assigned) <= set(scheduler.cores)
        counts.update({solver: len(cores) for solver, cores in placement.items()})
        scheduler.charge({solver: seconds * len(cores) for solver, cores in placement.items()}, seconds)
    return [counts[solver] for solver in runs]


@pytest.mark.parametrize(("cores", "targets"), [([0], [0.7, 0.2, 0.1, 0.0]), ([2, 5], [0.4, 0.3, 0.2, 0.1])])
def test_cpu_time_follows_the_targets(cores, targets):
    counts = run_slices(*create_scheduler(cores, targets), 500)
    assert counts == pytest.approx([500 * len(cores) * target for target in targets], abs=2)


def test_core_idles_when_the_targets_sum_to_less_than_one():
    scheduler, runs = create_scheduler([0], [0.25])
    assert run_slices(scheduler, runs, 400) == pytest.approx([100], abs=1)
    assert scheduler.capacity == pytest.approx(400 * scheduler.slice_seconds)


def test_solver_with_a_small_share_starts_only_when_it_has_credit():
    scheduler, runs = create_scheduler([0], [0.99, 0.01])
    assert run_slices(scheduler, runs, 90) == [90, 0]
    assert run_slices(scheduler, runs, 20) == [19, 1]


def test_multithreaded_solver_with_a_full_share_is_never_preempted():
    assert run_slices(*create_scheduler([0, 1, 2], [2 / 3, 1 / 6, 1 / 6], threads=2), 100) == [200, 50, 50]


def test_solver_returns_to_its_last_core():
    scheduler, runs = create_scheduler([2, 5], [0.5, 0.5])
    runs[0].core, runs[1].core = 5, 2
    assert scheduler.compute_placement(runs) == {0: [5], 1: [2]}


def test_overrun_is_repaid_up_to_a_limit_unless_credits_are_reset():
    def run_after_overrun(resets_credits):
        scheduler, runs = create_scheduler([0], [0.5, 0.5])
        scheduler.compute_placement(runs)
        scheduler.charge({0: 100.0}, 100.0)
        if resets_credits:
            scheduler.reset_credits()
        return run_slices(scheduler, runs, 10), run_slices(scheduler, runs, 100)

    repayment, later = run_after_overrun(resets_credits=False)
    assert repayment == [0, 10]
    assert later[0] >= 40
    assert run_after_overrun(resets_credits=True) == ([5, 5], [50, 50])
