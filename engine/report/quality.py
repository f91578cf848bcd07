"""The primal gap and the primal integral (Berthold), for optimisation instances."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from engine.protocol.events.bench import CellMeasured
from engine.protocol.jobs import ExpectedAnswer
from engine.protocol.values import Number, get_sign
from engine.report.matrix import ResultMatrix, get_array_index
from engine.report.scores import Scores
from engine.state.outcomes import Outcome


class SolutionQuality:
    """Each run's gap and integral, against the best objective of any run or of `expected`.

    They are NaN for a censored run, and for an instance on which no run has an objective.
    """

    def __init__(self, matrix: ResultMatrix, expected: Mapping[str, ExpectedAnswer]) -> None:
        self.gaps, self.integrals = np.full((2, *matrix.outcomes.shape), math.nan)
        self._matrix, self._expected = matrix, expected
        self.update_instances(matrix.runs_by_instance)

    def update_instances(self, instances: Iterable[int]) -> None:
        matrix, expected = self._matrix, self._expected
        for instance in instances:
            runs, conflict = matrix.runs_by_instance[instance], matrix.conflicts.get(instance)
            wrong = conflict.wrong if conflict else {}
            if not (valid := [run for run in runs if run.objective is not None and run.cell not in wrong]):
                continue
            sign, answer = get_sign(valid[0].sense or "minimise"), expected.get(matrix.instances[instance])
            objectives = [run.objective for run in valid] + [answer.objective if answer else None]
            best_cost = min(sign * objective for objective in objectives if objective is not None)
            for run in runs:
                index = get_array_index(run.cell)
                if matrix.outcomes[index] >= Outcome.SOLVED:
                    costs = [] if run.cell in wrong else _list_costs(run, sign)
                    self.gaps[index], self.integrals[index] = _integrate_gap(costs, best_cost, matrix.cutoff)

    def add_to_scores(self, scores: Scores, instances: Sequence[int] | None = None) -> None:
        rows = slice(None) if instances is None else list(instances)
        gaps, integrals = self.gaps[rows], self.integrals[rows]
        for index, score in enumerate(scores.solvers):
            if not score.censored and (is_known := ~np.isnan(gaps[..., index])).any():
                score.gap = float(gaps[..., index][is_known].mean())
                score.primal_integral = float(integrals[..., index][is_known].mean())


def compute_primal_gap(cost: Number, best_cost: Number) -> float:
    if cost * best_cost < 0:
        return 1.0
    return abs(cost - best_cost) / (max(abs(cost), abs(best_cost)) or 1)


def _list_costs(run: CellMeasured, sign: int) -> list[tuple[float, Number]]:
    """Return CPU seconds and cost. A reported cost counts only as far as the run's final one bears it out."""
    if run.objective is None:
        return []
    final_cost = sign * run.objective
    return [(cpu, max(sign * value, final_cost)) for cpu, value in run.objective_curve] + [
        (run.cpu_s, final_cost)
    ]


def _integrate_gap(
    costs: list[tuple[float, Number]], best_cost: Number, cutoff: float
) -> tuple[float, float]:
    """Return the last gap, and its integral up to `cutoff`. It is 1 until the first solution."""
    gap, time, integral = 1.0, 0.0, 0.0
    for cpu, cost in costs:
        next_time = min(max(cpu, time), cutoff)
        integral += gap * (next_time - time)
        gap, time = min(gap, compute_primal_gap(cost, best_cost)), next_time
    return gap, integral + gap * (cutoff - time)
