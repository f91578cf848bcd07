"""What changed for each solver from one session to another."""

import dataclasses
import math
from typing import Literal, NamedTuple, get_args

import numpy as np
from msgspec.structs import replace

from engine.report.matrix import ResultMatrix
from engine.report.scores import Score, compute_scores
from engine.state.outcomes import Outcome
from engine.storage.measurements import Measurements, merge_measurements

MIN_TIME_RATIO, MIN_TIME_DIFFERENCE = 1.25, 0.1
"""A smaller change of the median time counts as noise."""
ChangeKind = Literal["wrong", "disputed", "unsolved", "slower", "fixed", "solved", "faster"]
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)


class Change(NamedTuple):
    kind: ChangeKind
    instance: int
    before_seconds: float
    after_seconds: float
    """Both are medians over the repetitions, and inf if unsolved."""


class SolverComparison(NamedTuple):
    name: str
    columns: tuple[int, int]
    before: Score
    after: Score
    """Both are on the instances that the solver has complete runs for in both sessions."""
    changes: list[Change]


class Comparison(NamedTuple):
    matrix: ResultMatrix
    """It has the solvers of both sessions side by side."""
    solvers: list[SolverComparison]


def compare_sessions(before: Measurements, after: Measurements, uses_wall_time: bool) -> Comparison:
    """Solvers are paired by name. If each session has only one, those two are paired."""
    names_before = {solver.name: index for index, solver in enumerate(before.solvers)}
    pairs = [
        (solver.name, names_before[solver.name], len(before.solvers) + index)
        for index, solver in enumerate(after.solvers)
        if solver.name in names_before
    ]
    if len(before.solvers) == len(after.solvers) == 1:
        pairs = [(after.solvers[0].name, 0, 1)]
    merged = merge_measurements([_rename_solvers(before, "before"), _rename_solvers(after, "after")])
    matrix = ResultMatrix.from_measurements(merged, uses_wall_time)
    is_measured = matrix.outcomes >= Outcome.SOLVED
    is_complete = is_measured.any(axis=1) & ~(matrix.outcomes == Outcome.CENSORED).any(axis=1)
    is_wrong = (matrix.outcomes == Outcome.WRONG).any(axis=1)
    # The lower median, since a mean of two could be inf. NaN sorts last.
    sorted_times = np.sort(np.where(is_measured, matrix.get_solve_times(), math.nan), axis=1)
    middles = np.maximum(is_measured.sum(axis=1, keepdims=True) - 1, 0) // 2
    medians = np.take_along_axis(sorted_times, middles, axis=1)[:, 0]
    disputed = {(cell.instance, cell.solver) for item in matrix.conflicts.values() for cell in item.disputed}
    comparisons = []
    for name, first, second in pairs:
        instances = np.flatnonzero(is_complete[:, first] & is_complete[:, second]).tolist()
        changes = []
        for instance, times, (was_wrong, is_now_wrong) in zip(
            instances,
            medians[instances][:, [first, second]].tolist(),
            is_wrong[instances][:, [first, second]].tolist(),
            strict=True,
        ):
            kind = _classify_times(*times)
            if was_wrong != is_now_wrong:
                kind = "wrong" if is_now_wrong else "fixed"
            elif (instance, second) in disputed:
                kind = "disputed"
            if kind:
                changes.append(Change(kind, instance, *times))
        if instances:
            scores = compute_scores(matrix.select_solvers([first, second]), instances).solvers
            changes.sort(key=lambda change: CHANGE_KINDS.index(change.kind))
            comparisons.append(SolverComparison(name, (first, second), scores[0], scores[1], changes))
    return Comparison(matrix, comparisons)


def _rename_solvers(measurements: Measurements, suffix: str) -> Measurements:
    solvers = [replace(solver, name=f"{solver.name} ({suffix})") for solver in measurements.solvers]
    return dataclasses.replace(measurements, solvers=solvers)


def _classify_times(before: float, after: float) -> ChangeKind | None:
    low, high = sorted((before, after))
    if low == high or high < max(MIN_TIME_RATIO * low, low + MIN_TIME_DIFFERENCE):
        return None
    if high == math.inf:
        return "solved" if after < before else "unsolved"
    return "faster" if after < before else "slower"
