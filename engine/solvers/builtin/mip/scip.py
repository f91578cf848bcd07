"""SCIP, through PySCIPOpt."""

import math
from typing import Any

import numpy as np
from pyscipopt import SCIP_EVENTTYPE, SCIP_PARAMEMPHASIS, SCIP_RESULT, ExprCons, Heur, Model, quicksum

from engine.problems.linear import LinearModel
from engine.protocol.enums import Status
from engine.solvers.base import SolverContext
from engine.solvers.builtin.mip.connection import RaceConnection

_BEFORE_NODE, _DURING_LP_LOOP = 1, 2


class _SharedSolutionHeuristic(Heur):  # type: ignore[misc]
    def __init__(self, race: RaceConnection, variables: list[Any]) -> None:
        self._race, self._variables = race, variables

    def heurexec(self, *_: object) -> dict[str, Any]:
        if (values := self._race.receive_solution()) is None:
            return {"result": SCIP_RESULT.DIDNOTRUN}
        solution = self.model.createOrigSol(self)
        for column in np.flatnonzero(values).tolist():
            self.model.setSolVal(solution, self._variables[column], values[column])
        is_stored = self.model.trySol(solution, printreason=False)
        return {"result": SCIP_RESULT.FOUNDSOL if is_stored else SCIP_RESULT.DIDNOTFIND}


def run_scip(context: SolverContext, emphasis: str | None = None) -> None:
    race = RaceConnection(context)
    scip, variables = _build_model(race.model)
    scip.hideOutput()
    if emphasis:
        scip.setEmphasis(getattr(SCIP_PARAMEMPHASIS, emphasis))
    scip.setParams(
        {"randomization/randomseedshift": context.seed % 2**30, "limits/gap": race.model.relative_gap}
    )

    def send_best_solution(*_: object) -> None:
        solution = scip.getBestSol()
        race.send_solution([scip.getSolVal(solution, variable) for variable in variables])

    scip.attachEventHandlerCallback(send_best_solution, [SCIP_EVENTTYPE.BESTSOLFOUND])
    scip.attachEventHandlerCallback(
        lambda *_: race.send_bound(scip.getDualbound()), [SCIP_EVENTTYPE.NODESOLVED]
    )
    heuristic = _SharedSolutionHeuristic(race, variables)
    scip.includeHeur(heuristic, "shared", "", "Y", timingmask=_BEFORE_NODE | _DURING_LP_LOOP)
    scip.optimize()
    if scip.getStatus() in ("optimal", "gaplimit"):
        send_best_solution()
        race.send_bound(scip.getDualbound(), is_final=True)
        race.send_status(Status.OPTIMAL)
    else:
        race.send_status({"infeasible": Status.UNSAT, "unbounded": Status.UNBOUNDED}.get(scip.getStatus()))


def _build_model(model: LinearModel) -> tuple[Any, list[Any]]:
    scip = Model()
    variables = [
        scip.addVar(vtype="I" if is_integer else "C", lb=lower, ub=upper, obj=cost)
        for (lower, upper), cost, is_integer in zip(
            _convert_bounds(model.column_lower, model.column_upper),
            model.costs.tolist(),
            model.is_integer.tolist(),
            strict=True,
        )
    ]
    for row, bounds in zip(model.iter_rows(), _convert_bounds(model.row_lower, model.row_upper), strict=True):
        if bounds != (None, None):
            terms = (coefficient * variables[column] for column, coefficient in zip(*row, strict=True))
            scip.addCons(ExprCons(quicksum(terms), *bounds))
    scip.addObjoffset(model.offset)
    if model.is_maximisation:
        scip.setMaximize()
    return scip, variables


def _convert_bounds(lower: Any, upper: Any) -> Any:
    sides = ([None if math.isinf(value) else value for value in side.tolist()] for side in (lower, upper))
    return zip(*sides, strict=True)
