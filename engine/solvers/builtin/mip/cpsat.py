"""CP-SAT, on models without continuous variables.

It computes in integers, so each row is scaled by a power of ten. If a coefficient must still be rounded, or
a domain cut off, it solves another model: its solutions then count where they pass the check, and its proofs
and bounds are dropped.
"""

from contextlib import suppress
from typing import Any

import numpy as np

# The public cp_model module imports pandas, which would add 0.4 s to each race.
from ortools.sat.python import cp_model_helper as cp

from engine.problems.base import InvalidSolution
from engine.problems.linear import LinearModel
from engine.protocol.enums import Status
from engine.solvers.base import SolverContext
from engine.solvers.builtin.mip.connection import RaceConnection

_MAX_DECIMALS = 6
_MAX_MAGNITUDE = 10**7
"""Replaces an infinite bound of a variable."""
_MAX_EXACT = 2.0**53
_NO_LIMIT = 2**62
_TOLERANCE = 1e-6
"""By which the other MIP solvers let a row or a bound be violated. A proof must allow for it too."""


class _SolutionCallback(cp.SolutionCallback):  # type: ignore[misc, unused-ignore]
    def __init__(self, race: RaceConnection) -> None:
        super().__init__()
        self._race = race

    def OnSolutionCallback(self) -> None:
        _send_if_feasible(self._race, self.Response().solution)  # type: ignore[no-untyped-call, unused-ignore]


def run_cpsat(context: SolverContext) -> None:
    race = RaceConnection(context)
    proto, is_exact = _build_model(race.model)
    parameters, solver, callback = cp.SatParameters(), cp.SolveWrapper(), _SolutionCallback(race)
    parameters.num_workers, parameters.random_seed = context.thread_count, context.seed % 2**30
    parameters.catch_sigint_signal, parameters.absolute_gap_limit = False, 0.0
    solver.set_parameters(parameters)
    solver.add_solution_callback(callback)
    if is_exact:
        solver.add_best_bound_callback(race.send_bound)
    response = solver.solve(proto)
    if response.status == cp.OPTIMAL and _send_if_feasible(race, response.solution) and is_exact:
        race.send_bound(response.best_objective_bound, is_final=True)
        race.send_status(Status.OPTIMAL)
    elif response.status == cp.INFEASIBLE and is_exact:
        race.send_status(Status.UNSAT)


def _send_if_feasible(race: RaceConnection, solution: Any) -> bool:
    values = np.array(list(solution), float)
    with suppress(InvalidSolution):
        race.model.check_values(values)
        race.send_solution(values)
        return True
    return False


def _build_model(model: LinearModel) -> tuple[Any, bool]:
    """Return the integer model, and whether it is equivalent to `model`."""
    proto = cp.CpModelProto()
    lower, upper = _round_bounds(model.column_lower, model.column_upper, 1.0)
    is_bounded = np.abs(np.append(lower, upper)).max(initial=0) <= _MAX_MAGNITUDE
    for domain in np.column_stack([lower, upper]).clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE).tolist():
        proto.variables.add().domain.extend(domain)
    scales, are_rows_exact = _find_scales(model.coefficients, model.rows, len(model.row_lower))
    row_bounds = np.column_stack(_round_bounds(model.row_lower, model.row_upper, scales)).tolist()
    for (columns, coefficients), scale, domain in zip(
        model.iter_rows(), scales.tolist(), row_bounds, strict=True
    ):
        row = proto.constraints.add().linear
        # An interval without an integer is an empty domain, which makes the model infeasible.
        row.domain.extend(domain if domain[0] <= domain[1] else [])
        row.vars.extend(columns)
        row.coeffs.extend([round(coefficient * scale) for coefficient in coefficients])
    (scale,), are_costs_exact = _find_scales(model.costs, np.zeros(len(model.costs), int), 1)
    scale *= -1 if model.is_maximisation else 1
    proto.objective.vars.extend(range(len(model.costs)))
    proto.objective.coeffs.extend(_round_to_integers(model.costs * scale).tolist())
    proto.objective.offset, proto.objective.scaling_factor = model.offset * scale, 1 / scale
    return proto, bool(is_bounded and are_rows_exact and are_costs_exact)


def _find_scales(values: Any, groups: Any, group_count: int) -> tuple[Any, bool]:
    """Return each group's least power of ten that makes its `values` integers, and whether all have one."""
    decimals = np.zeros(group_count, int)
    for _ in range(_MAX_DECIMALS + 1):
        scaled = values * 10.0 ** decimals[groups]
        is_fractional = np.abs(scaled - scaled.round()) > 1e-15 * np.abs(scaled)
        decimals[np.unique(groups[is_fractional])] += 1
    is_exact = not is_fractional.any() and np.abs(scaled).max(initial=0) < _MAX_EXACT
    return 10.0 ** decimals.clip(max=_MAX_DECIMALS), is_exact


def _round_bounds(lower: Any, upper: Any, scales: Any) -> tuple[Any, Any]:
    return (
        _round_to_integers(np.ceil((lower - _TOLERANCE) * scales)),
        _round_to_integers(np.floor((upper + _TOLERANCE) * scales)),
    )


def _round_to_integers(values: Any) -> Any:
    return values.round().clip(-_NO_LIMIT, _NO_LIMIT).astype(np.int64)
