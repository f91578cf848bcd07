"""Scores of matrices that are small enough to compute by hand."""

import math

import pytest
from msgspec.structs import replace

from benchmarks.synthetic import make_run, make_runs
from engine.protocol.enums import EndReason, Status
from engine.protocol.events.bench import BenchSolver, Cell, CellMeasured
from engine.protocol.jobs import ExpectedAnswer
from engine.report.comparison import compare_sessions
from engine.report.grids import find_grids
from engine.report.matrix import ResultMatrix
from engine.report.quality import SolutionQuality
from engine.report.scores import compute_scores
from engine.storage.measurements import Measurements, merge_measurements

INF, TIMEOUT = math.inf, 10
TIMES = [[1, 2, INF], [INF, 4, INF], [3, 3, 9], [INF, INF, INF], [8, 6, 0.5]]


def make_measurements(runs, timeout=TIMEOUT, names="abc"):
    instances = [f"/{index}" for index in range(1 + max(run.cell.instance for run in runs))]
    solvers = list(map(BenchSolver, names[: 1 + max(run.cell.solver for run in runs)]))
    return Measurements(instances, solvers, runs, timeout=timeout, is_benchmark=True)


def make_matrix(runs):
    return ResultMatrix.from_measurements(make_measurements(runs))


def get_column(scores, name):
    return [getattr(score, name) for score in scores.solvers]


def test_par2_virtual_best_and_marginal_contribution():
    scores = compute_scores(make_matrix(make_runs(TIMES, TIMEOUT)), has_intervals=True)
    assert get_column(scores, "solved") == [3, 4, 2]
    assert get_column(scores, "par2") == pytest.approx([52 / 5, 35 / 5, 69.5 / 5])
    assert (scores.virtual_best.solved, scores.virtual_best.par2) == (4, pytest.approx(28.5 / 5))
    assert get_column(scores, "marginal") == pytest.approx([1 / 5, 16 / 5, 5.5 / 5])
    assert get_column(scores, "wins") == [2, 2, 1]
    assert get_column(scores, "unique") == [0, 1, 0]
    assert scores.get_ranking() == [1, 0, 2]
    assert all(score.par2_interval[0] < score.par2 < score.par2_interval[1] for score in scores.solvers)


def test_the_bootstrap_interval_matches_the_normal_approximation():
    """Half of 400 instances take 2 s and half 4 s, so the mean has a standard error of 0.05."""
    scores = compute_scores(make_matrix(make_runs([[2], [4]] * 200, TIMEOUT)), has_intervals=True)
    assert scores.solvers[0].par2_interval == pytest.approx((3 - 0.098, 3 + 0.098), abs=0.015)


def test_the_virtual_best_chooses_for_each_repetition():
    times = {(0, 1): 1, (1, 1): 5, (0, 2): INF, (1, 2): 3}
    scores = compute_scores(
        make_matrix([make_run(Cell(0, *key), time, TIMEOUT) for key, time in times.items()])
    )
    assert (get_column(scores, "par2"), scores.virtual_best.par2) == ([10.5, 4], 2)


def test_a_censored_run_is_no_timeout():
    runs = [make_run(Cell(0, 0, 1), 2, TIMEOUT), CellMeasured(Cell(0, 1, 1), Status.INTERRUPTED, 0.5)]
    scores = compute_scores(make_matrix(runs))
    loser = scores.solvers[1]
    assert (loser.censored, loser.timeouts, loser.par2, loser.par2_lower_bound) == (1, 0, None, 0.5)
    assert (scores.solvers[0].unique, scores.solvers[0].marginal) == (0, None)
    assert (scores.virtual_best.par2, scores.virtual_best.par2_upper_bound) == (None, 2)


def test_a_refuted_answer_is_penalised():
    runs = [
        make_run(Cell(0, 0, 1), 1, TIMEOUT),
        make_run(Cell(0, 1, 1), 3, TIMEOUT, Status.SAT, verified=True),
    ]
    scores = compute_scores(make_matrix(runs))
    assert (get_column(scores, "par2"), get_column(scores, "wrong")) == ([20, 3], [1, 0])


@pytest.mark.parametrize(("sense", "sign"), [("minimise", 1), ("maximise", -1)])
def test_primal_gap_and_integral(sense, sign):
    feasible = CellMeasured(Cell(0, 1, 1), Status.FEASIBLE, 10, 10, end_reason=EndReason.TIMEOUT, sense=sense)
    curve = [(1, sign * 200), (3, sign * 100)]
    matrix = make_matrix(
        [
            make_run(
                Cell(0, 0, 1), 4, 10, Status.OPTIMAL, objective=sign * 100, sense=sense, objective_curve=curve
            ),
            replace(feasible, objective=sign * 125, objective_curve=[(2, sign * 125)]),
            make_run(Cell(0, 2, 1), INF, 10),
        ]
    )
    SolutionQuality(matrix, {}).add_to_scores(scores := compute_scores(matrix))
    assert get_column(scores, "gap") == pytest.approx([0, 0.2, 1])
    assert get_column(scores, "primal_integral") == pytest.approx([1 + 2 * 0.5, 2 + 8 * 0.2, 10])
    SolutionQuality(matrix, {"/0": ExpectedAnswer(Status.SAT, sign * 50)}).add_to_scores(scores)
    assert get_column(scores, "gap") == pytest.approx([0.5, 0.6, 1])


def test_sessions_are_merged_at_the_shortest_timeout():
    short, long = make_measurements(make_runs([[1], [INF]], 5), 5), make_runs([[2], [7]], TIMEOUT)
    merged = merge_measurements([short, make_measurements(long, names="b")])
    assert get_column(compute_scores(ResultMatrix.from_measurements(merged)), "par2") == [5.5, 6]


def test_changes_between_two_sessions():
    before = make_runs([[4], [1], [INF], [2], [1], [0.01], [1]], TIMEOUT)
    after = make_runs([[1], [4], [2], [INF], [1.1], [0.05], [1]], TIMEOUT)
    before[-1] = replace(before[-1], status=Status.SAT, verified=True)
    [solver] = compare_sessions(make_measurements(before), make_measurements(after), False).solvers
    kinds = {change.instance: change.kind for change in solver.changes}
    assert kinds == {0: "faster", 1: "slower", 2: "solved", 3: "unsolved", 6: "wrong"}
    assert (solver.before.solved, solver.after.solved) == (6, 5)


def test_a_grid_varies_in_exactly_two_parameters():
    solvers = [BenchSolver("", "", "x", {"a": a, "b": b, "c": 0}) for a in (1, 2) for b in (True, False)]
    [grid] = find_grids([BenchSolver("other"), *solvers])
    assert (grid.row_values, grid.column_values, grid.solvers[1, 0]) == (["1", "2"], ["true", "false"], 3)
    assert not find_grids(solvers[:2])
